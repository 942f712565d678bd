package rdd_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log"
	"slices"
	"strings"

	"github.com/millrace/millrace/rdd"
)

var (
	numbers = rdd.FromSlice([]int{3, 1, 4, 1})
	stock   = rdd.FromSlice([]rdd.Pair[string, int]{rdd.KV("tea", 2), rdd.KV("ale", 1), rdd.KV("tea", 3)})
	orders  = rdd.FromSlice([]rdd.Pair[string, int]{rdd.KV("ale", 7), rdd.KV("gin", 8)})
)

// list prints the records in their order.
func list[T any](r *rdd.RDD[T]) {
	records, err := r.Collect(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(records)
}

// show prints the records sorted as text, since a shuffle leaves keys in no fixed order.
func show[T any](r *rdd.RDD[T]) {
	list(rdd.SortBy(r, func(v T) string { return fmt.Sprint(v) }, rdd.Ascending))
}

func Example() {
	words := rdd.FlatMap(rdd.FromSlice([]string{"to be or not", "to be to"}), strings.Fields)
	counts := rdd.SortBy(rdd.CountByValue(words), func(p rdd.Pair[string, int]) int { return p.Value }, rdd.Descending)
	fmt.Println(counts.Take(context.Background(), 2))
	// Output: [(to,3) (be,2)] <nil>
}

func ExampleMap() {
	list(rdd.Map(numbers, func(n int) int { return n * n }))
	// Output: [9 1 16 1]
}

func ExampleFlatMap() {
	list(rdd.FlatMap(rdd.FromSlice([]string{"a b", "c"}), strings.Fields))
	// Output: [a b c]
}

func ExampleFlatMapAppend() {
	list(rdd.FlatMapAppend(numbers, func(dst []int, n int) []int { return append(dst, n, -n) }))
	// Output: [3 -3 1 -1 4 -4 1 -1]
}

func ExampleMapPartitions() {
	list(rdd.MapPartitions(numbers.Repartition(2), func(partition iter.Seq[int]) iter.Seq[int] {
		return slices.Values(slices.Sorted(partition))
	}))
	// Output: [1 3 1 4]
}

func ExampleGlom() {
	list(rdd.Glom(numbers.Repartition(2)))
	// Output: [[3 1] [4 1]]
}

func ExampleRDD_Repartition() {
	fmt.Println(numbers.Repartition(3).NumPartitions())
	// Output: 3
}

func ExampleRDD_Filter() {
	list(numbers.Filter(func(n int) bool { return n > 1 }))
	// Output: [3 4]
}

func ExampleRDD_Union() {
	list(numbers.Union(rdd.FromSlice([]int{5})))
	// Output: [3 1 4 1 5]
}

func ExampleRDD_Cache() {
	cached := rdd.Map(rdd.FromSlice([]int{1}), func(n int) int {
		fmt.Println("computing")
		return n
	}).Cache()
	list(cached)
	list(cached)
	// Output:
	// computing
	// [1]
	// [1]
}

func ExampleRDD_Sample() {
	n, err := rdd.FromSlice(make([]int, 100_000)).Sample(false, 0.1, 42).Count(context.Background())
	fmt.Println("about", (n+500)/1000*1000, err)
	// Output: about 10000 <nil>
}

func ExampleDistinct() {
	show(rdd.Distinct(numbers))
	// Output: [1 3 4]
}

func ExampleIntersection() {
	show(rdd.Intersection(numbers, rdd.FromSlice([]int{1, 2, 3})))
	// Output: [1 3]
}

func ExampleCountByValue() {
	show(rdd.CountByValue(numbers))
	// Output: [(1,2) (3,1) (4,1)]
}

func ExampleZipWithIndex() {
	list(rdd.ZipWithIndex(rdd.FromSlice([]string{"a", "b"})))
	// Output: [(a,0) (b,1)]
}

func ExampleSortBy() {
	list(rdd.SortBy(numbers, func(n int) int { return n }, rdd.Descending))
	// Output: [4 3 1 1]
}

func ExampleSortByKey() {
	list(rdd.SortByKey(stock, rdd.Ascending))
	// Output: [(ale,1) (tea,2) (tea,3)]
}

func ExampleRDD_SortFunc() {
	list(numbers.SortFunc(cmp.Compare))
	// Output: [1 1 3 4]
}

func ExampleMapValues() {
	list(rdd.MapValues(orders, func(n int) int { return 10 * n }))
	// Output: [(ale,70) (gin,80)]
}

func ExampleFlatMapValues() {
	list(rdd.FlatMapValues(orders, func(n int) []int { return []int{n, -n} }))
	// Output: [(ale,7) (ale,-7) (gin,8) (gin,-8)]
}

func ExampleGroupByKey() {
	show(rdd.GroupByKey(stock))
	// Output: [(ale,[1]) (tea,[2 3])]
}

func ExampleReduceByKey() {
	show(rdd.ReduceByKey(stock, func(a, b int) int { return a + b }))
	// Output: [(ale,1) (tea,5)]
}

func ExampleFoldByKey() {
	show(rdd.FoldByKey(stock, 1, func(a, b int) int { return a * b }))
	// Output: [(ale,1) (tea,6)]
}

func ExampleAggregateByKey() {
	show(rdd.AggregateByKey(stock, 0, func(squares, n int) int { return squares + n*n }, func(a, b int) int { return a + b }))
	// Output: [(ale,1) (tea,13)]
}

func ExampleCombineByKey() {
	show(rdd.CombineByKey(stock, func(int) int { return 1 }, func(count, _ int) int { return count + 1 }, func(a, b int) int { return a + b }))
	// Output: [(ale,1) (tea,2)]
}

func ExampleSubtractByKey() {
	show(rdd.SubtractByKey(stock, orders))
	// Output: [(tea,2) (tea,3)]
}

func ExampleCoGroup() {
	show(rdd.CoGroup(stock, orders))
	// Output: [(ale,([1],[7])) (gin,([],[8])) (tea,([2 3],[]))]
}

func ExampleJoin() {
	show(rdd.Join(stock, orders))
	// Output: [(ale,(1,7))]
}

func ExampleLeftOuterJoin() {
	show(rdd.LeftOuterJoin(stock, orders))
	// Output: [(ale,(1,Some(7))) (tea,(2,None)) (tea,(3,None))]
}

func ExampleRightOuterJoin() {
	show(rdd.RightOuterJoin(stock, orders))
	// Output: [(ale,(Some(1),7)) (gin,(None,8))]
}

func ExampleFullOuterJoin() {
	show(rdd.FullOuterJoin(stock, orders))
	// Output: [(ale,(Some(1),Some(7))) (gin,(None,Some(8))) (tea,(Some(2),None)) (tea,(Some(3),None))]
}
