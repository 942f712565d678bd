package statecases

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/memdisk"
)

type event struct {
	Key, N int
	At     int64 // in milliseconds
}

func keyOf(e event) int { return e.Key }

// everything is a job with each kind of keyed operator.
type everything struct {
	*streamtest.Pipeline
	in   *dstream.Pusher[event]
	outs map[string]*streamtest.Recording[string]
	view *dstream.StateView[int, []int]
}

func record[T any](e *everything, name string, s *dstream.DStream[T]) {
	e.outs[name] = streamtest.Record(dstream.Map(s, func(v T) string { return fmt.Sprint(v) }))
}

func newEverything(p *streamtest.Pipeline, timeout time.Duration) *everything {
	e := &everything{Pipeline: p, outs: map[string]*streamtest.Recording[string]{}}
	events, in := dstream.NewPush[event](p.Context())
	pairs := dstream.Map(events, func(e event) dstream.Pair[int, int] { return dstream.KV(e.Key, e.N) })
	recent := dstream.NewMapState[int, int]("recent", timeout)
	states, state := dstream.MapWithState(pairs, func(key, n int, state *dstream.State[[]int]) (string, bool) {
		all, _ := state.Get()
		state.Update(append(all, n))
		if n%7 == 0 {
			state.Remove()
		}
		recent.Put(state, n%3, n)
		return fmt.Sprint(key, all, state.TimingOut(), recent.Len(state)), true
	}, dstream.WithStateTimeout(timeout), dstream.WithCollections(recent))
	e.in, e.view = in, state.View()
	record(e, "state", states)
	updated, _ := dstream.UpdateStateByKey(pairs, func(ns []int, age int, _ bool) (int, bool) { return age + 1 - len(ns), age < 4 })
	record(e, "updated", updated)
	add, subtract := func(a, b int) int { return a + b }, func(a, b int) int { return a - b }
	record(e, "window", dstream.ReduceByKeyAndWindowInverse(pairs, add, subtract, nil, 4*time.Second, 2*time.Second))

	timed, _ := eventtime.Assign(events, func(e event) time.Time { return time.UnixMilli(e.At) }, eventtime.WithLateness(3*time.Second))
	record(e, "sliding", eventtime.Count(timed, keyOf, eventtime.Sliding(6*time.Second, time.Second/2)).Records())
	record(e, "sessions", eventtime.Aggregate(timed, func(e event) int { return e.Key % 10 }, eventtime.Sessions(time.Second),
		func(all *[]string, e event) { *all = append(*all, fmt.Sprintf("%200d", e.N)) },
		func(all, other *[]string) { *all = append(*all, *other...) },
		func(all *[]string) []string { return strings.Fields(strings.Join(*all, " ")) }).Records())
	record(e, "first", eventtime.Deduplicate(timed, keyOf, timeout).Records())
	odd, even := timed.Filter(func(e event) bool { return e.N%2 == 1 }), timed.Filter(func(e event) bool { return e.N%2 == 0 })
	record(e, "join", eventtime.FullOuterJoin(odd, even, keyOf, keyOf, -time.Second, 2*time.Second).Records())
	type keyed = eventtime.Keyed[int, int, string]
	onRecord := func(k *keyed, e event) {
		k.Update(e.N)
		k.SetEventTimer("event", k.Time().Add(time.Duration(e.N%5)*time.Second))
		k.SetBatchTimer("batch", k.BatchTime().Add(time.Duration(e.N%4)*time.Second))
		if e.N%6 == 0 {
			k.CancelTimer("event")
		}
	}
	onTimer := func(k *keyed, timer eventtime.Timer) {
		n, ok := k.Get()
		k.Emit(fmt.Sprint(k.Key(), timer, n, ok))
		if n%3 == 1 && timer.Name == "batch" {
			k.SetEventTimer("again", k.Time()) // it is due, and waits for the next batch
		}
	}
	record(e, "timers", eventtime.Process(timed, keyOf, onRecord, onTimer, eventtime.WithExpiry(timeout)).Records())
	record(e, "ordered", eventtime.Process(timed, keyOf, onRecord, onTimer, eventtime.WithTimeOrder()).Named("ordered").Records())
	return e
}

func TestStateOnDiskChangesNoResultAndNoOrder(t *testing.T) {
	const keys = 120
	resumed := 0
	for seed, limit := range []int64{1, 40 << 10} {
		random, disk, timeout, workers := rand.New(rand.NewPCG(uint64(seed), 0)), memdisk.New(limit), 4*time.Second, 2
		want := newEverything(newPipeline(t, newMetered()), timeout)
		got := newEverything(newPipeline(t, newMetered(), disk.Option()), timeout)
		compare := func() {
			for name, out := range want.outs {
				require.Equal(t, out.Batches(), got.outs[name].Batches(), "%s with %d bytes", name, limit)
			}
		}
		for now := range int64(20) {
			events := make([]event, random.IntN(50)*min(random.IntN(8), 1))
			for i := range events {
				events[i] = event{random.IntN(keys), random.IntN(1000), 1000*(now-10) - random.Int64N(3000)}
			}
			fault := random.IntN(14)
			for _, e := range []*everything{want, got} {
				require.NoError(t, e.Start())
				require.NoError(t, e.in.Push(ctx, events...))
				switch fault {
				case 0, 1:
					require.NoError(t, e.CrashInBatch())
				case 2, 3, 4, 5:
					require.NoError(t, e.Run(1))
				default:
					require.NoError(t, e.Advance(1))
				}
			}
			for key := 0; fault > 1 && key < keys; key++ {
				wanted, exists := want.view.Get(key)
				state, ok := got.view.Get(key)
				require.True(t, ok == exists && slices.Equal(wanted, state), "the view of key %d", key)
			}
			if fault != 2 && fault != 3 {
				continue
			}
			compare()
			if fault == 2 {
				timeout = time.Duration(2+random.IntN(4)) * time.Second
			} else {
				workers = 1 + random.IntN(3)
			}
			want = newEverything(want.Redeploy(dstream.WithWorkers(workers)), timeout)
			got = newEverything(got.Redeploy(dstream.WithWorkers(workers)), timeout)
		}
		for _, e := range []*everything{want, got} {
			require.NoError(t, e.Advance(8))
			require.NoError(t, e.Close())
		}
		compare()
		resumed += disk.Resumed()
	}
	assert.Greater(t, resumed, 2, "restarts go on from the disk")
}

func TestARestartFromItsDiskReadsLittleOfTheCheckpoint(t *testing.T) {
	store, disk := newMetered(), memdisk.New(200<<10)
	p := newPipeline(t, store, disk.Option())
	seen, in := padded(p.Context(), dstream.WithStateTimeout(time.Hour))
	out := streamtest.Record(seen)
	batch(t, p, in, upTo(0, 10_000)...)
	batch(t, p, in, upTo(9_990, 20)...) // too few for another copy
	require.NoError(t, in.Push(ctx, upTo(0, 1000)...))
	require.NoError(t, p.CrashInBatch())
	batch(t, p, in, upTo(0, 10_010)...)
	assert.Less(t, store.read.Load(), store.held(t)/100)
	assert.Equal(t, []int{2*10_010 + 10 + 1000}, out.Batches()[3])
}

func TestAJobWithoutACheckpointSpillsAndReportsItsFigures(t *testing.T) {
	const limit = 100 << 10
	p := streamtest.New(time.Second, memdisk.New(limit).Option())
	seen, in := padded(p.Context())
	out := streamtest.Record(seen)
	status := p.Context().Listen(nil)
	for range 2 {
		batch(t, p, in, upTo(0, 5000)...)
	}
	figures := map[string]int64{}
	for _, m := range status.Status().Measures {
		figures[m.Name] = m.Value
	}
	require.NoError(t, p.Crash())
	assert.Equal(t, []int{5000, 10_000}, out.Records())
	assert.InDelta(t, limit*7/8, figures["state_memory_bytes"], limit/8)
	assert.EqualValues(t, 5000, figures["state_disk_bytes"], "this disk counts rows")
	assert.EqualValues(t, 5000, figures["state_hits"]+figures["state_misses"])
	assert.InDelta(t, 600, figures["state_hits"], 300)
}
