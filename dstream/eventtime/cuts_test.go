package eventtime_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/memdisk"
	"github.com/millrace/millrace/internal/testing/seeded"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

// event is a record with an identity. Its time is in hours, so that days close too.
type event struct {
	Key      string
	Hour, ID int
}

func (e event) time() time.Time { return time.Unix(3600*int64(e.Hour), 0) }
func (e event) key() string     { return e.Key }

type (
	events  = eventtime.Stream[event]
	members = eventtime.Result[string, []int]
	history = eventtime.Keyed[string, string, string]
)

// collect gives the ids in each window. A slice that is shared by mistake shows in the results.
func collect(s *events, windows eventtime.Windows, options ...eventtime.WindowOption) *eventtime.Stream[members] {
	return eventtime.Aggregate(s, event.key, windows,
		func(ids *[]int, e event) { *ids = append(*ids, e.ID) },
		func(ids, other *[]int) { *ids = append(*ids, *other...) },
		func(ids *[]int) []int { return slices.Sorted(slices.Values(*ids)) }, options...)
}

func printed[T any](s *eventtime.Stream[T]) *eventtime.Stream[string] {
	return eventtime.Map(s, func(record T) string { return fmt.Sprint(record) })
}

// remember puts out all that has happened to the key since its state was last removed.
func remember(k *history, what any) {
	past, _ := k.Get()
	past += fmt.Sprint(what, "@", k.Watermark().Unix()/3600, " ")
	k.Update(past)
	k.Emit(k.Key() + ": " + past)
}

func onEvent(k *history, e event) {
	remember(k, e.ID)
	switch e.ID % 5 {
	case 0, 1:
		k.SetEventTimer("once", k.Time().Add(time.Duration(e.ID%7-1)*time.Hour))
	case 2:
		k.SetEventTimer("again", k.Time().Add(4*time.Hour))
	case 3:
		k.CancelTimer("again")
	}
}

func onTimer(k *history, timer eventtime.Timer) {
	remember(k, timer.Name)
	if timer.Name == "once" {
		k.Remove()
		return
	}
	k.SetEventTimer("once", timer.Time)
	k.SetEventTimer("again", timer.Time.Add(9*time.Hour))
}

// everyOperator returns the results of each operator whose results must not depend on the cuts, by its name.
func everyOperator(left, right *events) map[string]*eventtime.Stream[string] {
	both, inOrder := left.Union(right), eventtime.WithTimeOrder()
	var echoes eventtime.SideOutput[event]
	echoing := eventtime.Process(left, event.key, func(k *history, e event) {
		echoes.Emit(k, e)
		k.EmitAt(k.Time().Add(time.Hour), fmt.Sprint(e.ID))
	}, nil, inOrder, eventtime.WithSideOutput(&echoes)).Named("echoing")
	counts := eventtime.Map(collect(left, eventtime.Tumbling(6*time.Hour), eventtime.WithUpdates()).Named("counts"),
		func(r members) event { return event{ID: len(r.Value)} })
	return map[string]*eventtime.Stream[string]{
		"tumbling":      printed(collect(left, eventtime.Tumbling(5*time.Hour)).Named("tumbling")),
		"sliding":       printed(collect(both, eventtime.Sliding(21*time.Hour, 2*time.Hour)).Named("sliding")),
		"sessions":      printed(collect(both, eventtime.Sessions(3*time.Hour)).Named("sessions")),
		"days":          printed(collect(right, eventtime.Days("Asia/Kolkata")).Named("days")),
		"count":         printed(collect(both, eventtime.TumblingCount(3)).Named("count")),
		"sliding count": printed(collect(left, eventtime.SlidingCount(4, 2)).Named("sliding count")),
		"over updates":  printed(collect(counts, eventtime.Tumbling(12*time.Hour)).Named("over updates")),
		"side output":   printed(collect(echoes.Stream(), eventtime.TumblingCount(2)).Named("side output")),
		"emit at":       echoing,
		"deduplicate":   printed(eventtime.DeduplicateInOrder(both, event.key, 4*time.Hour)),
		"join":          printed(eventtime.FullOuterJoin(left, right, event.key, event.key, -time.Hour, 3*time.Hour)),
		"process":       eventtime.Process(left, event.key, onEvent, onTimer, inOrder, eventtime.WithExpiry(6*time.Hour)),
		"coprocess":     eventtime.CoProcess(left, right, event.key, event.key, onEvent, onEvent, onTimer, inOrder),
	}
}

// anyPipeline returns one with a checkpoint and any number of workers, which may keep all its state on disk.
func anyPipeline(t *rapid.T) *streamtest.Pipeline {
	options := []dstream.Option{dstream.WithWorkers(rapid.IntRange(1, 3).Draw(t, "workers")), dstream.WithStorage(storage.Dir(vfstest.NewMem(), "checkpoint"))}
	if rapid.Bool().Draw(t, "state on disk") {
		options = append(options, memdisk.New(1).Option())
	}
	return streamtest.New(time.Second, options...)
}

// results runs every operator, with a crash in one batch, and returns the sorted results with their times.
func results(t *rapid.T, lateness, crash int, inputs [2][][]event) []string {
	p := anyPipeline(t)
	defer func() { _ = p.Crash() }() // after a failure
	batches := max(len(inputs[0]), len(inputs[1]))
	var pushers [2]*dstream.Pusher[event]
	var streams [2]*events
	for i, name := range []string{"left", "right"} {
		input, pusher := dstream.NewPush[event](p.Context())
		timed, _ := eventtime.Assign(input.Named(name+" input"), event.time,
			eventtime.WithLateness(time.Duration(lateness)*time.Hour), eventtime.WithLateRecords(), eventtime.WithMaxAhead(1000*time.Hour))
		pushers[i], streams[i] = pusher, timed.Named(name)
	}
	var all []*dstream.DStream[string]
	for name, s := range everyOperator(streams[0], streams[1]) {
		all = append(all, dstream.Map(eventtime.TimedRecords(s), func(r eventtime.Timed[string]) string {
			return fmt.Sprint(name, " at ", r.Time.UnixNano(), ": ", r.Value)
		}))
	}
	out := streamtest.Record(all[0].Union(all[1:]...))
	for n := range batches {
		require.NoError(t, p.Start())
		for i, pusher := range pushers {
			if n < len(inputs[i]) {
				require.NoError(t, pusher.Push(t.Context(), inputs[i][n]...))
			}
		}
		if n == crash {
			require.NoError(t, p.CrashInBatch())
		} else if n < batches-1 { // the last records come with the end of the input
			require.NoError(t, p.Advance(1))
		}
	}
	require.NoError(t, p.Start())
	pushers[0].Close()
	pushers[1].Close()
	require.NoError(t, p.Wait())
	require.Zero(t, p.Context().Stats().Late)
	return slices.Sorted(slices.Values(out.Records()))
}

func TestResultsDoNotDependOnCutsOrDisorder(t *testing.T) {
	seeded.CheckFew(t, 25, func(t *rapid.T) {
		lateness := rapid.IntRange(0, 12).Draw(t, "lateness")
		var whole, cut [2][][]event
		for side := range whole {
			// One key may have several records of one time, which keep their order. Only those of two sources
			// have no order, so one source has the even hours and the other the odd.
			var records []event
			due := map[int]int{}
			for n, hour := range slices.Sorted(slices.Values(rapid.SliceOfN(rapid.IntRange(0, 30), 1, 25).Draw(t, "hours"))) {
				e := event{rapid.SampledFrom([]string{"a", "b"}).Draw(t, "key"), 2*hour + side, 100*side + n}
				records, due[e.Hour] = append(records, e), e.Hour+rapid.IntRange(0, lateness).Draw(t, "delay")
			}
			whole[side] = [][]event{slices.Clone(records)}
			slices.SortStableFunc(records, func(a, b event) int { return cmp.Compare(due[a.Hour], due[b.Hour]) })
			for range 4 {
				n := rapid.IntRange(0, len(records)).Draw(t, "batch")
				cut[side], records = append(cut[side], records[:n]), records[n:]
			}
			cut[side] = append(cut[side], records)
		}
		want := results(t, lateness, -1, whole)
		require.Greater(t, len(want), 12, "every operator has a result")
		require.Equal(t, want, results(t, lateness, rapid.IntRange(0, 5).Draw(t, "crash"), cut))
	})
}
