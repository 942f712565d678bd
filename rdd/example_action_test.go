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
	numbers := rdd.FromSlice([]int{3, 1, 4, 1})
	fmt.Println(numbers.Collect(context.Background()))
	// Output: [3 1 4 1] <nil>
}

func ExampleRDD_Count() {
	numbers := rdd.FromSlice([]int{3, 1, 4, 1})
	fmt.Println(numbers.Count(context.Background()))
	// Output: 4 <nil>
}

func ExampleRDD_Reduce() {
	numbers := rdd.FromSlice([]int{3, 1, 4, 1})
	fmt.Println(numbers.Reduce(context.Background(), func(a, b int) int { return a + b }))
	// Output: 9 <nil>
}

func ExampleRDD_Fold() {
	fmt.Println(rdd.FromSlice([]int{}).Fold(context.Background(), 0, func(a, b int) int { return a + b }))
	// Output: 0 <nil>
}

func ExampleRDD_Take() {
	numbers := rdd.FromSlice([]int{3, 1, 4, 1})
	fmt.Println(numbers.Take(context.Background(), 2))
	// Output: [3 1] <nil>
}

func ExampleRDD_Top() {
	numbers := rdd.FromSlice([]int{3, 1, 4, 1})
	fmt.Println(numbers.Top(context.Background(), 2, cmp.Compare))
	// Output: [4 3] <nil>
}

func ExampleRDD_All() {
	orders := rdd.FromSlice([]rdd.Pair[string, int]{rdd.KV("ale", 7), rdd.KV("gin", 8)})
	for order, err := range orders.All(context.Background()) {
		fmt.Println(order, err)
	}
	// Output:
	// (ale,7) <nil>
	// (gin,8) <nil>
}

func ExampleRDD_ForeachPartition() {
	numbers := rdd.FromSlice([]int{3, 1, 4, 1})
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
	orders := rdd.FromSlice([]rdd.Pair[string, int]{rdd.KV("ale", 7), rdd.KV("gin", 8)})
	fmt.Println(orders.SaveAsTextFile(context.Background(), filepath.Join(dir, "orders")))
	fmt.Println(rdd.TextFile(filepath.Join(dir, "orders")).Collect(context.Background()))
	// Output:
	// <nil>
	// [(ale,7) (gin,8)] <nil>
}
