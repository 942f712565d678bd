package dstream_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

var withPoison, withoutPoison = []int{-1, 2, 3, -4, -5, 6}, []int{2, 3, 6}

func TestMapPartitionsGoesOnWithoutPoison(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithWorkers(1))
	in := streamtest.Batches(p, withPoison, []int{7, 8})
	sums := dstream.MapPartitions(in, func(all iter.Seq[int]) iter.Seq[int] {
		return func(yield func(int) bool) {
			sum := 0
			for n := range all {
				sum += unpoisoned(n)
				if !yield(sum) {
					return
				}
			}
		}
	})
	results, letters := streamtest.Record(sums), streamtest.Record(dstream.DeadLetters(in, sums))
	require.NoError(t, p.Run(2))
	assert.Equal(t, []int{2, 5, 11, 7, 15}, results.Records())
	assert.Equal(t, "[{{-1 panic: poison} } {{-4 panic: poison} } {{-5 panic: poison} }]", fmt.Sprint(letters.Records()))
}

func TestTransformHandsItsPolicyOnToItsOwnOperatorsOnly(t *testing.T) {
	checked := func(r *rdd.RDD[int], _ time.Time) *rdd.RDD[int] { return rdd.Map(r, unpoisoned) }
	p := streamtest.New(time.Second)
	out := streamtest.Record(dstream.Transform(streamtest.Batches(p, withPoison), checked).OnError(dstream.Skip))
	require.NoError(t, p.Run(1))
	assert.Equal(t, withoutPoison, out.Records())
	assert.EqualValues(t, 3, p.Context().Stats().Rejected)

	p = streamtest.New(time.Second)
	strict := dstream.Transform(streamtest.Batches(p, withPoison), checked)
	dstream.Transform(strict, checked).OnError(dstream.Skip).ForeachRDD(func(ctx context.Context, r *rdd.RDD[int], _ time.Time) error {
		_, err := r.Collect(ctx)
		return err
	}).OnError(dstream.Skip)
	assert.ErrorContains(t, p.Run(1), "poison")
}

func TestOutputsThatAreFunctionsSkipPoison(t *testing.T) {
	type numbers = *dstream.DStream[int]
	for name, output := range map[string]func(s numbers, keep func(...int)) *dstream.Output{
		"ForeachRDD": func(s numbers, keep func(...int)) *dstream.Output {
			return s.ForeachRDD(func(ctx context.Context, r *rdd.RDD[int], _ time.Time) error {
				all, err := rdd.Map(r, unpoisoned).Collect(ctx)
				keep(all...)
				return err
			})
		},
		"ForeachPartition": func(s numbers, keep func(...int)) *dstream.Output {
			return s.ForeachPartition(func(_ context.Context, records iter.Seq[int], _ time.Time) error {
				var all []int
				for n := range records {
					all = append(all, unpoisoned(n))
				}
				keep(all...)
				return nil
			})
		},
		"Deliver": func(s numbers, keep func(...int)) *dstream.Output {
			return s.Deliver(func(_ context.Context, _ string, n int) error {
				if n == -1 {
					return dstream.Permanent(errors.New("refused"))
				}
				keep(unpoisoned(n))
				return nil
			})
		},
	} {
		var mu sync.Mutex
		var kept []int
		p := streamtest.New(time.Second, dstream.WithWorkers(2))
		output(streamtest.Batches(p, withPoison), func(all ...int) {
			mu.Lock()
			defer mu.Unlock()
			kept = append(kept, all...)
		}).OnError(dstream.Skip)
		require.NoError(t, p.Run(1), name)
		slices.Sort(kept)
		assert.Equal(t, withoutPoison, kept, name)
		assert.EqualValues(t, 3, p.Context().Stats().Rejected, name)
	}
}

func TestAnErrorStillEndsAForeachPartitionThatSkips(t *testing.T) {
	down := errors.New("down")
	p := streamtest.New(time.Second, dstream.WithWorkers(1))
	streamtest.Batches(p, withPoison).ForeachPartition(func(_ context.Context, records iter.Seq[int], _ time.Time) error {
		for n := range records {
			unpoisoned(n)
		}
		return down
	}).OnError(dstream.Skip)
	assert.ErrorIs(t, p.Run(1), down)
}

func TestTimeoutThatPanicsIsADeadLetter(t *testing.T) {
	p := streamtest.New(time.Second)
	in := streamtest.Batches(p, []measurement{dstream.KV("a", -1), dstream.KV("b", 2)})
	out, _ := dstream.MapWithState(in, func(_ string, n int, state *dstream.State[int]) (int, bool) {
		if state.TimingOut() {
			last, _ := state.Get()
			return unpoisoned(last), true
		}
		state.Update(n)
		return 0, false
	}, dstream.WithStateTimeout(time.Second))
	results, letters := streamtest.Record(out), streamtest.Record(dstream.DeadLetters(in, out))
	require.NoError(t, p.Run(6))
	assert.Equal(t, []int{2}, results.Records())
	assert.Equal(t, `[{{(a,0) panic: poison} timeout of key "a"}]`, fmt.Sprint(letters.Records()))
}
