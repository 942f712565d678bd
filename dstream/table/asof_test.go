package table_test

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/internal/testing/seeded"
)

// stamped is a record of a key, or with a Rate a version of its row. A Rate of 0 deletes the row.
type stamped struct{ Key, At, Rate int }

func (s stamped) key() int        { return s.Key }
func (s stamped) when() time.Time { return time.Unix(int64(s.At), 0) }

func (s stamped) change() dstream.Change[int, int] {
	if s.Rate == 0 {
		return dstream.Change[int, int]{Key: s.Key, Op: dstream.Delete}
	}
	return dstream.Change[int, int]{Key: s.Key, Value: s.Rate}
}

type priced = dstream.Joined[stamped, dstream.Optional[int]]

func timed(s *dstream.DStream[stamped], name string, options ...eventtime.WatermarkOption) *eventtime.Stream[stamped] {
	accepted, _ := eventtime.Assign(s.Named(name+" source"), stamped.when, options...)
	return accepted.Named(name)
}

func history(s *dstream.DStream[stamped], options ...eventtime.WatermarkOption) *eventtime.Stream[dstream.Change[int, int]] {
	return eventtime.Map(timed(s, "rates", append(options, eventtime.WithLateRecords())...), stamped.change)
}

func TestJoinAsOfEqualsRecomputationWhereverBatchesAreCut(t *testing.T) {
	const batches, lateness = 5, 3
	draw := func(r *rapid.T, label string, mostRate int) (cut [][]stamped) {
		clock := 0
		for range batches {
			cut = append(cut, rapid.SliceOfN(rapid.Custom(func(r *rapid.T) stamped {
				clock += rapid.IntRange(0, 2).Draw(r, "step")
				return stamped{rapid.IntRange(0, 2).Draw(r, "key"), clock - rapid.IntRange(0, lateness).Draw(r, "delay"), rapid.IntRange(0, mostRate).Draw(r, "rate")}
			}), 0, 8).Draw(r, label))
		}
		return cut
	}
	seeded.CheckFew(t, 25, func(r *rapid.T) {
		orders, rates := draw(r, "orders", 0), draw(r, "rates", 4)
		base := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
		got := map[time.Duration][]priced{}
		var inner []dstream.Joined[stamped, int]
		crash := rapid.IntRange(0, batches-1).Draw(r, "crash")
		for run := range 2 {
			p := base.Redeploy(drawMachine(r)...)
			s := timed(streamtest.Batches(p, orders...), "orders", eventtime.WithLateness(lateness*time.Second))
			changes := history(streamtest.Batches(p, append(rates, []stamped{{Key: 9, At: 1000}})...), eventtime.WithLateness(lateness*time.Second))
			left := streamtest.Record(eventtime.LeftJoinAsOf(s, changes, stamped.key).Records())
			matched := streamtest.Record(eventtime.JoinAsOf(s, changes, stamped.key).Records())
			if run == 0 {
				require.NoError(r, p.Advance(crash))
				require.NoError(r, p.CrashInBatch())
				inner = slices.Concat(matched.Batches()[:crash]...)
			} else {
				require.NoError(r, p.Run(batches-crash))
				inner = append(inner, matched.Records()...)
			}
			maps.Copy(got, left.ByTime())
		}

		var want []priced
		var wantInner []dstream.Joined[stamped, int]
		for _, order := range slices.Concat(orders...) {
			latest := stamped{At: math.MinInt}
			for _, rate := range slices.Concat(rates...) {
				if rate.Key == order.Key && rate.At <= order.At && rate.At >= latest.At {
					latest = rate
				}
			}
			want = append(want, priced{Left: order, Right: dstream.Optional[int]{Value: latest.Rate, Valid: latest.Rate != 0}})
			if latest.Rate != 0 {
				wantInner = append(wantInner, dstream.Joined[stamped, int]{Left: order, Right: latest.Rate})
			}
		}
		require.ElementsMatch(r, want, slices.Concat(slices.Collect(maps.Values(got))...))
		require.ElementsMatch(r, wantInner, inner)
	})
}

func ratesOf(s *eventtime.Stream[priced]) *streamtest.Recording[int] {
	return streamtest.Record(eventtime.Map(s, func(p priced) int { return p.Right.Value }).Records())
}

func TestAQuietTableLetsTheStreamGoAndItsLateChangeStillCounts(t *testing.T) {
	p := streamtest.New(time.Second)
	orders := timed(streamtest.Batches(p, []stamped{{At: 100}}, nil, nil, []stamped{{At: 101}}, nil, []stamped{{At: 102}}), "orders")
	rates := history(streamtest.Batches(p, []stamped{{At: 0, Rate: 1}}, nil, nil, nil, []stamped{{At: 85, Rate: 2}}), eventtime.WithIdleTimeout(2*time.Second))
	got := ratesOf(eventtime.LeftJoinAsOf(orders, rates, stamped.key))
	require.NoError(t, p.Run(7))
	assert.Equal(t, [][]int{nil, nil, {1}, {1}, nil, nil, {2}}, got.Batches())
}

func TestOldVersionsGoAsTheWatermarkPasses(t *testing.T) {
	var versions []stamped
	for at := range 100 {
		versions = append(versions, stamped{At: at, Rate: 1 + at})
	}
	p := streamtest.New(time.Second)
	orders := timed(streamtest.Batches(p, []stamped{{At: 90}}, nil, []stamped{{At: 90}}), "orders")
	got := ratesOf(eventtime.LeftJoinAsOf(orders, history(streamtest.Batches(p, versions)), stamped.key).Named("join"))
	listener := p.Context().Listen(nil)
	require.NoError(t, p.Advance(3))
	operators := listener.Status().Operators
	require.NoError(t, p.Crash())
	assert.Equal(t, []int{91, 91}, got.Records())
	assert.EqualValues(t, 10, operators[slices.IndexFunc(operators, func(op dstream.OperatorStatus) bool { return op.Name == "join" })].StateSize)
}

func TestAHistoryThatWouldDropLateChangesIsRefused(t *testing.T) {
	p := streamtest.New(time.Second)
	s := timed(streamtest.Batches[stamped](p), "rates")
	ratesOf(eventtime.LeftJoinAsOf(s, eventtime.Map(s, stamped.change), stamped.key))
	assert.ErrorContains(t, p.Start(), "give it WithLateRecords")
}

func TestWindowsAfterACallCloseAfterAReplayWithOtherWorkers(t *testing.T) {
	var calls atomic.Int64
	var got *streamtest.Recording[eventtime.Result[int, int]]
	var letters *streamtest.Recording[dstream.Rejected[stamped]]
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
	deploy := func(workers int) {
		p = p.Redeploy(dstream.WithWorkers(workers))
		s := timed(streamtest.Batches(p, []stamped{{At: 1}, {Key: 1, At: 2}}, []stamped{{At: 3}, {At: 12}}), "orders")
		answers, failed := eventtime.Call(s, func(_ context.Context, s stamped) (int, error) {
			calls.Add(1)
			if s.Key == 1 {
				return 0, dstream.Permanent(errors.New("404"))
			}
			return 7, nil
		}, dstream.DeadLetter)
		got, letters = streamtest.Record(eventtime.Count(answers, itself, eventtime.Tumbling(10*time.Second)).Records()), streamtest.Record(failed)
	}
	deploy(2)
	require.NoError(t, p.CrashInBatch())
	deploy(3)
	require.NoError(t, p.Run(1))
	require.Len(t, got.Records(), 1)
	assert.Equal(t, 2, got.Records()[0].Value)
	assert.Equal(t, []dstream.Rejected[stamped]{{Record: stamped{Key: 1, At: 2}, Reason: "404"}}, letters.Records())
	assert.EqualValues(t, 4, calls.Load())
}
