package rdd_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/rdd"
)

func ExampleRDD_Collect() {
	fmt.Println(numbers.Collect(context.Background()))
	// Output: [3 1 4 1] <nil>
}

func ExampleRDD_Count() {
	fmt.Println(numbers.Count(context.Background()))
	// Output: 4 <nil>
}

func ExampleRDD_Reduce() {
	fmt.Println(numbers.Reduce(context.Background(), add))
	// Output: 9 <nil>
}

func ExampleRDD_Fold() {
	fmt.Println(rdd.FromSlice([]int{}).Fold(context.Background(), 0, add))
	// Output: 0 <nil>
}

func ExampleRDD_Take() {
	fmt.Println(numbers.Take(context.Background(), 2))
	// Output: [3 1] <nil>
}

func ExampleRDD_Top() {
	fmt.Println(numbers.Top(context.Background(), 2, cmp.Compare))
	// Output: [4 3] <nil>
}

func ExampleRDD_All() {
	for order, err := range orders.All(context.Background()) {
		fmt.Println(order, err)
	}
	// Output:
	// (ale,7) <nil>
	// (gin,8) <nil>
}

func ExampleRDD_ForeachPartition() {
	err := numbers.Repartition(1).ForeachPartition(context.Background(), func(_ context.Context, records iter.Seq[int]) error {
		return fmt.Errorf("no room for %v", slices.Collect(records))
	})
	fmt.Println(err)
	// Output: no room for [3 1 4 1]
}

func ExampleTextFile() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	fmt.Println(orders.SaveAsTextFile(context.Background(), filepath.Join(dir, "orders")))
	list(rdd.TextFile(filepath.Join(dir, "orders")))
	// Output:
	// <nil>
	// [(ale,7) (gin,8)]
}
