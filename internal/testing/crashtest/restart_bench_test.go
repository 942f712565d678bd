package crashtest

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

// manyKeys builds a job in which each pushed number adds one to a key of its own.
func manyKeys(job *dstream.Context, options ...dstream.StateOption) (*dstream.Pusher[int], *streamtest.Recording[int]) {
	numbers, in := dstream.NewPush[int](job)
	counts := totals(dstream.Map(numbers, func(n int) string { return "user-" + strconv.Itoa(n) }), options...)
	return in, streamtest.Record(dstream.Map(counts, func(c count) int { return c.Value }).Reduce(add))
}

// every returns the numbers below limit that leave rest when divided by step.
func every(step, rest, limit int) (numbers []int) {
	for n := rest % step; n < limit; n += step {
		numbers = append(numbers, n)
	}
	return numbers
}

// BenchmarkRestart times a job with a million keys, on the real disk, from Start until its first batch
// has committed. Each delta changes 1% of the keys; 95 are about the most that a full checkpoint gets.
func BenchmarkRestart(b *testing.B) {
	const keys = 1_000_000
	for _, c := range []struct {
		deltas  int
		timeout time.Duration
	}{{0, 0}, {95, 0}, {95, time.Hour}} {
		b.Run(fmt.Sprintf("deltas=%d/timeout=%v", c.deltas, c.timeout), func(b *testing.B) {
			var options []dstream.StateOption
			if c.timeout > 0 {
				options = append(options, dstream.WithStateTimeout(c.timeout))
			}
			original := b.TempDir()
			p := streamtest.New(time.Second, dstream.WithCheckpoint(original))
			in, _ := manyKeys(p.Context(), options...)
			require.NoError(b, p.Start())
			require.NoError(b, in.Push(ctx, every(1, 0, keys)...))
			require.NoError(b, p.Advance(2))
			for i := range c.deltas {
				require.NoError(b, in.Push(ctx, every(100, i, keys)...))
				require.NoError(b, p.Advance(1))
			}
			require.NoError(b, p.Crash())

			for b.Loop() {
				b.StopTimer()
				dir := b.TempDir()
				require.NoError(b, os.CopyFS(dir, os.DirFS(original)))
				next := streamtest.New(time.Second, dstream.WithCheckpoint(dir))
				in, out := manyKeys(next.Context(), options...)
				require.NoError(b, next.Jump(p.Now().Sub(next.Now())))
				runtime.GC()
				b.StartTimer()

				require.NoError(b, next.Start())
				require.NoError(b, in.Push(ctx, keys-1))
				require.NoError(b, next.Advance(1))

				b.StopTimer()
				require.Equal(b, []int{2}, out.Records())
				require.NoError(b, next.Crash())
				b.StartTimer()
			}
		})
	}
}
