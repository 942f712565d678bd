package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/dstream/streamtest"
)

// An error that another try cannot mend ends the job. Here the source of a password says so.
func Example() {
	errRevoked := errors.New("the token was revoked")
	cfg := postgres.SinkConfig{
		URL:   "postgres://billing@localhost/shop?sslmode=disable",
		Table: "words",
		BeforeConnect: func(context.Context, *pgx.ConnConfig) error {
			return dstream.Permanent(errRevoked)
		},
	}
	p := streamtest.New(time.Second)
	streamtest.Batches(p, []string{"a"}).WriteTo(postgres.CopySink(cfg, []string{"word"},
		func(word string, _ time.Time) []any { return []any{word} }))
	fmt.Println(errors.Is(p.Advance(1), errRevoked))
	// Output: true
}

// Each window's counts are appended, with the time at which it ended.
func ExampleCopySink() {
	p := streamtest.New(time.Second)
	routes := streamtest.Batches(p, []string{"/cart", "/pay"}, []string{"/cart"})
	counts := dstream.CountByValueAndWindow(routes, 5*time.Minute, time.Second)

	counts.WriteTo(postgres.CopySink(postgres.SinkConfig{
		URL:   os.Getenv("DATABASE_URL"),
		Table: "route_counts",
		Setup: `create table if not exists route_counts (window_end timestamptz, route text, requests bigint)`,
	}, []string{"window_end", "route", "requests"},
		func(count dstream.Pair[string, int], batch time.Time) []any {
			return []any{batch, count.Key, count.Value}
		}))

	check(p.Advance(1))
	check(p.Close())
}

// Each batch's usage is added to its tenant's row for the month.
func ExampleUpsertSink() {
	p := streamtest.New(time.Second)
	usage := streamtest.Batches(p, []dstream.Pair[string, int]{dstream.KV("acme", 2)}, []dstream.Pair[string, int]{dstream.KV("acme", 3)})

	sums := dstream.ReduceByKey(usage, func(a, b int) int { return a + b })
	sums.WriteTo(postgres.UpsertSink(postgres.SinkConfig{
		URL:   os.Getenv("DATABASE_URL"),
		Table: "billing",
		Setup: `create table if not exists billing (tenant text, month text, units bigint, primary key (tenant, month))`,
	}, postgres.Upsert{
		Columns: []string{"tenant", "month", "units"},
		Key:     []string{"tenant", "month"},
		Add:     []string{"units"},
	}, func(sum dstream.Pair[string, int], batch time.Time) []any {
		return []any{sum.Key, batch.UTC().Format("2006-01"), sum.Value}
	}))

	check(p.Advance(2))
	check(p.Close())
}

// Each sale is taken off the stock, once.
func ExampleSink() {
	p := streamtest.New(time.Second)
	sold := streamtest.Batches(p, []string{"nail", "nail", "screw"})

	sold.WriteTo(postgres.Sink(postgres.SinkConfig{URL: os.Getenv("DATABASE_URL"), Table: "stock"},
		func(ctx context.Context, tx pgx.Tx, items []string, _ time.Time) error {
			_, err := tx.Exec(ctx, `update stock set units = units - sold.n
				from (select item, count(*) n from unnest($1::text[]) item group by item) sold
				where stock.item = sold.item`, items)
			return err
		}))

	check(p.Advance(1))
	check(p.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
