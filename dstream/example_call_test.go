package dstream_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

// A name that the service does not know becomes a dead letter.
func ExampleCall() {
	lookUp := func(_ context.Context, name string) (int, error) {
		if name == "bob" {
			return 0, dstream.Permanent(errors.New("not found"))
		}
		return len(name), nil
	}
	p := streamtest.New(time.Second)
	found, failed := dstream.Call(streamtest.Batches(p, []string{"anna", "bob"}), lookUp, dstream.DeadLetter, dstream.WithConcurrency(4))
	streamtest.Print(found)
	streamtest.Print(failed)
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1s: [4]
	// 1s: [{bob not found}]
}

// The receiver takes each row and then fails once. By its key it knows the row when that comes again.
func ExampleDStream_Deliver() {
	seen := map[string]bool{}
	p := streamtest.New(time.Second)
	streamtest.Batches(p, []string{"ping", "ping"}).Deliver(func(_ context.Context, key, row string) error {
		if seen[key] {
			return nil
		}
		seen[key] = true
		fmt.Println(row)
		return errors.New("503 Service Unavailable")
	})
	if err := p.Run(1); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ping
	// ping
}
