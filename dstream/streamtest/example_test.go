package streamtest_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func Example() {
	p := streamtest.New(time.Second)
	words := streamtest.Batches(p, []string{"a", "b"}, []string{"c"})
	got := streamtest.Record(dstream.CountByWindow(words, 2*time.Second, time.Second))
	if err := p.Run(3); err != nil {
		log.Fatal(err)
	}
	fmt.Println(got.Batches())
	// Output: [[2] [3] [1]]
}

// Print is at-least-once, so it shows the batch that is replayed.
func ExamplePipeline_CrashInBatch() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	p := streamtest.New(time.Second, dstream.WithCheckpoint(dir))
	streamtest.Print(dstream.Window(streamtest.Batches(p, []int{1}, []int{2}, []int{3}), time.Minute, time.Second))
	if err := errors.Join(p.Advance(1), p.CrashInBatch(), p.Run(1)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [1]
	// 2s: [1 2]
	// 2s: [1 2]
	// 3s: [1 2 3]
}
