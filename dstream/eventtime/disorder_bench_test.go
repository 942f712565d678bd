//go:build unix

package eventtime_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkOneKeyOutOfOrder gives the CPU time for 100,000 records of one key as a multiple of that for 10,000.
// They come in batches of 1,000, and none is late.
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
				input := streamtest.Batches(p, slices.Collect(slices.Chunk(orders[order](records), 1000))...)
				timed, _ := eventtime.Assign(input, func(n int) time.Time { return time.Unix(int64(n), 0) }, eventtime.WithLateness(100*time.Hour))
				operators[operator](timed)
				require.NoError(b, p.Start())
				start := processorTime(b)
				require.NoError(b, p.Run(records/1000))
				return processorTime(b) - start
			}
			b.Run(operator+"/"+order, func(b *testing.B) {
				var few, many time.Duration
				for b.Loop() {
					few += spent(b, 10_000)
					many += spent(b, 100_000)
				}
				b.ReportMetric(float64(many)/float64(b.N*100_000), "cpu-ns/record")
				b.ReportMetric(float64(many)/float64(few), "tenfold-cpu")
			})
		}
	}
}
