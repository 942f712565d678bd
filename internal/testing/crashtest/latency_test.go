package crashtest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/vfstest"
	"github.com/millrace/millrace/rdd"
)

const latency = 20 * time.Millisecond

// distant is a storage whose writes and deletes take the latency.
type distant struct {
	dstream.Storage
	writes atomic.Int64
}

func (d *distant) Put(ctx context.Context, name string, data ...[]byte) error {
	d.writes.Add(1)
	time.Sleep(latency)
	return d.Storage.Put(ctx, name, data...)
}

func (d *distant) Create(ctx context.Context, name string, data ...[]byte) error {
	d.writes.Add(1)
	time.Sleep(latency)
	return d.Storage.Create(ctx, name, data...)
}

func (d *distant) Delete(ctx context.Context, name string) error {
	time.Sleep(latency)
	return d.Storage.Delete(ctx, name)
}

func TestAJobKeepsUpOnAStoreWithLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const interval, seconds, rate = 500 * time.Millisecond, 30, 200
		store := &distant{Storage: storage.Dir(vfstest.NewMem(), checkpointDir)}
		files := func() int {
			names, err := store.List(ctx, "")
			assert.NoError(t, err)
			return len(names)
		}
		job := dstream.NewContext(interval, dstream.WithStorage(store))
		words, in := dstream.NewPush[string](job)
		var batches []time.Time
		var mostFiles int
		totals(words).ForeachRDD(func(context.Context, *rdd.RDD[count], time.Time) error {
			batches, mostFiles = append(batches, time.Now()), max(mostFiles, files())
			return nil
		})
		require.NoError(t, job.Start())

		waits := make([]time.Duration, seconds*rate)
		var pushes sync.WaitGroup
		for i := range waits {
			pushes.Go(func() {
				start := time.Now()
				assert.NoError(t, in.Push(ctx, "mill"))
				waits[i] = time.Since(start)
			})
			time.Sleep(time.Second / rate)
		}
		pushes.Wait()
		writes := store.writes.Load()
		job.Stop()
		require.NoError(t, job.Wait(ctx))

		var longestGap time.Duration
		for i := 1; i < len(batches); i++ {
			longestGap = max(longestGap, batches[i].Sub(batches[i-1]))
		}
		t.Logf("%d writes; a push took up to %v, the gap between batches up to %v; up to %d files", writes, slices.Max(waits), longestGap, mostFiles)
		assert.Less(t, longestGap, interval+5*latency)
		assert.Less(t, slices.Max(waits), 8*latency)
		assert.Less(t, writes, int64(len(waits))*6/10, "pushes share their writes")
		assert.Less(t, mostFiles, 200, "that is two seconds of files")
		assert.Less(t, files(), 40, "a clean stop leaves only state and the log's end")
	})
}
