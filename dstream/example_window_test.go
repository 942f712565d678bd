package dstream_test

import (
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func add(a, b int) int      { return a + b }
func subtract(a, b int) int { return a - b }

// sales has (tea,1) in its first batch, and (tea,2) (ale,5) in its second.
func sales(p *streamtest.Pipeline) *dstream.DStream[dstream.Pair[string, int]] {
	return streamtest.Batches(p, []dstream.Pair[string, int]{dstream.KV("tea", 1)}, []dstream.Pair[string, int]{dstream.KV("tea", 2), dstream.KV("ale", 5)})
}

func ExampleWindow() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.Window(streamtest.Batches(p, []int{1, 2}, []int{3}), 2*time.Second, time.Second))
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [1 2]
	// 2s: [1 2 3]
	// 3s: [3]
}

func ExampleCountByWindow() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.CountByWindow(streamtest.Batches(p, []int{1, 2}, []int{3}), 2*time.Second, time.Second))
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [2]
	// 2s: [3]
	// 3s: [1]
}

func ExampleReduceByWindow() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.ReduceByWindow(streamtest.Batches(p, []int{1, 2}, []int{3}), add, 2*time.Second, time.Second))
	if err := p.Run(4); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [3]
	// 2s: [6]
	// 3s: [3]
	// 4s: []
}

func ExampleReduceByWindowInverse() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.ReduceByWindowInverse(streamtest.Batches(p, []int{1, 2}, []int{3}), add, subtract, 2*time.Second, time.Second))
	if err := p.Run(4); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [3]
	// 2s: [6]
	// 3s: [3]
	// 4s: [0]
}

func ExampleCountByValueAndWindow() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.CountByValueAndWindow(streamtest.Batches(p, []string{"a"}, []string{"a", "b"}), 2*time.Second, time.Second))
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [(a,1)]
	// 2s: [(a,2) (b,1)]
	// 3s: [(a,1) (b,1)]
}

func ExampleGroupByKeyAndWindow() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.GroupByKeyAndWindow(sales(p), 2*time.Second, 2*time.Second))
	if err := p.Run(2); err != nil {
		log.Fatal(err)
	}
	// Output: 2s: [(ale,[5]) (tea,[1 2])]
}

func ExampleReduceByKeyAndWindow() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.ReduceByKeyAndWindow(sales(p), add, 2*time.Second, time.Second))
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [(tea,1)]
	// 2s: [(ale,5) (tea,3)]
	// 3s: [(ale,5) (tea,2)]
}

func ExampleReduceByKeyAndWindowInverse() {
	p := streamtest.New(time.Second)
	notZero := func(p dstream.Pair[string, int]) bool { return p.Value != 0 }
	streamtest.Print(dstream.ReduceByKeyAndWindowInverse(sales(p), add, subtract, notZero, 2*time.Second, time.Second))
	if err := p.Run(4); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [(tea,1)]
	// 2s: [(ale,5) (tea,3)]
	// 3s: [(ale,5) (tea,2)]
	// 4s: []
}
