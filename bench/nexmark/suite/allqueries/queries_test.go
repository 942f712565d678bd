//go:build integration

package main

import (
	"flag"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/bench/nexmark/suite"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/internal/testing/proctest"
)

var (
	eventCount = flag.Int64("events", 6000, "how many events the queries read")
	eventRate  = flag.Int64("rate", 50, "events in a second of event time")
	kills      = flag.Bool("kills", false, "also run each query as a process that is killed twice")
)

// oracle writes the events, and returns their file and the folder of DuckDB's answers.
func oracle(t *testing.T) (events, answers string) {
	answers = t.TempDir()
	events = filepath.Join(answers, "events")
	require.NoError(t, suite.WriteInput(events, 1, *eventCount, *eventRate))
	all := make([]int, suite.Queries)
	for query := range all {
		all[query] = query
	}
	require.NoError(t, suite.Ask(t.Context(), events, answers, all...))
	for query := range all {
		info, err := os.Stat(suite.Expected(answers, query))
		require.NoError(t, err)
		require.NotZero(t, info.Size(), "query %d has no rows to check", query)
	}
	return events, answers
}

func TestIntegrationQueriesEqualTheOracleThroughACrash(t *testing.T) {
	events, answers := oracle(t)
	for query := range suite.Queries {
		t.Run(strconv.Itoa(query), func(t *testing.T) {
			out := t.TempDir()
			// The rate cap cuts the input into about four batches.
			p := streamtest.New(5*time.Second, dstream.WithStorage(&memstore.Store{}))
			deploy := func(workers int) {
				p = p.Redeploy(dstream.WithWorkers(workers))
				build(p.Context(), query, events, out, dstream.WithMaxRate(float64(*eventCount)/20))
			}
			deploy(2)
			for p.Context().Stats().Records == 0 {
				require.NoError(t, p.Advance(1))
			}
			require.NoError(t, p.CrashInBatch())
			require.Error(t, suite.Check(query, suite.Expected(answers, query), out), "the crash must come midway")
			deploy(3)
			require.NoError(t, p.Advance(math.MaxInt))
			require.NoError(t, suite.Check(query, suite.Expected(answers, query), out))
		})
	}
}

func TestIntegrationQueriesEqualTheOracleThroughKills(t *testing.T) {
	if !*kills {
		t.Skip("run with -kills -events 1000000 -rate 10000")
	}
	events, answers := oracle(t)
	binary := proctest.Build(t, ".")
	for query := range suite.Queries {
		t.Run(strconv.Itoa(query), func(t *testing.T) {
			out, checkpoint := t.TempDir(), t.TempDir()
			start := func(workers string) *proctest.Process {
				return proctest.Start(t, binary, "-workers", workers, "-batch", "20ms", strconv.Itoa(query), events, out, checkpoint)
			}
			states := map[string]bool{}
			for _, workers := range []string{"2", "1"} {
				process, wanted := start(workers), len(states)+2
				process.Await("two more checkpoints", func() bool {
					names, _ := filepath.Glob(filepath.Join(checkpoint, "state-*"))
					for _, name := range names {
						states[name] = true
					}
					return len(states) >= wanted
				})
				process.Kill()
			}
			require.Zero(t, start("3").Wait())
			require.NoError(t, suite.Check(query, suite.Expected(answers, query), out))
		})
	}
}
