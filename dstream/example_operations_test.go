package dstream_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func ExampleDeadLetters() {
	p := streamtest.New(time.Second)
	stock := streamtest.Batches(p, []dstream.Pair[string, int]{dstream.KV("flour", 4), dstream.KV("salt", 0)})
	prices := dstream.MapValues(stock, func(sacks int) int { return 100 / sacks })
	streamtest.Print(prices)
	streamtest.Print(dstream.Map(dstream.DeadLetters(stock, prices), func(l dstream.Letter[dstream.Pair[string, int]]) string {
		return l.Position + ": " + l.Reason
	}))
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [(flour,25)]
	// 1s: [key "salt": panic: runtime error: integer divide by zero]
}

func ExampleRestore() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	place := func(name string) dstream.Storage { return dstream.Dir(filepath.Join(dir, name)) }
	job := func(checkpoint string) *streamtest.Pipeline {
		p := streamtest.New(time.Second, dstream.WithStorage(place(checkpoint)))
		streamtest.Print(dstream.Window(streamtest.Batches(p, []int{1}, []int{2}), 2*time.Second, time.Second))
		return p
	}
	ctx, first := context.Background(), job("first")
	if err := first.Run(1); err != nil {
		log.Fatal(err)
	}
	if _, err := first.Context().Savepoint(ctx, place("saved")); err != nil {
		log.Fatal(err)
	}
	if err := dstream.Restore(ctx, place("saved"), place("second")); err != nil {
		log.Fatal(err)
	}
	fmt.Println("restored")
	if err := job("second").Run(2); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [1]
	// restored
	// 2s: [1 2]
}
