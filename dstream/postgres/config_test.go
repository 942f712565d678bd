package postgres_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/dstream/streamtest"
)

// row is the values of one row.
type row = []any

func itself(r row, _ time.Time) []any { return r }

// write runs a job without a checkpoint that gives sink the batches.
func write(sink dstream.Sink[row], batches ...[]row) (dstream.Stats, error) {
	p := streamtest.New(time.Second)
	streamtest.Batches(p, batches...).WriteTo(sink)
	err := errors.Join(p.Advance(len(batches)), p.Close())
	return p.Context().Stats(), err
}

func TestMistakeEndsTheJobBeforeAnyConnection(t *testing.T) {
	with := func(change func(*postgres.SinkConfig)) postgres.SinkConfig {
		cfg := postgres.SinkConfig{URL: "postgres://localhost", Table: "t", BeforeConnect: func(context.Context, *pgx.ConnConfig) error {
			return dstream.Permanent(errors.New("about to connect"))
		}}
		change(&cfg)
		return cfg
	}
	good, k := with(func(*postgres.SinkConfig) {}), []string{"k"}
	copyWith := func(change func(*postgres.SinkConfig)) dstream.Sink[row] {
		return postgres.CopySink(with(change), k, itself)
	}
	for want, sink := range map[string]dstream.Sink[row]{
		"about to connect":       postgres.CopySink(good, k, itself),
		"URL is empty":           copyWith(func(c *postgres.SinkConfig) { c.URL = "" }),
		"cannot parse":           copyWith(func(c *postgres.SinkConfig) { c.URL = "postgres://u:hunter2@localhost:port/db" }),
		"Table is empty":         copyWith(func(c *postgres.SinkConfig) { c.Table = "" }),
		"both Ledger and Table":  copyWith(func(c *postgres.SinkConfig) { c.Ledger = "t" }),
		"Timeout is -1s":         copyWith(func(c *postgres.SinkConfig) { c.Timeout = -time.Second }),
		"no columns":             postgres.CopySink(good, nil, itself),
		`"k" is named twice`:     postgres.CopySink(good, []string{"k", "k"}, itself),
		"for the values is nil":  postgres.CopySink[row](good, k, nil),
		"the function is nil":    postgres.Sink[row](good, nil),
		"Key is empty":           postgres.UpsertSink(good, postgres.Upsert{Columns: k}, itself),
		"and not in Columns":     postgres.UpsertSink(good, postgres.Upsert{Columns: k, Key: k, Add: []string{"n"}}, itself),
		"in both Upsert.Key and": postgres.UpsertSink(good, postgres.Upsert{Columns: k, Key: k, Add: k}, itself),
	} {
		stats, err := write(sink, nil)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Zero(t, stats.Restarts, want)
	}
}

func TestServerThatHangsUpIsTriedAgain(t *testing.T) {
	stats, err := write(postgres.CopySink(postgres.SinkConfig{
		URL: "postgres://127.0.0.1?sslmode=disable", Table: "t",
		BeforeConnect: func(_ context.Context, settings *pgx.ConnConfig) error {
			settings.DialFunc = func(context.Context, string, string) (net.Conn, error) {
				client, server := net.Pipe()
				return client, server.Close()
			}
			return nil
		},
	}, []string{"k"}, itself), nil)
	assert.ErrorContains(t, err, "giving up after 100 tries")
	assert.EqualValues(t, 100, stats.Restarts)
}
