package dstream_test

import (
	"log"
	"strconv"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

type pair = dstream.Pair[string, int]

// stock has (ale,1) (tea,2) (tea,3) in its first batch.
func stock(p *streamtest.Pipeline) *dstream.DStream[pair] {
	return streamtest.Batches(p, []pair{dstream.KV("ale", 1), dstream.KV("tea", 2), dstream.KV("tea", 3)})
}

// orders has (ale,7) (gin,8) in its first batch.
func orders(p *streamtest.Pipeline) *dstream.DStream[pair] {
	return streamtest.Batches(p, []pair{dstream.KV("ale", 7), dstream.KV("gin", 8)})
}

func ExampleMapValues() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.MapValues(stock(p), func(n int) int { return 10 * n }))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(ale,10) (tea,20) (tea,30)]
}

func ExampleFlatMapValues() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.FlatMapValues(orders(p), func(n int) []int { return []int{n, -n} }))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(ale,-7) (ale,7) (gin,-8) (gin,8)]
}

func ExampleGroupByKey() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.GroupByKey(stock(p)))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(ale,[1]) (tea,[2 3])]
}

func ExampleReduceByKey() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.ReduceByKey(stock(p), func(a, b int) int { return a + b }))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(ale,1) (tea,5)]
}

func ExampleCombineByKey() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.CombineByKey(stock(p), strconv.Itoa,
		func(text string, n int) string { return text + "+" + strconv.Itoa(n) },
		func(a, b string) string { return a + "+" + b }))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(ale,1) (tea,2+3)]
}

func ExampleCoGroup() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.CoGroup(stock(p), orders(p)))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(ale,([1],[7])) (gin,([],[8])) (tea,([2 3],[]))]
}

func ExampleJoin() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.Join(stock(p), orders(p)))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(ale,(1,7))]
}

func ExampleLeftOuterJoin() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.LeftOuterJoin(stock(p), orders(p)))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(ale,(1,Some(7))) (tea,(2,None)) (tea,(3,None))]
}

func ExampleRightOuterJoin() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.RightOuterJoin(stock(p), orders(p)))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(ale,(Some(1),7)) (gin,(None,8))]
}

func ExampleFullOuterJoin() {
	p := streamtest.New(time.Second)
	streamtest.Print(dstream.FullOuterJoin(stock(p), orders(p)))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output: 1s: [(ale,(Some(1),Some(7))) (gin,(None,Some(8))) (tea,(Some(2),None)) (tea,(Some(3),None))]
}
