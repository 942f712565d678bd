package eventtime_test

import (
	"context"
	"iter"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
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

// BenchmarkOneKeyOutOfOrder gives the time for 100,000 records of one key as a multiple of that for 10,000.
// They come in ten batches, and none is late.
func BenchmarkOneKeyOutOfOrder(b *testing.B) {
	type numbers = eventtime.Stream[int]
	one := func(int) int { return 0 }
	operators := map[string]func(*numbers){
		"join": func(s *numbers) {
			streamtest.Record(eventtime.Join(s, s.Filter(func(n int) bool { return n < 0 }), one, one, 0, time.Second).Records())
		},
		"sessions": func(s *numbers) {
			streamtest.Record(eventtime.Count(s, one, eventtime.Sessions(time.Millisecond)).Records())
		},
		"process": func(s *numbers) {
			streamtest.Record(eventtime.Process(s, one, func(*eventtime.Keyed[int, int, int], int) {}, nil, eventtime.WithTimeOrder()).Records())
		},
	}
	orders := map[string]func(records int) []int{
		"descending": func(records int) (seconds []int) {
			for n := range records {
				seconds = append(seconds, records-n)
			}
			return seconds
		},
		"shuffled": func(records int) []int { return rand.New(rand.NewPCG(1, 2)).Perm(records) },
	}
	for _, operator := range slices.Sorted(maps.Keys(operators)) {
		for _, order := range slices.Sorted(maps.Keys(orders)) {
			spent := func(b *testing.B, records int) time.Duration {
				p := streamtest.New(time.Second)
				input := streamtest.Batches(p, slices.Collect(slices.Chunk(orders[order](records), records/10))...)
				timed, _ := eventtime.Assign(input, func(n int) time.Time { return time.Unix(int64(n), 0) }, eventtime.WithLateness(100*time.Hour))
				operators[operator](timed)
				require.NoError(b, p.Start())
				start := time.Now()
				require.NoError(b, p.Run(10))
				return time.Since(start)
			}
			b.Run(operator+"/"+order, func(b *testing.B) {
				var few, many time.Duration
				for b.Loop() {
					few += spent(b, 10_000)
					many += spent(b, 100_000)
				}
				b.ReportMetric(float64(many)/float64(b.N*100_000), "ns/record")
				b.ReportMetric(float64(many)/float64(few), "tenfold-time")
			})
		}
	}
}
