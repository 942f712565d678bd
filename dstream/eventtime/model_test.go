package eventtime_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/eventcases"
	"github.com/millrace/millrace/internal/testing/seeded"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

func TestOperatorsEqualTheModelUnderDisorderAndCrashes(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		for range 3 {
			checkRandomCase(t)
		}
	})
}

func checkRandomCase(t *rapid.T) {
	c := eventcases.Random(t)
	workers := func() dstream.Option { return dstream.WithWorkers(rapid.IntRange(1, 4).Draw(t, "workers")) }
	p := streamtest.New(eventcases.Interval, workers(), dstream.WithStorage(storage.Dir(vfstest.NewMem(), "checkpoint")))
	defer func() { _ = p.Crash() }() // after a failure
	outcome, want := c.Build(p.Context()), c.Model()
	for n := range c.Left {
		fate := rapid.SampledFrom([]string{"runs", "runs", "is replayed", "is followed by a deploy"}).Draw(t, "the batch")
		if fate == "is replayed" {
			require.NoError(t, p.CrashInBatch())
			require.NoError(t, p.Start())
		} else {
			require.NoError(t, p.Advance(1))
		}
		require.Equal(t, want.Rows[n], outcome().Rows[n], "rows of batch %d", n+1)
		require.Equal(t, want.Late[n], outcome().Late[n], "late records of batch %d", n+1)
		if fate == "is followed by a deploy" {
			require.NoError(t, p.Crash())
			p = p.Redeploy(workers())
			outcome = c.Build(p.Context())
		}
	}
}

func TestSparkStructuredStreamingGivesTheSameRows(t *testing.T) {
	differences := map[string][]string{
		"late for the watermark but not for its window": {"a 1000000..1010000 [7]"},
		"sessions that touch":                           {"a 1001000..1006000 [1]", "a 1006000..1011000 [6]"},
	}
	cases, err := eventcases.Spark()
	require.NoError(t, err)
	require.Len(t, cases, 10)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			p := streamtest.New(eventcases.Interval, dstream.WithWorkers(3))
			outcome := c.Build(p.Context())
			require.NoError(t, p.Run(len(c.Left)))
			if c.Differs {
				require.Equal(t, differences[c.Name], slices.Concat(outcome().Rows...))
				require.NotEqual(t, differences[c.Name], slices.Concat(c.Spark.Batches...))
				return
			}
			for n, want := range c.Spark.Batches {
				require.ElementsMatch(t, want, outcome().Rows[n], "batch %d", n+1)
			}
		})
	}
}
