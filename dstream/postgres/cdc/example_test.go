package cdc_test

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/cdc"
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
