package dstream_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strconv"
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

// numberedFile returns a file in which line n has the number n, but for the given lines.
func numberedFile(t *testing.T, ending string, others map[int]string) string {
	var text strings.Builder
	for n := 1; n <= 3000; n++ {
		line, other := others[n]
		if !other {
			line = strconv.Itoa(n)
		}
		text.WriteString(line + ending)
	}
	path := filepath.Join(t.TempDir(), "numbers.txt")
	require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

// runOnFile runs a job over a file, in several batches and partitions.
func runOnFile(t *testing.T, path string, build func(lines *dstream.DStream[string])) (dstream.Stats, error) {
	c := dstream.NewContext(time.Millisecond, dstream.WithWorkers(3), dstream.WithMemory(8<<10), dstream.WithLogger(slog.New(slog.DiscardHandler)))
	build(dstream.ReadFile(c, path, dstream.WithMaxLine(50)))
	err := c.Run(t.Context())
	return c.Stats(), err
}

func mustAtoi(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic("no number")
	}
	return n
}

func refuse2500(n int) int {
	if n == 2500 {
		panic("poison")
	}
	return n
}

// pickyRows is a sink that refuses multiples of 1250.
type pickyRows struct{ keptRows[int] }

func (s *pickyRows) Write(ctx context.Context, c dstream.Commit, rows []int) error {
	if refused, _ := s.CheckRows(ctx, c, rows); len(refused) > 0 {
		return dstream.Permanent(errors.New("some row is bad"))
	}
	return s.keptRows.Write(ctx, c, rows)
}

func (s *pickyRows) CheckRows(_ context.Context, _ dstream.Commit, rows []int) (map[int]error, error) {
	refused := map[int]error{}
	for i, n := range rows {
		if n%1250 == 0 {
			refused[i] = errors.New("too round")
		}
	}
	return refused, nil
}

func TestErrorNamesTheLineOrKeyOfAPoisonRecord(t *testing.T) {
	type numbers = *dstream.DStream[int]
	seconds := func(n int) time.Time { return time.Unix(int64(n), 0) }
	pairs := func(s numbers) *dstream.DStream[dstream.Pair[string, int]] {
		return dstream.Map(s, func(n int) dstream.Pair[string, int] { return dstream.KV(fmt.Sprint("k", n/7), n) })
	}
	const line, key = "line 2500 of PATH", `key "k357"`
	for name, c := range map[string]struct {
		want  string
		build func(numbers) numbers
	}{
		"behind operators that drop and add records": {line, func(s numbers) numbers {
			even := s.Filter(func(n int) bool { return n%2 == 0 })
			return dstream.Map(dstream.FlatMap(even, func(n int) []int { return []int{-1, n, -1}[:n%3+1] }), refuse2500)
		}},
		"behind a stream with two readers": {line, func(s numbers) numbers {
			s.WriteTo(&keptRows[int]{})
			return dstream.Map(s, refuse2500)
		}},
		"in and behind TryMap": {line, func(s numbers) numbers {
			even, _ := dstream.TryMap(s, func(n int) (int, error) { return n, []error{nil, os.ErrInvalid}[n%2] }, dstream.Skip)
			checked, _ := dstream.TryMap(even, func(n int) (int, error) { return refuse2500(n), nil }, dstream.Fail)
			return checked
		}},
		"behind records that Assign sets aside": {line, func(s numbers) numbers {
			timed, _ := eventtime.Assign(s, func(n int) time.Time { return []time.Time{seconds(n), {}}[n%2] })
			return eventtime.Map(timed, refuse2500).Records()
		}},
		"in an aggregate": {line, func(s numbers) numbers {
			timed, _ := eventtime.Assign(s, seconds)
			return eventtime.Map(eventtime.Count(timed, refuse2500, eventtime.Tumbling(time.Minute)),
				func(r eventtime.Result[int, int]) int { return r.Value }).Records()
		}},
		"in MapWithState": {key, func(s numbers) numbers {
			out, _ := dstream.MapWithState(pairs(s), func(_ string, n int, _ *dstream.State[int]) (int, bool) { return refuse2500(n), true })
			return out
		}},
		"in ReduceByKey": {key, func(s numbers) numbers {
			return dstream.ReduceByKey(pairs(s), func(a, b int) int { return max(refuse2500(a), refuse2500(b)) }).Count()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			path := numberedFile(t, "\r\n", map[int]string{7: strings.Repeat("x", 99), 2497: strings.Repeat("x", 99)})
			_, err := runOnFile(t, path, func(lines *dstream.DStream[string]) { c.build(dstream.Map(lines, mustAtoi)).WriteTo(&keptRows[int]{}) })
			failure, ok := errors.AsType[*dstream.PanicError](err)
			require.True(t, ok, err)
			assert.Equal(t, "poison", failure.Value)
			assert.ErrorContains(t, err, "poison; at "+strings.ReplaceAll(c.want, "PATH", path))
			assert.Contains(t, string(failure.Stack), "refuse2500")
		})
	}
}

func TestDeadLettersHaveTheirPositions(t *testing.T) {
	path := numberedFile(t, "\n", map[int]string{1: "a", 2: "b", 1700: "c", 3000: "d"})
	good, bad, refused := &pickyRows{}, &keptRows[dstream.Letter[string]]{}, &keptRows[dstream.Letter[int]]{}
	stats, err := runOnFile(t, path, func(lines *dstream.DStream[string]) {
		numbers := dstream.Map(lines, mustAtoi)
		dstream.DeadLetters(lines, numbers).WriteTo(bad)
		dstream.TryWriteTo(numbers, good, refused)
	})
	require.NoError(t, err)
	letter := func(record string, line int) dstream.Letter[string] {
		return dstream.Letter[string]{Rejected: dstream.Rejected[string]{Record: record, Reason: "panic: no number"}, Position: fmt.Sprintf("line %d of %s", line, path)}
	}
	assert.Equal(t, []dstream.Letter[string]{letter("a", 1), letter("b", 2), letter("c", 1700), letter("d", 3000)}, bad.rows)
	assert.Equal(t, []dstream.Letter[int]{
		{Rejected: dstream.Rejected[int]{Record: 1250, Reason: "too round"}, Position: "line 1250 of " + path},
		{Rejected: dstream.Rejected[int]{Record: 2500, Reason: "too round"}, Position: "line 2500 of " + path},
	}, refused.rows)
	assert.Len(t, good.rows, 2994)
	assert.IsIncreasing(t, good.rows)
	assert.EqualValues(t, 6, stats.Rejected)
}

func TestSinkNamesOrSkipsTheRowThatItRefuses(t *testing.T) {
	path := numberedFile(t, "\n", map[int]string{40: "NaN"})
	run := func(policy dstream.ErrorPolicy) (dstream.Stats, error) {
		return runOnFile(t, path, func(lines *dstream.DStream[string]) {
			floats, _ := dstream.TryMap(lines, func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }, dstream.Fail)
			floats.WriteTo(dstream.JSONSink[float64](t.TempDir())).OnError(policy)
		})
	}
	_, err := run(dstream.Fail)
	assert.ErrorContains(t, err, fmt.Sprintf(`The first is line 40 of %s, the record "%v"`, path, math.NaN()))
	stats, err := run(dstream.Skip)
	require.NoError(t, err)
	assert.EqualValues(t, 1, stats.Rejected)
}

func TestSinksLettersComeOnceThroughCrashes(t *testing.T) {
	good, letters := &pickyRows{}, &keptRows[dstream.Letter[int]]{}
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
	dstream.TryWriteTo(streamtest.Batches(p, []int{1, 1250, 2}, []int{3}, []int{2500}, []int{4}), good, letters)
	require.NoError(t, p.CrashInBatch())
	require.NoError(t, p.Run(1))
	require.NoError(t, p.CrashInBatch())
	require.NoError(t, p.Run(1))
	assert.Equal(t, []int{1, 2, 3, 4}, good.rows)
	assert.Equal(t, "[{{1250 too round} } {{2500 too round} }]", fmt.Sprint(letters.rows))
}

func TestStatefulOperatorsGoOnAfterAPoisonRecord(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}), dstream.WithWorkers(2))
	numbers := streamtest.Batches(p, []int{1, 2}, []int{2500}, []int{3, 2500, 4}, []int{9000})
	pairs := dstream.Map(numbers, func(n int) dstream.Pair[string, int] { return dstream.KV("k", n) })
	calls, _ := dstream.MapWithState(pairs, func(_ string, n int, s *dstream.State[map[string]int]) (int, bool) {
		seen, ok := s.Get()
		if !ok {
			seen = map[string]int{}
			s.Update(seen)
		}
		seen["calls"]++ // in place, so it stays, also through a restart
		refuse2500(n)
		return seen["calls"], true
	})
	timed, _ := eventtime.Assign(numbers, func(n int) time.Time { return time.Unix(int64(n%2500), 0) }, eventtime.WithLateness(time.Minute))
	processed := eventtime.Process(timed, func(int) string { return "k" }, func(k *eventtime.Keyed[string, int, int], n int) { k.Emit(refuse2500(n)) }, nil)
	counts := eventtime.Count(timed, func(n int) int { return refuse2500(n) * 0 }, eventtime.Tumbling(time.Minute)).OnError(dstream.Skip)

	var gotCalls, gotProcessed keptRows[int]
	var gotCounts keptRows[eventtime.Result[int, int]]
	var stateLetters keptRows[dstream.Letter[dstream.Pair[string, int]]]
	var processLetters keptRows[dstream.Letter[int]]
	calls.WriteTo(&gotCalls).Named("a")
	processed.Records().WriteTo(&gotProcessed).Named("b")
	counts.Records().WriteTo(&gotCounts).Named("c")
	dstream.DeadLetters(pairs, calls).WriteTo(&stateLetters).Named("d")
	eventtime.DeadLetters(timed, processed).WriteTo(&processLetters).Named("e")
	require.NoError(t, p.Run(2))
	require.NoError(t, p.Run(3))

	assert.Equal(t, []int{1, 2, 4, 6, 7}, gotCalls.rows)
	assert.Equal(t, []int{1, 2, 3, 4, 9000}, gotProcessed.rows)
	require.Len(t, gotCounts.rows, 1)
	assert.Equal(t, 4, gotCounts.rows[0].Value)
	assert.Equal(t, `[{{(k,2500) panic: poison} key "k"} {{(k,2500) panic: poison} key "k"}]`, fmt.Sprint(stateLetters.rows))
	assert.Equal(t, `[{{2500 panic: poison} key "k"} {{2500 panic: poison} key "k"}]`, fmt.Sprint(processLetters.rows))
	assert.EqualValues(t, 6, p.Context().Stats().Rejected)
}

func TestPoliciesThatCannotHoldAreRefused(t *testing.T) {
	type numbers = *dstream.DStream[int]
	for want, build := range map[string]func(numbers){
		"a source takes no policy":             func(s numbers) { s.OnError(dstream.Skip).Print(0) },
		"it has no dead letters":               func(s numbers) { s.Print(0).OnError(dstream.DeadLetter) },
		"reach no output":                      func(s numbers) { dstream.Map(s, refuse2500).OnError(dstream.DeadLetter).Print(0) },
		"which it does not read":               func(s numbers) { dstream.DeadLetters(s, dstream.Map(s.Count(), refuse2500)).Print(0) },
		"a sink that is a RowChecker":          func(s numbers) { s.WriteTo(&keptRows[int]{}).OnError(dstream.Skip) },
		"give it one with TryWriteTo":          func(s numbers) { s.WriteTo(&pickyRows{}).OnError(dstream.DeadLetter) },
		"would never have a dead letter":       func(s numbers) { dstream.TryWriteTo(s, &keptRows[int]{}, &keptRows[dstream.Letter[int]]{}) },
		"is none of Fail, Skip and DeadLetter": func(s numbers) { dstream.Map(s, refuse2500).OnError(7).Print(0) },
	} {
		p := streamtest.New(time.Second)
		build(streamtest.Batches(p, []int{1}))
		assert.ErrorContains(t, p.Run(1), want)
	}
}
