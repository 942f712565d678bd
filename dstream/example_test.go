package dstream_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

// play runs so many batches of an example.
func play(p *streamtest.Pipeline, batches int) {
	if err := p.Run(batches); err != nil {
		log.Fatal(err)
	}
}

// The word count, on a manual clock. Other examples use package streamtest in the same way.
func Example() {
	p := streamtest.New(time.Second)
	lines := streamtest.Batches(p, []string{"to be or not to be"}, []string{"be quick"})
	words := dstream.FlatMap(lines, strings.Fields)
	pairs := dstream.Map(words, func(word string) dstream.Pair[string, int] { return dstream.KV(word, 1) })
	streamtest.Print(dstream.ReduceByKey(pairs, func(a, b int) int { return a + b }))
	play(p, 2)
	// Output:
	// 1s: [(be,2) (not,1) (or,1) (to,2)]
	// 2s: [(be,1) (quick,1)]
}

func ExampleMap() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.Map(streamtest.Batches(p, []string{"a", "b"}), strings.ToUpper))
	play(p, 1)
	// Output: 1s: [A B]
}

func ExampleFlatMap() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.FlatMap(streamtest.Batches(p, []string{"a b", "", "c"}), strings.Fields))
	play(p, 1)
	// Output: 1s: [a b c]
}

func ExampleFlatMapAppend() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.FlatMapAppend(streamtest.Batches(p, []string{"a b", "c"}), dstream.AppendFields))
	play(p, 1)
	// Output: 1s: [a b c]
}

func ExampleAppendSplit() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.FlatMapAppend(streamtest.Batches(p, []string{"a,b", "c"}), dstream.AppendSplit(',')))
	play(p, 1)
	// Output: 1s: [a b c]
}

func ExampleMapPartitions() {
	p := streamtest.New(time.Second)
	numbers := streamtest.Batches(p, []int{1, 2, 3, 4}).Repartition(2)
	streamtest.Print(dstream.MapPartitions(numbers, func(partition iter.Seq[int]) iter.Seq[int] {
		return slices.Values([]int{slices.Max(slices.Collect(partition))})
	}))
	play(p, 1)
	// Output: 1s: [2 4]
}

func ExampleGlom() {
	p := streamtest.New(time.Second, dstream.WithWorkers(2))
	streamtest.Print(dstream.Glom(streamtest.Batches(p, []int{1, 2, 3, 4})))
	play(p, 1)
	// Output: 1s: [[1 2] [3 4]]
}

func ExampleDStream_Repartition() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.Glom(streamtest.Batches(p, []int{1, 2, 3}).Repartition(3)))
	play(p, 1)
	// Output: 1s: [[1] [2] [3]]
}

func ExampleDStream_Filter() {
	p := streamtest.New(time.Second)
	streamtest.Print(streamtest.Batches(p, []int{1, 2, 3}).Filter(func(n int) bool { return n != 2 }))
	play(p, 1)
	// Output: 1s: [1 3]
}

func ExampleDStream_Union() {
	p := streamtest.New(time.Second)
	streamtest.Print(streamtest.Batches(p, []int{1}).Union(streamtest.Batches(p, []int{2}, []int{3})))
	play(p, 2)
	// Output:
	// 1s: [1 2]
	// 2s: [3]
}

func ExampleDStream_Count() {
	p := streamtest.New(time.Second)
	streamtest.Print(streamtest.Batches(p, []string{"a", "b"}).Count())
	play(p, 2)
	// Output:
	// 1s: [2]
	// 2s: [0]
}

func ExampleCountByValue() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.CountByValue(streamtest.Batches(p, []string{"a", "b", "a"})))
	play(p, 1)
	// Output: 1s: [(a,2) (b,1)]
}

func ExampleDStream_Reduce() {
	p := streamtest.New(time.Second)
	streamtest.Print(streamtest.Batches(p, []int{1, 2, 3}).Reduce(func(a, b int) int { return a + b }))
	play(p, 2)
	// Output:
	// 1s: [6]
	// 2s: []
}

// A join with a table, which is indexed once.
func ExampleTransform() {
	type sale = dstream.Pair[string, int]
	p := streamtest.New(time.Second)
	prices := rdd.FromSlice([]dstream.Pair[string, float64]{dstream.KV("tea", 2.5)})
	orders := streamtest.Batches(p, []sale{dstream.KV("tea", 3), dstream.KV("ale", 1)})
	streamtest.Print(dstream.Transform(orders, func(r *rdd.RDD[sale], _ time.Time) *rdd.RDD[dstream.Pair[string, dstream.Joined[int, float64]]] {
		return rdd.Join(r, prices)
	}))
	play(p, 1)
	// Output: 1s: [(tea,(3,2.5))]
}

func ExampleTransformWith() {
	p := streamtest.New(time.Second)
	a, b := streamtest.Batches(p, []int{1, 2}), streamtest.Batches(p, []int{2, 3})
	streamtest.Print(dstream.TransformWith(a, b, func(a, b *rdd.RDD[int], _ time.Time) *rdd.RDD[int] { return rdd.Intersection(a, b) }))
	play(p, 1)
	// Output: 1s: [2]
}

func ExampleDStream_Cache() {
	p := streamtest.New(time.Second)
	loud := dstream.Map(streamtest.Batches(p, []string{"a"}), func(s string) string {
		fmt.Println("computing", s)
		return s
	})
	streamtest.Print(dstream.Transform(loud.Cache(), func(r *rdd.RDD[string], _ time.Time) *rdd.RDD[string] { return r.Union(r) }))
	play(p, 1)
	// Output:
	// computing a
	// 1s: [a a]
}

func ExampleRemember() {
	p := streamtest.New(time.Second)
	past := dstream.Remember(streamtest.Batches(p, []int{1}, []int{2}, []int{3}), time.Minute)
	play(p, 3)
	for _, batch := range past.Slice(time.Unix(2, 0), time.Unix(3, 0)) {
		fmt.Println(batch.Value.Collect(context.Background()))
	}
	// Output:
	// [2] <nil>
	// [3] <nil>
}

func ExampleTryMap() {
	p := streamtest.New(time.Second)
	numbers, rejected := dstream.TryMap(streamtest.Batches(p, []string{"1", "two"}), strconv.Atoi, dstream.DeadLetter)
	streamtest.Print(numbers)
	streamtest.Print(rejected)
	play(p, 1)
	// Output:
	// 1s: [1]
	// 1s: [{two strconv.Atoi: parsing "two": invalid syntax}]
}

func ExampleDStream_Print() {
	p := streamtest.New(time.Second)
	streamtest.Batches(p, []int{1, 2, 3}).Print(2)
	play(p, 1)
	// Output:
	// -------------------------------------------
	// Time: 1000 ms
	// -------------------------------------------
	// 1
	// 2
	// ...
}

func ExampleWithStdout() {
	var text strings.Builder
	p := streamtest.New(time.Second, dstream.WithStdout(&text))
	streamtest.Batches(p, []string{"hello"}).Print(10)
	play(p, 1)
	fmt.Println(strings.Split(text.String(), "\n")[3])
	// Output: hello
}

func ExampleDStream_ForeachRDD() {
	p := streamtest.New(time.Second)
	streamtest.Batches(p, []int{1, 2}).ForeachRDD(func(ctx context.Context, r *rdd.RDD[int], t time.Time) error {
		n, err := r.Count(ctx)
		fmt.Println(t.Unix(), n)
		return err
	})
	play(p, 2)
	// Output:
	// 1 2
	// 2 0
}

func ExampleDStream_ForeachPartition() {
	p := streamtest.New(time.Second)
	streamtest.Batches(p, []int{1, 2}).Repartition(1).ForeachPartition(func(_ context.Context, records iter.Seq[int], _ time.Time) error {
		_, err := fmt.Println(slices.Collect(records))
		return err
	})
	play(p, 1)
	// Output: [1 2]
}

func ExampleQueue() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.Queue(p.Context(), []int{1, 2}, []int{3}))
	play(p, 3)
	// Output:
	// 1s: [1 2]
	// 2s: [3]
	// 3s: []
}

func ExampleNewPush() {
	p := streamtest.New(time.Second)
	words, in := dstream.NewPush[string](p.Context())
	streamtest.Print(words)
	fmt.Println(errors.Is(in.TryPush(context.Background(), "early"), dstream.ErrNotRunning))
	if err := errors.Join(p.Start(), in.Push(context.Background(), "a", "b")); err != nil {
		log.Fatal(err)
	}
	play(p, 1)
	// Output:
	// true
	// 1s: [a b]
}

func ExampleFromReceiver() {
	job := dstream.NewContext(time.Second)
	got := streamtest.Record(dstream.FromReceiver(job, dstream.ReceiverFunc[int](func(_ context.Context, out *dstream.Collector[int]) error {
		return out.Store(1, 2, 3) // nil ends the input, and so the job
	})))
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(got.Records())
	// Output: [1 2 3]
}
