//go:build integration

package postgres_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestIntegrationUpsertAppliesDeletes(t *testing.T) {
	type change = dstream.Change[dstream.Pair[string, *int], int]
	db := newDatabase(t)
	db.Exec(`create table totals (total int, shop text, till int, unique nulls not distinct (shop, till))`)
	one, none := dstream.KV("a", new(1)), dstream.KV("a", (*int)(nil))
	upsert := postgres.Upsert{Columns: []string{"total", "shop", "till"}, Key: []string{"till", "shop"}}
	sink := func() dstream.Sink[change] {
		return postgres.UpsertSink(postgres.SinkConfig{URL: db.URL, Table: "totals"}, upsert,
			func(c change, _ time.Time) []any { return []any{c.Value, c.Key.Key, c.Key.Value} })
	}
	p := streamtest.New(time.Second)
	streamtest.Batches(p,
		[]change{{Key: one, Value: 1}, {Key: none, Value: 2}, {Key: dstream.KV("b", new(1)), Value: 3}},
		[]change{{Key: none, Op: dstream.Delete}, {Key: one, Op: dstream.Delete}, {Key: one, Value: 4}},
		[]change{{Op: dstream.Clear}, {Key: one, Value: 5}},
	).WriteTo(sink())
	require.NoError(t, p.Advance(2))
	assert.Equal(t, []string{"3\tb\t1", "4\ta\t1"}, db.Lines(`table totals order by 1`))
	require.NoError(t, p.Run(1))
	assert.Equal(t, []string{"5\ta\t1"}, db.Lines(`table totals`))

	upsert.Add = []string{"total"}
	assert.ErrorContains(t, sink().(dstream.Validator).Validate(), "leave Upsert.Add empty")
}
