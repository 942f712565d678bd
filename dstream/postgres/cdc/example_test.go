package cdc_test

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/cdc"
	"github.com/millrace/millrace/dstream/table"
)

// Each update that leaves an order shipped is printed.
func Example() {
	job := dstream.NewContext(time.Second, dstream.WithCheckpoint("checkpoint"))
	type order struct {
		ID     int64
		Status string
	}
	db := cdc.Source(job, cdc.Config{URL: os.Getenv("DATABASE_URL"), Slot: "shipping"})
	shipped := cdc.Table[order](db, "orders").Filter(func(c cdc.Change[order]) bool {
		return c.Op == cdc.Update && c.Row.Status == "shipped"
	})
	shipped.Print(10)
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// The orders of each status are counted, and each count is printed when it changes.
func ExampleMirror() {
	job := dstream.NewContext(time.Second, dstream.WithCheckpoint("checkpoint"))
	type order struct {
		ID     int64
		Status string
	}
	db := cdc.Source(job, cdc.Config{URL: os.Getenv("DATABASE_URL"), Slot: "statuses"})
	orders := cdc.Mirror[int64, order](db, "orders")
	counts := table.Aggregate(orders, func(_ int64, o order) string { return o.Status },
		func(n int, _ order) int { return n + 1 },
		func(n int, _ order) int { return n - 1 })
	counts.Changes().Print(10)
	if err := job.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
