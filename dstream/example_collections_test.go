package dstream_test

import (
	"fmt"
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func ExampleMapState() {
	p := streamtest.New(time.Second)
	type visit = dstream.Pair[string, string] // a page and its visitor
	visits := streamtest.Batches(p,
		[]visit{dstream.KV("/", "ann"), dstream.KV("/", "bob")}, []visit{dstream.KV("/", "ann")}, []visit{dstream.KV("/", "cy")})

	visitors := dstream.NewMapState[string, int]("visitors", time.Second)
	sizes, _ := dstream.MapWithState(visits, func(page, user string, state *dstream.State[struct{}]) (string, bool) {
		count, _ := visitors.Get(state, user)
		visitors.Put(state, user, count+1)
		return fmt.Sprintf("%s:%d/%d", user, count+1, visitors.Len(state)), true
	}, dstream.WithCollections(visitors))

	streamtest.Print(sizes)
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [ann:1/1 bob:1/2]
	// 2s: [ann:2/2]
	// 3s: [cy:1/2]
}

func ExampleListState() {
	p := streamtest.New(time.Second)
	type reading = dstream.Pair[string, int]
	readings := streamtest.Batches(p, []reading{dstream.KV("mill", 3)}, []reading{dstream.KV("mill", 5)}, []reading{dstream.KV("mill", 9)})

	lastTwo := dstream.NewListState[int]("last two", 0)
	sums, _ := dstream.MapWithState(readings, func(_ string, value int, state *dstream.State[struct{}]) (sum int, ok bool) {
		lastTwo.Append(state, value)
		lastTwo.DropFirst(state, lastTwo.Len(state)-2)
		for _, v := range lastTwo.All(state) {
			sum += v
		}
		return sum, true
	}, dstream.WithCollections(lastTwo))

	streamtest.Print(sums)
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [3]
	// 2s: [8]
	// 3s: [14]
}
