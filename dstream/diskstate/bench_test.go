package diskstate

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/journal/vfs"
)

// stopwatch is a checkpoint's storage that notes when the first file of state comes. Until then the next batch
// has to wait, and from then on the checkpoint is written beside it.
type stopwatch struct {
	dstream.Storage
	pushed, encoded atomic.Pointer[time.Time]
}

func (s *stopwatch) Put(ctx context.Context, name string, data ...[]byte) error {
	if strings.HasPrefix(name, "state-") {
		s.encoded.CompareAndSwap(nil, new(time.Now()))
		return s.Storage.Put(ctx, name, data...)
	}
	defer func() { s.pushed.Store(new(time.Now())) }()
	return s.Storage.Put(ctx, name, data...)
}

// BenchmarkBatchTime changes a hundredth of a million keys in each batch, and times that from the logging of its
// input until its state is encoded. Give it -benchtime 400x, which has two rewrites.
func BenchmarkBatchTime(b *testing.B) {
	const keys = 1_000_000
	for _, limit := range []struct {
		name   string
		memory int64
	}{{"in memory", 0}, {"fits", 256 << 20}, {"spills", 16 << 20}} {
		b.Run(limit.name, func(b *testing.B) {
			watch := &stopwatch{Storage: storage.Dir(vfs.OS, b.TempDir())}
			options := []dstream.Option{dstream.WithStorage(watch)}
			if limit.memory > 0 {
				options = append(options, With(b.TempDir(), limit.memory))
			}
			c := newCounter(b, 0, options...)
			require.NoError(b, c.count(0, keys, 1))
			var times []time.Duration
			for b.Loop() {
				watch.encoded.Store(nil)
				require.NoError(b, c.count(len(times)%100, keys, 100))
				times = append(times, watch.encoded.Load().Sub(*watch.pushed.Load()))
			}
			require.NoError(b, c.Crash())
			slices.Sort(times)
			median := times[len(times)/2]
			b.ReportMetric(median.Seconds()*1000, "median-ms")
			b.ReportMetric(float64(times[len(times)*99/100])/float64(median), "p99/median")
		})
	}
}
