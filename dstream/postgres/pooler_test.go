//go:build integration

package postgres_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestIntegrationJobsShareAPoolerInTransactionMode(t *testing.T) {
	const batches = 15
	db := newDatabase(t)
	db.Exec(`alter table t add price money`)
	cfg := postgres.SinkConfig{URL: db.Pooled(), Table: "t"}
	t.Run("jobs", func(t *testing.T) {
		for name, sink := range map[string]dstream.Sink[row]{
			"add":      adder(cfg),
			"add too":  adder(cfg),
			"copy":     postgres.CopySink(cfg, []string{"k", "n", "price"}, func(r row, _ time.Time) []any { return row{r[0], r[1], 1} }),
			"function": postgres.Sink(cfg, insert),
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				var input [][]row
				for i := range batches {
					input = append(input, []row{{fmt.Sprint(name, i), 1}})
				}
				p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
				streamtest.Batches(p, input...).WriteTo(sink).Named(name)
				require.NoError(t, p.Advance(batches/2))
				require.NoError(t, p.CrashInBatch())
				require.NoError(t, p.Advance(batches/2))
				require.NoError(t, p.Close())
				assert.Zero(t, p.Context().Stats().Restarts)
			})
		}
	})
	assert.Equal(t, []string{fmt.Sprint(4*batches, "\t", 4*batches)}, db.Lines(`select count(*), sum(n) from t`))
}

func TestIntegrationPoolerThatRefusesTheLoginEndsTheJob(t *testing.T) {
	pooled := newDatabase(t).Pooled()
	for setting, want := range map[string]string{
		"password=wrong": "authentication failed",
		"user=absent":    "authentication failed",
		"dbname=absent":  "no such database",
		"search_path=x":  "unsupported startup parameter",
	} {
		stats, err := write(adder(postgres.SinkConfig{URL: pooled + "&" + setting, Table: "t"}), nil)
		assert.ErrorContains(t, err, want)
		assert.Zero(t, stats.Restarts, setting)
	}
}
