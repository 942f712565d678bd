package eventtime_test

import (
	"context"
	"iter"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// numbered returns a pipeline that counts the numbers from 0, perBatch at a time. Number n has the
// event time n*step, and one of so many keys.
func numbered(batches, perBatch, keys int, step time.Duration, windows eventtime.Windows) *streamtest.Pipeline {
	const run = 1000
	starts := make([][]int, batches)
	for n := 0; n < batches*perBatch; n += run {
		starts[n/perBatch] = append(starts[n/perBatch], n)
	}
	p := streamtest.New(time.Second)
	input := dstream.FlatMapAppend(streamtest.Batches(p, starts...), func(dst []int, start int) []int {
		for n := range run {
			dst = append(dst, start+n)
		}
		return dst
	})
	numbers, _ := eventtime.Assign(input, func(n int) time.Time { return time.Unix(0, int64(n)*int64(step)) })
	eventtime.Count(numbers, func(n int) int { return n % keys }, windows).Records().ForeachPartition(
		func(_ context.Context, results iter.Seq[eventtime.Result[int, int]], _ time.Time) error {
			for range results {
			}
			return nil
		})
	return p
}

// BenchmarkSlidingAgainstTumbling counts four hours of 2,000 records a second on 1,000 keys.
func BenchmarkSlidingAgainstTumbling(b *testing.B) {
	const batches, perBatch = 144, 200_000
	spent := func(windows eventtime.Windows) time.Duration {
		p, start := numbered(batches, perBatch, 1000, 500*time.Microsecond, windows), time.Now()
		require.NoError(b, p.Run(batches))
		return time.Since(start)
	}
	var tumbling, sliding time.Duration
	for b.Loop() {
		tumbling += spent(eventtime.Tumbling(time.Hour))
		sliding += spent(eventtime.Sliding(time.Hour, 10*time.Second))
	}
	b.ReportMetric(float64(tumbling)/float64(b.N*batches*perBatch), "tumbling-ns/record")
	b.ReportMetric(float64(sliding)/float64(tumbling), "sliding/tumbling")
}

// BenchmarkSessionMemory compares the live heap with a million open sessions to that with 100,000.
func BenchmarkSessionMemory(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	held := func(sessions int) float64 {
		p, before := numbered(10, sessions/10, sessions, time.Microsecond, eventtime.Sessions(time.Hour)), heap()
		require.NoError(b, p.Advance(10))
		defer func() { require.NoError(b, p.Crash()) }()
		return heap() - before
	}
	for b.Loop() {
		few, many := held(100_000), held(1_000_000)
		b.ReportMetric(many/1e6, "B/session")
		b.ReportMetric(many/few, "tenfold-memory")
	}
}
