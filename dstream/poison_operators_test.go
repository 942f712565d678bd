package dstream_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/memstore"
)

// measurement is a key and a number, which is poison if it is negative. Its size is its event time in seconds.
type measurement = dstream.Pair[string, int]

func unpoisoned(n int) int {
	if n < 0 {
		panic("poison")
	}
	return n
}

func addUnpoisoned(a, b int) int { return unpoisoned(a) + unpoisoned(b) }

// poisonedBatches has poison as a key's first, middle, last and only value, twice in a row, and alone in a batch.
var poisonedBatches = [][]measurement{
	{{Key: "a", Value: -1}, {Key: "a", Value: 2}, {Key: "b", Value: 3}, {Key: "c", Value: -3}, {Key: "a", Value: 4}},
	{{Key: "b", Value: 5}, {Key: "b", Value: -6}, {Key: "b", Value: -7}, {Key: "b", Value: 8}, {Key: "a", Value: 9}, {Key: "a", Value: -9}},
	{{Key: "a", Value: -9}},
	{{Key: "a", Value: 11}, {Key: "b", Value: 12}},
	{{Key: "z", Value: 100}},
	nil,
}

func measuredAt(m measurement) time.Time { return time.Unix(int64(max(m.Value, -m.Value)), 0) }
func measuredKey(m measurement) string   { return m.Key }

func printed[T any](s *dstream.DStream[T]) *dstream.DStream[string] {
	return dstream.Map(s, func(record T) string { return fmt.Sprint(record) })
}

// withLetters returns an operator's results and dead letters as text.
func withLetters[T, U any](in *dstream.DStream[T], out *dstream.DStream[U]) (results, letters *dstream.DStream[string]) {
	return printed(out), printed(dstream.DeadLetters(in, out))
}

func withTimedLetters[U any](in *eventtime.Stream[measurement], out *eventtime.Stream[U]) (results, letters *dstream.DStream[string]) {
	return printed(out.Records()), printed(eventtime.DeadLetters(in, out))
}

func TestOperatorsGoOnAsIfPoisonHadNeverCome(t *testing.T) {
	type (
		stream = *dstream.DStream[measurement]
		texts  = *dstream.DStream[string]
	)
	addPairs := func(a, b measurement) measurement { return dstream.KV("", addUnpoisoned(a.Value, b.Value)) }
	timed := func(s stream) *eventtime.Stream[measurement] {
		events, _ := eventtime.Assign(s, measuredAt, eventtime.WithLateness(5*time.Second))
		return events
	}
	for name, build := range map[string]func(stream) (results, letters texts){
		"Reduce":      func(s stream) (_, _ texts) { return withLetters(s, s.Reduce(addPairs)) },
		"ReduceByKey": func(s stream) (_, _ texts) { return withLetters(s, dstream.ReduceByKey(s, addUnpoisoned)) },
		"CombineByKey": func(s stream) (_, _ texts) {
			return withLetters(s, dstream.CombineByKey(s, func(n int) int { return n }, addUnpoisoned, addUnpoisoned))
		},
		"ReduceByKeyAndWindow": func(s stream) (_, _ texts) {
			return withLetters(s, dstream.ReduceByKeyAndWindow(s, addUnpoisoned, 3*time.Second, 2*time.Second))
		},
		"ReduceByKeyAndWindowInverse": func(s stream) (_, _ texts) {
			return withLetters(s, dstream.ReduceByKeyAndWindowInverse(s, addUnpoisoned, func(a, b int) int { return a - b }, nil, 2*time.Second, time.Second))
		},
		"ReduceByWindow": func(s stream) (_, _ texts) {
			return withLetters(s, dstream.ReduceByWindow(s, addPairs, 4*time.Second, 2*time.Second))
		},
		"UpdateStateByKey": func(s stream) (_, _ texts) {
			out, _ := dstream.UpdateStateByKey(s, func(values []int, seen map[int]int, exists bool) (map[int]int, bool) {
				if !exists {
					seen = map[int]int{}
				}
				seen[0]++ // the state and the values change in place before a panic
				slices.Reverse(values)
				for i, n := range values {
					seen[unpoisoned(n)] = i
				}
				return seen, true
			})
			return withLetters(s, out)
		},
		"eventtime.Reduce": func(s stream) (_, _ texts) {
			in := timed(s)
			return withTimedLetters(in, eventtime.Reduce(in, measuredKey, eventtime.Tumbling(5*time.Second), addPairs))
		},
		"a count window": func(s stream) (_, _ texts) {
			in := timed(s)
			return withTimedLetters(in, eventtime.Reduce(in, measuredKey, eventtime.SlidingCount(2, 1), addPairs))
		},
		"Process in time order": func(s stream) (_, _ texts) {
			in := timed(s)
			return withTimedLetters(in, eventtime.Process(in, measuredKey, func(k *eventtime.Keyed[string, int, measurement], m measurement) {
				sum, _ := k.Get()
				k.Update(addUnpoisoned(sum, m.Value))
				k.Emit(dstream.KV(m.Key, sum+m.Value))
			}, nil, eventtime.WithTimeOrder()))
		},
	} {
		run := func(t *testing.T, batches [][]measurement, workers int, crashes bool) (results, letters []string, rejected int64) {
			p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}), dstream.WithWorkers(workers))
			var good, bad keptRows[string]
			out, refused := build(streamtest.Batches(p, batches...))
			out.WriteTo(&good).Named("good")
			refused.WriteTo(&bad).Named("bad")
			if crashes {
				for range 3 {
					require.NoError(t, errors.Join(p.CrashInBatch(), p.Run(1)))
				}
			} else {
				require.NoError(t, p.Run(6))
			}
			return slices.Sorted(slices.Values(good.rows)), slices.Sorted(slices.Values(bad.rows)), p.Context().Stats().Rejected
		}
		t.Run(name, func(t *testing.T) {
			var clean [][]measurement
			var poison []string
			for _, batch := range poisonedBatches {
				clean = append(clean, slices.DeleteFunc(slices.Clone(batch), func(m measurement) bool {
					if m.Value < 0 {
						poison = append(poison, fmt.Sprintf("{{%v panic: poison}", m))
					}
					return m.Value < 0
				}))
			}
			want, letters, _ := run(t, clean, 1, false)
			require.NotEmpty(t, want)
			require.Empty(t, letters)
			for workers, crashes := range map[int]bool{1: false, 3: true} {
				got, letters, rejected := run(t, poisonedBatches, workers, crashes)
				assert.Equal(t, want, got)
				for i, letter := range letters {
					letters[i], _, _ = strings.Cut(letter, " key ")
				}
				assert.ElementsMatch(t, poison, letters)
				if !crashes {
					assert.EqualValues(t, len(poison), rejected)
				}
			}
		})
	}
}

func TestARehearsalLeavesTheRecordsAlone(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithWorkers(1))
	pairs := streamtest.Batches(p, []dstream.Pair[int, []int]{{Value: []int{1}}, {Value: []int{-1}}, {Value: []int{2}}})
	add := func(a, b []int) []int {
		a[0] = addUnpoisoned(a[0], b[0])
		return a
	}
	reduced := streamtest.Record(dstream.ReduceByKey(pairs, add).OnError(dstream.Skip))
	combined := streamtest.Record(dstream.CombineByKey(pairs, slices.Clone[[]int], add, add).OnError(dstream.Skip))
	whole := streamtest.Record(dstream.Map(pairs, func(p dstream.Pair[int, []int]) []int { return p.Value }).Reduce(add).OnError(dstream.Skip))
	require.NoError(t, p.Run(1))
	assert.Equal(t, "[(0,[3])] [(0,[3])] [[3]]", fmt.Sprint(reduced.Records(), combined.Records(), whole.Records()))
}

func TestAStateAtFaultBlamesNoRecord(t *testing.T) {
	p := streamtest.New(time.Second)
	pairs := streamtest.Batches(p, []measurement{{Key: "a", Value: -1}}, []measurement{{Key: "a", Value: 1}})
	sums, _ := dstream.UpdateStateByKey(pairs, func(values []int, sum int, _ bool) (int, bool) {
		return unpoisoned(sum) + slices.Max(append(values, -1)), true
	})
	streamtest.Record(sums.OnError(dstream.Skip))
	assert.ErrorContains(t, p.Run(2), `poison; at key "a"`)
}

func TestATimerThatPanicsIsSetAside(t *testing.T) {
	type keyed = *eventtime.Keyed[string, int, string]
	run := func(later func(string) string, options ...eventtime.ProcessOption) (results []string, letters []dstream.Letter[measurement], err error) {
		p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
		in, _ := eventtime.Assign(streamtest.Batches(p, []measurement{{Key: "a", Value: 1}}, []measurement{{Key: "z", Value: 9}}), measuredAt)
		out := eventtime.Process(in, measuredKey, func(k keyed, m measurement) {
			k.SetEventTimer("bad", measuredAt(m).Add(time.Second))
			k.SetEventTimer("good", measuredAt(m).Add(2*time.Second))
		}, func(k keyed, timer eventtime.Timer) {
			for range 5000 { // so many that some go on to the next operator during the call
				k.Emit(timer.Name)
			}
			if timer.Name == "bad" {
				panic("poison")
			}
		}, options...)
		var good keptRows[string]
		var bad keptRows[dstream.Letter[measurement]]
		if later == nil {
			out.Records().WriteTo(&good).Named("good")
			eventtime.DeadLetters(in, out).WriteTo(&bad).Named("bad")
		} else {
			eventtime.Map(out.OnError(dstream.Skip), later).Records().WriteTo(&good)
		}
		err = errors.Join(p.Advance(1), p.CrashInBatch(), p.Run(2))
		return slices.Compact(good.rows), bad.rows, err
	}
	for _, options := range [][]eventtime.ProcessOption{nil, {eventtime.WithTimeOrder()}} {
		results, letters, err := run(nil, options...)
		require.NoError(t, err)
		assert.Equal(t, []string{"bad", "good"}, results)
		assert.Equal(t, `[{{(,0) panic: poison} timer "bad" of key "a"}]`, fmt.Sprint(letters))
	}
	_, _, err := run(func(string) string { panic("a later operator") })
	assert.ErrorContains(t, err, "a later operator", "the policy is not that operator's")
}

func TestJoinsSkipARecordThatHasNoKey(t *testing.T) {
	p := streamtest.New(time.Second)
	in, _ := eventtime.Assign(streamtest.Batches(p, []measurement{{Value: -1}, {Value: 2}}), measuredAt)
	key := func(m measurement) int { return unpoisoned(m.Value) }
	joined := streamtest.Record(eventtime.Join(in, in, key, key, 0, time.Second).OnError(dstream.Skip).Records())
	require.NoError(t, p.Run(1))
	assert.Len(t, joined.Records(), 1)
	assert.EqualValues(t, 2, p.Context().Stats().Rejected, "once on each side")
}

func TestOperatorsWithoutAFunctionTakeAPolicy(t *testing.T) {
	p := streamtest.New(time.Second)
	pairs := streamtest.Batches(p, []measurement{{Key: "a", Value: 1}})
	groups := dstream.GroupByKey(pairs)
	letters := streamtest.Record(dstream.DeadLetters(pairs, groups))
	joined := dstream.Join(pairs, groups).OnError(dstream.Skip)
	counts := streamtest.Record(dstream.CountByWindow(joined.Count().OnError(dstream.Skip), time.Second, time.Second).OnError(dstream.Skip))
	require.NoError(t, p.Run(1))
	assert.Equal(t, []int{1}, counts.Records())
	assert.Empty(t, letters.Records())
}
