package statecases

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/memdisk"
	"github.com/millrace/millrace/internal/testing/memnet"
)

const keys = 30_000

func heapInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestExpiredKeysLeaveMemoryAndTheCheckpoint(t *testing.T) {
	store := newMetered()
	p := newPipeline(t, store)
	seen, in := padded(p.Context(), dstream.WithStateTimeout(20*time.Second))
	out := streamtest.Record(seen)
	batch(t, p, in, upTo(-1, 1)...)
	empty := heapInUse()
	for from := 0; from < keys; from += keys / 10 {
		batch(t, p, in, upTo(from, keys/10)...)
	}
	full := store.held(t)
	for range 35 {
		batch(t, p, in, upTo(keys-1, 1)...) // the key that came last stays
	}
	assert.Less(t, store.held(t), full/20)
	assert.Less(t, heapInUse()-empty, int64(keys*20))
	require.NoError(t, p.Crash())
	batch(t, p, in, upTo(keys-2, 2)...)
	assert.Equal(t, []int{1 + 37}, out.Batches()[46])
}

func TestNoCheckpointHoldsMuchMoreThanHasChanged(t *testing.T) {
	for _, options := range [][]dstream.Option{nil, {memdisk.New(1 << 20).Option()}} {
		const keys, changing = 15_000, 1500
		store := newMetered()
		p := newPipeline(t, store, options...)
		seen, in := padded(p.Context())
		streamtest.Record(seen)
		batch(t, p, in, upTo(0, keys)...)
		whole, most := store.held(t), int64(0)
		store.largest.Store(0)
		for range 35 {
			batch(t, p, in, upTo(0, changing)...)
			most = max(most, store.held(t))
		}
		assert.Less(t, store.largest.Load(), whole*6/10)
		assert.Less(t, most, 4*whole)
		assert.Less(t, store.held(t), most, "older files have gone")

		require.NoError(t, p.Crash())
		p = p.Redeploy(memdisk.New(1 << 18).Option())
		seen, in = padded(p.Context())
		out := streamtest.Record(seen)
		batch(t, p, in, upTo(0, keys)...)
		assert.Equal(t, []int{2*keys + 35*changing}, out.Records())
		require.NoError(t, p.Crash())
	}
}

// latest counts the bytes of state that a node has read for its latest epoch, in which it lists the log.
type latest struct {
	*metered
	mu    sync.Mutex
	bytes int64
}

func (l *latest) List(ctx context.Context, prefix string) ([]string, error) {
	l.last()
	return l.metered.List(ctx, prefix)
}

func (l *latest) last() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if read := l.read.Swap(0); read > 0 {
		l.bytes = read
	}
	return l.bytes
}

func TestEachOfThreeNodesReadsAboutAThirdOfTheCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newMetered()
		p := newPipeline(t, store)
		seen, in := padded(p.Context())
		streamtest.Record(seen)
		batch(t, p, in, upTo(0, 2*keys)...)
		require.NoError(t, p.Crash())
		whole := store.held(t)

		var net memnet.Net
		var jobs []*dstream.Context
		var stores []*latest
		for range 3 {
			own := &latest{metered: &metered{Store: store.Store}}
			job := dstream.NewContext(time.Second, dstream.WithStorage(own), dstream.WithWorkers(1), dstream.WithLogger(slog.New(slog.DiscardHandler)),
				dstream.WithCluster(net.Node()))
			seen, _ := padded(job)
			streamtest.Record(seen)
			require.NoError(t, job.Start())
			time.Sleep(3 * time.Second)
			jobs, stores = append(jobs, job), append(stores, own)
		}
		for n, own := range stores {
			share := float64(own.last()) / float64(whole)
			t.Logf("node %d has read %.0f%% of %d bytes", n, 100*share, whole)
			assert.InDelta(t, 1.0/3, share, 0.05)
		}
		for _, job := range jobs {
			job.Stop()
			require.NoError(t, job.Wait(ctx))
		}
		time.Sleep(time.Minute) // for the timers of leases
	})
}

// growth returns how many times more bytes of state a job writes for ten times the records, all of one key.
// State that is stored whole gives about 100. The merging of small files writes half of the longer run twice.
func growth(t *testing.T, build func(*dstream.DStream[string]) *dstream.DStream[int], options ...dstream.Option) float64 {
	const perBatch = 100
	var written []float64
	for _, batches := range []int{6, 60} {
		store := newMetered()
		p := newPipeline(t, store, options...)
		users, in := dstream.NewPush[string](p.Context())
		out := streamtest.Record(build(users))
		for n := range batches {
			var some []string
			for user := range perBatch {
				some = append(some, fmt.Sprintf("user %06d", n*perBatch+user))
			}
			batch(t, p, in, some...)
			if n%25 == 4 {
				require.NoError(t, p.Crash())
			}
		}
		all := out.Records()
		require.Equal(t, batches*perBatch, all[len(all)-1])
		require.NoError(t, p.Crash())
		written = append(written, float64(store.written.Load()))
	}
	t.Logf("%.0f bytes, and then %.0f", written[0], written[1])
	return written[1] / written[0]
}

func TestACheckpointCostsWhatWasAddedToAListAMapOrAnAccumulator(t *testing.T) {
	collecting := func(c dstream.Collection, add func(dstream.Scoped, string) int) func(*dstream.DStream[string]) *dstream.DStream[int] {
		return func(users *dstream.DStream[string]) *dstream.DStream[int] {
			pairs := dstream.Map(users, func(user string) dstream.Pair[int, string] { return dstream.KV(0, user) })
			sizes, _ := dstream.MapWithState(pairs, func(_ int, user string, state *dstream.State[bool]) (int, bool) {
				return add(state, user), true
			}, dstream.WithCollections(c))
			return sizes
		}
	}
	list, set := dstream.NewListState[string]("list", 0), dstream.NewMapState[string, bool]("set", 0)
	assert.Less(t, growth(t, collecting(list, func(key dstream.Scoped, user string) int {
		list.Append(key, user)
		return list.Len(key)
	})), 18.0)
	assert.Less(t, growth(t, collecting(set, func(key dstream.Scoped, user string) int {
		set.Put(key, user, true)
		return set.Len(key)
	})), 18.0)

	distinct := func(users *dstream.DStream[string]) *dstream.DStream[int] {
		timed, _ := eventtime.Assign(users, func(string) time.Time { return time.Unix(0, 0) })
		sizes := eventtime.Aggregate(timed, eventtime.All, eventtime.Tumbling(time.Hour),
			func(all *[]string, user string) { *all = append(*all, user) },
			func(all, other *[]string) { *all = append(*all, *other...) },
			func(all *[]string) int { return len(*all) }, eventtime.WithUpdates())
		return dstream.Map(sizes.Records(), func(r eventtime.Result[string, int]) int { return r.Value })
	}
	assert.Less(t, growth(t, distinct), 25.0)
	assert.Less(t, growth(t, distinct, memdisk.New(1).Option()), 25.0)
}

func TestKeysThatFallDueTogetherPassThroughMemoryAFewAtATime(t *testing.T) {
	const keys, size = 2000, 4000
	p := streamtest.New(time.Second, dstream.WithWorkers(1), memdisk.New(1<<20).Option())
	timed, _ := eventtime.Assign(streamtest.Batches(p, upTo(0, keys)), func(dstream.Pair[int, int]) time.Time { return time.Unix(0, 0) })
	var heaps []int64
	fired := 0
	type keyed = eventtime.Keyed[int, []byte, int]
	streamtest.Record(eventtime.Process(timed, func(pair dstream.Pair[int, int]) int { return pair.Key },
		func(k *keyed, _ dstream.Pair[int, int]) {
			k.Update(make([]byte, size))
			k.SetEventTimer("end", time.Unix(60, 0))
		},
		func(*keyed, eventtime.Timer) {
			if fired%(keys/5) == 0 {
				heaps = append(heaps, heapInUse())
			}
			fired++
		}).Records())
	require.NoError(t, p.Advance(1))
	before := heapInUse()
	require.NoError(t, p.Close())
	require.Equal(t, keys, fired)
	assert.Less(t, slices.Max(heaps)-before, int64(keys*size/4))
}

func TestAViewGivesBackTheMemoryOfKeysThatHaveGone(t *testing.T) {
	p := streamtest.New(time.Second)
	pairs, in := dstream.NewPush[dstream.Pair[int, int]](p.Context())
	_, state := dstream.MapWithState(pairs, func(key, _ int, state *dstream.State[[16]int]) (int, bool) {
		state.Update([16]int{key})
		return 0, false
	}, dstream.WithStateTimeout(time.Second))
	view := state.View()
	require.NoError(t, p.Start())
	empty := heapInUse()
	batch(t, p, in, upTo(0, keys)...)
	for range 12 {
		batch(t, p, in, upTo(keys-1, 1)...)
	}
	assert.Less(t, heapInUse()-empty, int64(keys*40))
	last, _ := view.Get(keys - 1)
	assert.Equal(t, keys-1, last[0])
	require.NoError(t, p.Crash())
}
