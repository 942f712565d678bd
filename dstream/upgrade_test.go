package dstream_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/memstore"
)

func TestRenamesKeepStateInputAndCommitsAfterACrash(t *testing.T) {
	sink := &keptRows[eventtime.Result[int, int]]{}
	build := func(p *streamtest.Pipeline, suffix string) (fast, slow *dstream.Pusher[int]) {
		a, fast := dstream.NewPush[int](p.Context())
		b, slow := dstream.NewPush[int](p.Context())
		timed, _ := eventtime.Assign(a.Named("fast"+suffix).Union(b.Named("slow")), func(n int) time.Time { return time.Unix(int64(n), 0) })
		counts := eventtime.Count(timed, func(int) int { return 0 }, eventtime.Tumbling(10*time.Second)).Named("counts" + suffix)
		counts.Records().WriteTo(sink).Named("out" + suffix)
		require.NoError(t, p.Start())
		return fast, slow
	}
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
	fast, slow := build(p, "")
	require.NoError(t, errors.Join(fast.Push(t.Context(), 1, 2, 35, 36), slow.Push(t.Context(), 3, 4), p.Advance(1)))
	require.NoError(t, errors.Join(fast.Push(t.Context(), 5), slow.Push(t.Context(), 11, 12), p.CrashInBatch()))
	require.Len(t, sink.rows, 1)

	renamed := p.Redeploy(dstream.WithRenamed("fast", "fast 2"), dstream.WithRenamed("counts", "counts 2"), dstream.WithRenamed("out", "out 2"))
	build(renamed, " 2")
	require.NoError(t, renamed.Crash())
	p = p.Redeploy() // without the options
	_, slow = build(p, " 2")
	// The watermark moves on only if it still knows how far the renamed source has come.
	require.NoError(t, errors.Join(slow.Push(t.Context(), 21, 22), p.Run(1)))
	require.Len(t, sink.rows, 2)
	assert.Equal(t, []int{5, 2}, []int{sink.rows[0].Value, sink.rows[1].Value})
	assert.Len(t, sink.last, 1, "the sink knows one output")

	p = p.Redeploy(dstream.WithDroppedState("fast 2", "slow", "Assign", "counts 2"))
	numbers := streamtest.Batches[int](p)
	numbers.WriteTo(&keptRows[int]{}).Named("out 2")
	numbers.WriteTo(&keptRows[int]{}).Named("out")
	assert.ErrorContains(t, p.Start(), `would both commit as "out"`)
}

func TestWindowsHoldEachRecordEquallyOftenAcrossIntervals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 12 {
		store, times := &memstore.Store{}, &keptRows[int]{}
		now, pushed := time.Duration(random.IntN(20))*time.Second, 0
		for run := range 3 {
			interval := time.Duration([]int{1, 2, 3, 6}[random.IntN(4)]) * time.Second
			p := streamtest.New(interval, dstream.WithStorage(store), dstream.WithWorkers(1))
			numbers, pusher := dstream.NewPush[int](p.Context())
			dstream.Window(numbers, 12*time.Second, 6*time.Second).WriteTo(times)
			require.NoError(t, errors.Join(p.Jump(now), p.Start()))
			for range 1 + random.IntN(4) {
				require.NoError(t, errors.Join(pusher.Push(t.Context(), pushed), p.Advance(1)))
				pushed++
			}
			if run == 2 {
				require.NoError(t, p.Advance(int(18*time.Second/interval)))
			}
			require.NoError(t, p.Close())
			now = time.Duration(p.Now().UnixMilli())*time.Millisecond + interval
		}
		counts := make([]int, pushed)
		for _, n := range times.rows {
			counts[n]++
		}
		for n, count := range counts {
			require.Equal(t, 2, count, "record %d of %v", n, times.rows)
		}
	}
}

func TestMigrationIsAllOrNothingAndADryRunTellsFirst(t *testing.T) {
	store := &memstore.Store{}
	p := runningSum(store, &keptRows[int]{})
	require.NoError(t, p.Advance(2))
	asText := func(options ...dstream.Option) (*streamtest.Pipeline, *streamtest.Recording[string]) {
		next := p.Redeploy(options...)
		pairs := dstream.Map(streamtest.Batches(next, nil, nil, nil, []int{4}, []int{5}), func(n int) dstream.Pair[int, int] { return dstream.KV(0, n) })
		texts, _ := dstream.MapWithState(pairs, func(_, n int, s *dstream.State[string]) (string, bool) {
			old, _ := s.Get()
			s.Update(fmt.Sprint(old, "+", n))
			return s.Get()
		})
		return next, streamtest.Record(texts)
	}
	good := dstream.WithMigration("MapWithState", func(n int) (string, error) { return fmt.Sprint(n), nil })
	bad := dstream.WithMigration("MapWithState", func(int) (string, error) { panic("on purpose") })
	dryRun := func(options ...dstream.Option) ([]string, error) {
		next, _ := asText(options...)
		return next.Context().DryRun(t.Context())
	}
	_, err := dryRun()
	assert.ErrorIs(t, err, dstream.ErrIncompatible)
	_, err = dryRun(bad)
	assert.ErrorContains(t, err, "key 0: panic in the migration: on purpose")
	changes, err := dryRun(good)
	require.NoError(t, err)
	assert.Equal(t, []string{`migrated value.State in 1 entry of the state of "MapWithState"`}, changes)
	require.NoError(t, p.Run(1), "the old program has gone on meanwhile")

	failing, _ := asText(bad)
	require.Error(t, failing.Start())
	next, texts := asText(good)
	require.NoError(t, errors.Join(next.Run(1), next.Run(1)))
	assert.Equal(t, [][]string{{"6+4"}, {"6+4+5"}}, texts.Batches())
}

func TestDryRunSaysWhenTheOldProgramMustStopCleanly(t *testing.T) {
	store := &memstore.Store{}
	require.NoError(t, runningSum(store, &keptRows[int]{}).Run(1))
	p := streamtest.New(2*time.Second, dstream.WithStorage(store), dstream.WithDroppedState("MapWithState"))
	streamtest.Batches[int](p).Print(0)
	changes, err := p.Context().DryRun(t.Context())
	require.NoError(t, err)
	require.Len(t, changes, 3)
	assert.Equal(t, `the state of "MapWithState" is discarded`, changes[1])
	assert.Contains(t, changes[2], "must stop cleanly")
}

func TestMistakesInUpgradeOptionsAreRefused(t *testing.T) {
	for want, option := range map[string]dstream.Option{
		"give two different names":    dstream.WithRenamed("a", "a"),
		`no operator named "typo"`:    dstream.WithRenamed("a", "typo"),
		"are stored alike":            dstream.WithMigration("Queue", func(n int) (int64, error) { return int64(n) * 100, nil }),
		"the function is nil":         dstream.WithMigration[int, string]("Queue", nil),
		`no operator named "missing"`: dstream.WithMigration("missing", func(int) (string, error) { return "", nil }),
	} {
		p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}), option)
		streamtest.Batches[int](p).Print(0)
		assert.ErrorContains(t, p.Start(), want)
	}
}

func TestProtobufMessagesWorkAsRecordsAndState(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}), dstream.WithWorkers(2))
	messages, pusher := dstream.NewPush[*structpb.Value](p.Context())
	pairs := dstream.Map(messages, func(m *structpb.Value) dstream.Pair[int, *structpb.Value] { return dstream.KV(0, m) })
	lists, _ := dstream.MapWithState(pairs, func(_ int, m *structpb.Value, s *dstream.State[*structpb.ListValue]) (*structpb.ListValue, bool) {
		list, exists := s.Get()
		if !exists {
			list = &structpb.ListValue{}
			s.Update(list)
		}
		list.Values = append(list.Values, m)
		return list, true
	})
	sink := &keptRows[string]{}
	dstream.Map(dstream.Window(lists, 2*time.Second, time.Second), func(l *structpb.ListValue) string { return fmt.Sprint(l.AsSlice()) }).WriteTo(sink)
	push := func(texts ...string) {
		require.NoError(t, p.Start())
		for _, text := range texts {
			require.NoError(t, pusher.Push(t.Context(), structpb.NewStringValue(text)))
		}
	}
	push("a", "b")
	require.NoError(t, p.CrashInBatch())
	require.NoError(t, p.Run(0))
	push("c")
	require.NoError(t, p.Run(1))
	assert.Equal(t, []string{"[a]", "[a b]", "[a]", "[a b]", "[a b c]"}, sink.rows)
}
