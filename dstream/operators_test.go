package dstream_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

func TestStreamThatFeedsTwoOutputsIsComputedOnce(t *testing.T) {
	p, calls := streamtest.New(time.Second), new(atomic.Int64)
	numbers := dstream.Map(streamtest.Batches(p, []int{1, 2, 3}), func(n int) int { calls.Add(1); return n })
	count, sum := streamtest.Record(numbers.Count()), streamtest.Record(numbers.Reduce(add))
	require.NoError(t, p.Run(1))
	require.Equal(t, []int{3, 6, 3}, []int{count.Records()[0], sum.Records()[0], int(calls.Load())})
}

func TestStaticSideOfAJoinIsComputedOnce(t *testing.T) {
	p, calls := streamtest.New(time.Second), new(atomic.Int64)
	prices := rdd.Map(rdd.FromSlice([]string{"tea", "gin"}), func(item string) pair { calls.Add(1); return dstream.KV(item, 9) })
	joined := streamtest.Record(dstream.Transform(sales(p), func(r *rdd.RDD[pair], _ time.Time) *rdd.RDD[dstream.Pair[string, dstream.Joined[int, int]]] {
		return rdd.Join(r, prices)
	}))
	require.NoError(t, p.Run(3))
	require.Len(t, joined.Records(), 2)
	require.EqualValues(t, 2, calls.Load())
}

func TestStructsServeAsKeys(t *testing.T) {
	type route struct {
		Path   string
		Status int
	}
	p := streamtest.New(time.Second, dstream.WithWorkers(4))
	counts := streamtest.Record(dstream.CountByValue(streamtest.Batches(p, []route{{"/", 200}, {"/", 500}, {"/", 200}})))
	require.NoError(t, p.Run(1))
	require.ElementsMatch(t, []dstream.Pair[route, int]{dstream.KV(route{"/", 200}, 2), dstream.KV(route{"/", 500}, 1)}, counts.Records())
}

func TestTryMapFollowsItsPolicy(t *testing.T) {
	run := func(policy dstream.ErrorPolicy) ([]int, []dstream.Rejected[string], int64, error) {
		p := streamtest.New(time.Second, dstream.WithWorkers(1))
		numbers, rejected := dstream.TryMap(streamtest.Batches(p, []string{"1", "x", "2", "", "3"}), func(s string) (int, error) {
			return strconv.Atoi(s[:1]) // panics on the empty one
		}, policy)
		good, bad := streamtest.Record(numbers), streamtest.Record(rejected)
		err := p.Run(1)
		return good.Records(), bad.Records(), p.Context().Stats().Rejected, err
	}
	for policy, letters := range map[dstream.ErrorPolicy]int{dstream.Skip: 0, dstream.DeadLetter: 2} {
		good, bad, counted, err := run(policy)
		require.NoError(t, err)
		require.Equal(t, []int{1, 2, 3}, good)
		require.Len(t, bad, letters)
		require.EqualValues(t, 2, counted)
	}
	good, _, _, err := run(dstream.Fail)
	require.ErrorIs(t, err, strconv.ErrSyntax)
	require.Empty(t, good)
}

func TestViewGivesCopiesAsOfTheLastCompletedBatch(t *testing.T) {
	p := streamtest.New(time.Second)
	out, state := dstream.MapWithState(sales(p), func(_ string, n int, state *dstream.State[[]int]) (int, bool) {
		seen, _ := state.Get()
		state.Update(append(seen, n))
		return n, true
	})
	view := state.View()
	var during [][]int
	out.ForeachRDD(func(context.Context, *rdd.RDD[int], time.Time) error {
		seen, _ := view.Get("tea")
		during = append(during, seen)
		return nil
	})
	require.NoError(t, p.Run(2))
	require.Equal(t, [][]int{nil, {1}}, during)
	during[1][0] = 99
	seen, _ := view.Get("tea")
	require.Equal(t, []int{1, 2}, seen)
}

func TestFullJobRefusesTryPushAndHoldsPushUntilItsContextEnds(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithMemory(1000))
	lines, in := dstream.NewPush[string](p.Context())
	got, large := streamtest.Record(lines), strings.Repeat("x", 600)
	require.NoError(t, errors.Join(p.Start(), in.TryPush(t.Context(), large)))
	require.ErrorIs(t, in.TryPush(t.Context(), large), dstream.ErrFull)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	require.ErrorIs(t, in.Push(ctx, large), context.Canceled)
	require.NoError(t, errors.Join(p.Advance(1), in.TryPush(t.Context(), large), p.Run(1)))
	require.Len(t, got.Records(), 2)
}

func TestOnlyARawWindowKeepsItsInput(t *testing.T) {
	run := func(window func(*dstream.DStream[int]) *dstream.DStream[int]) error {
		p := streamtest.New(time.Second, dstream.WithRetention(1000))
		streamtest.Record(window(streamtest.Batches(p, make([]int, 1000))).Named("the window"))
		return p.Run(2)
	}
	require.NoError(t, run(func(s *dstream.DStream[int]) *dstream.DStream[int] {
		return dstream.ReduceByWindow(s, add, time.Minute, time.Second)
	}))
	require.ErrorContains(t, run(func(s *dstream.DStream[int]) *dstream.DStream[int] {
		return dstream.Window(s, time.Minute, time.Second)
	}), "the window")
}

func TestGraphThatSparkRefusesIsRefusedWithValuesRemedyAndLine(t *testing.T) {
	p := streamtest.New(time.Second)
	numbers := streamtest.Batches[int](p)
	streamtest.Record(dstream.Window(numbers, 2500*time.Millisecond, time.Second))
	streamtest.Record(numbers.Union(dstream.Window(numbers, 4*time.Second, 4*time.Second)))
	err := p.Start()
	require.Regexp(t, `operators_test.go:\d+: window 2.5s .* use 2s or 3s`, err.Error())
	require.Regexp(t, `Union at \S+operators_test.go:\d+: .*1s.*4s`, err.Error())
}

type unsound struct{ dstream.Sink[int] }

func (unsound) Validate() error { return errors.ErrUnsupported }

func TestStartReportsWhatAValidatorFinds(t *testing.T) {
	p := streamtest.New(time.Second)
	streamtest.Batches[int](p).WriteTo(unsound{})
	require.ErrorIs(t, p.Start(), errors.ErrUnsupported)
}
