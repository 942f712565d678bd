// Command queries answers the Nexmark queries with Millrace, under the contract in ../README.md.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/millrace/millrace/bench/internal/profile"
	"github.com/millrace/millrace/dstream"
)

func main() {
	every, err := time.ParseDuration(os.Getenv("CHECKPOINT_MS") + "ms")
	if err != nil || len(os.Args) != 5 {
		log.Fatal("usage: CHECKPOINT_MS=1000 queries QUERY EVENTS_FILE OUT_DIR CHECKPOINT_DIR")
	}
	// Every batch is checkpointed, and a long one would be held to the memory budget.
	if err := run(min(every, 100*time.Millisecond), os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func run(interval time.Duration, number, file, out, checkpoint string) error {
	query := queries[number]
	if query == nil {
		return fmt.Errorf("unknown query %q; use 5, 7, 8 or 11", number)
	}
	job := dstream.NewContext(interval, dstream.WithCheckpoint(checkpoint))
	query(dstream.ReadFile(job, file)).WriteTo(dstream.TextSink[string](out))
	stopProfile, err := profile.Start()
	if err != nil {
		return err
	}
	defer stopProfile()
	return job.Run(context.Background())
}
