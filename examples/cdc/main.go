// Command cdc keeps each customer's revenue in a PostgreSQL table, joined from the tables customers and orders.
//
//	cdc -database URL -checkpoint DIR [-slot NAME] [-ui ADDR] [flags]
//
// schema.sql makes the two tables, and load.sql has pgbench change them. However the program is stopped, the table
// revenue comes to equal this query:
//
//	select c.id, c.name, count(*), sum(o.cents) from customers c join orders o on o.customer_id = c.id group by c.id
//
// The server keeps its write-ahead log while the program is down. When you are done with it, run:
//
//	select pg_drop_replication_slot('revenue')
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/dstream/postgres/cdc"
	"github.com/millrace/millrace/dstream/table"
	"github.com/millrace/millrace/examples/internal/dashboard"
)

var (
	database   = flag.String("database", "", "`URL` of the database, such as postgres://localhost/shop")
	checkpoint = flag.String("checkpoint", "", "`directory` for the position and the tables' rows")
	slot       = flag.String("slot", "revenue", "`name` of the replication slot and the publication")
	batch      = flag.Duration("batch", time.Second, "batch interval")
	rate       = flag.Float64("rate", math.Inf(1), "most rows to read in a second")
	workers    = flag.Int("workers", 0, "number of workers; 0 is one for each core")
)

type customer struct {
	ID   int64
	Name string
}

type order struct {
	ID, CustomerID, Cents int64
}

type total struct {
	Orders, Cents int64
}

// revenueChange is a change to one customer's row of the result.
type revenueChange = dstream.Change[int64, dstream.Joined[customer, total]]

func keepRevenue(job *dstream.Context) {
	db := cdc.Source(job, cdc.Config{URL: *database, Slot: *slot}, dstream.WithMaxRate(*rate)).Named("shop")
	customers := cdc.Mirror[int64, customer](db, "customers").Named("customers")
	orders := cdc.Mirror[int64, order](db, "orders").Named("orders")
	totals := table.Aggregate(orders, func(_ int64, o order) int64 { return o.CustomerID },
		func(t total, o order) total { return total{t.Orders + 1, t.Cents + o.Cents} },
		func(t total, o order) total { return total{t.Orders - 1, t.Cents - o.Cents} },
	).Named("totals")
	table.Join(customers, totals).Changes().WriteTo(revenueSink()).Named("revenue")
}

func revenueSink() dstream.Sink[revenueChange] {
	return postgres.UpsertSink(postgres.SinkConfig{
		URL: *database, Table: "revenue",
		Setup: `create table if not exists revenue (
			customer_id bigint primary key, name text not null, orders bigint not null, cents bigint not null)`,
	}, postgres.Upsert{
		Columns: []string{"customer_id", "name", "orders", "cents"},
		Key:     []string{"customer_id"},
	}, func(c revenueChange, _ time.Time) []any {
		return []any{c.Key, c.Value.Left.Name, c.Value.Right.Orders, c.Value.Right.Cents}
	})
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if *database == "" || *checkpoint == "" || flag.NArg() != 0 {
		return errors.New("give -database and -checkpoint, and no arguments but flags")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	options := []dstream.Option{dstream.WithCheckpoint(*checkpoint)}
	if *workers != 0 {
		options = append(options, dstream.WithWorkers(*workers))
	}
	job := dstream.NewContext(*batch, options...)
	keepRevenue(job)
	return dashboard.Run(ctx, job)
}
