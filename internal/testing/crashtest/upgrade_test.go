package crashtest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

// keep puts out each word's state after change has been applied to it.
func keep[K comparable, S any](keys *dstream.DStream[K], change func(*S)) *dstream.DStream[string] {
	pairs := dstream.Map(keys, func(key K) dstream.Pair[K, int] { return dstream.KV(key, 1) })
	out, _ := dstream.MapWithState(pairs, func(key K, _ int, s *dstream.State[S]) (dstream.Pair[K, S], bool) {
		state, _ := s.Get()
		change(&state)
		s.Update(state)
		return dstream.KV(key, state), true
	})
	return text(out.Named("visits"))
}

type visits struct{ Count int32 }

func countVisits(words *dstream.DStream[string]) *dstream.DStream[string] {
	return keep(words, func(v *visits) { v.Count++ })
}

func lastMinute(words *dstream.DStream[string]) *dstream.DStream[string] {
	return text(dstream.CountByWindow(words, time.Minute, time.Second).Named("recent"))
}

type program func(words *dstream.DStream[string]) *dstream.DStream[string]

func (m *machine) release(p program, out *table, options ...dstream.Option) *dstream.Pusher[string] {
	words, in := dstream.NewPush[string](m.deploy(options...))
	p(words).WriteTo(out)
	return in
}

// outgoing runs the old program so that it leaves a checkpoint and a batch to replay.
func outgoing(t *testing.T, old program) (*machine, *table) {
	m, out := newMachine(t), newTable()
	in := m.release(old, out, dstream.WithWorkers(2))
	batch(m, in, "mill", "race")
	require.NoError(t, in.Push(ctx, "mill"))
	require.NoError(t, m.CrashInBatch())
	return m, out
}

func TestACompatibleChangeKeepsState(t *testing.T) {
	type wider struct {
		Last  string
		Count int64
	}
	for name, c := range map[string]struct {
		next    program
		workers int
		want    []string
	}{
		"fewer workers": {countVisits, 1, []string{"(mill,{3})", "(race,{2})"}},
		"more workers":  {countVisits, 7, []string{"(mill,{3})", "(race,{2})"}},
		"stateless operators": {func(words *dstream.DStream[string]) *dstream.DStream[string] {
			return dstream.Map(countVisits(dstream.Map(words, strings.ToLower).Filter(func(w string) bool { return w != "" })), strings.ToUpper)
		}, 2, []string{"(MILL,{3})", "(RACE,{2})"}},
		"another output": {func(words *dstream.DStream[string]) *dstream.DStream[string] {
			words.WriteTo(newTable()).Named("archive")
			return countVisits(words)
		}, 2, []string{"(mill,{3})", "(race,{2})"}},
		"another stateful operator, put first": {func(words *dstream.DStream[string]) *dstream.DStream[string] {
			return text(totals(words)).Union(countVisits(words))
		}, 2, []string{"(mill,2)", "(mill,{3})", "(race,1)", "(race,{2})"}},
		"an added field and a wider integer": {func(words *dstream.DStream[string]) *dstream.DStream[string] {
			return keep(words, func(v *wider) { v.Count, v.Last = v.Count+1, v.Last+"x" })
		}, 2, []string{"(mill,{xx 3})", "(race,{x 2})"}},
	} {
		t.Run(name, func(t *testing.T) {
			m, out := outgoing(t, countVisits)
			batch(m, m.release(c.next, out, dstream.WithWorkers(c.workers)), "mill", "race")
			require.Equal(t, rows{1: {"(mill,{1})", "(race,{1})"}, 2: {"(mill,{2})"}, 3: c.want}, out.rows)
		})
	}
}

func TestAnIncompatibleChangeIsRefusedAndLeavesTheFilesAlone(t *testing.T) {
	type renamed struct{ Total int32 }
	type narrower struct{ Count int16 }
	type words = *dstream.DStream[string]
	for name, c := range map[string]struct {
		old, next      program
		operator, says string
	}{
		"state without an operator": {countVisits, func(w words) words { return w }, "visits", "is gone from the program"},
		"another type":              {countVisits, func(w words) words { return keep(w, func(*string) {}) }, "visits", "is now"},
		"a renamed field":           {countVisits, func(w words) words { return keep(w, func(*renamed) {}) }, "visits", "Count"},
		"a narrower integer":        {countVisits, func(w words) words { return keep(w, func(*narrower) {}) }, "visits", "int16"},
		"another key": {countVisits, func(w words) words {
			return keep(dstream.Map(w, func(word string) int { return len(word) }), func(*visits) {})
		}, "visits", "had keys of type string and now has int"},
		"another kind": {countVisits, func(w words) words { return dstream.Window(w, time.Second, time.Second).Named("visits") },
			"visits", "was a MapWithState and is now a Window"},
		"another window": {lastMinute, func(w words) words { return text(dstream.CountByWindow(w, time.Hour, time.Second).Named("recent")) },
			"recent", "had a window of 1m0s sliding by 1s and now has a window of 1h0m0s"},
		"another slide": {lastMinute, func(w words) words { return text(dstream.CountByWindow(w, time.Minute, time.Minute).Named("recent")) },
			"recent", "sliding by 1m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			m, out := outgoing(t, c.old)
			before := m.files()
			m.release(c.next, out)
			err := m.Start()
			require.ErrorIs(t, err, dstream.ErrIncompatible)
			for _, part := range []string{checkpointDir, c.says, `WithDroppedState("` + c.operator + `")`} {
				require.ErrorContains(t, err, part)
			}
			require.Equal(t, before, m.files())

			m.release(c.next, out, dstream.WithDroppedState(c.operator))
			m.advance(1)
			m.kill()
			m.release(c.next, out) // the option is needed only once
			m.advance(1)
		})
	}
}

func TestTheOldProgramGoesOnAfterARefusal(t *testing.T) {
	m, out := outgoing(t, countVisits)
	m.release(lastMinute, out)
	require.ErrorIs(t, m.Start(), dstream.ErrIncompatible)
	batch(m, m.release(countVisits, out), "mill")
	require.Equal(t, []string{"(mill,{3})"}, out.rows[3])
}

func TestDroppedStateIsGoneForGoodAndStateThatFitsIsKept(t *testing.T) {
	both := func(words *dstream.DStream[string]) *dstream.DStream[string] {
		return countVisits(words).Union(lastMinute(words))
	}
	m, out := outgoing(t, both)
	batch(m, m.release(lastMinute, out, dstream.WithDroppedState("visits", "recent")), "mill")
	m.kill()
	batch(m, m.release(both, out), "mill")
	require.Equal(t, []string{"(mill,{1})", "5"}, out.rows[4])
}

func TestLongerIntervalIsRefusedAfterACrash(t *testing.T) {
	m, out := outgoing(t, countVisits)
	before := m.files()
	m.base = streamtest.New(2 * time.Second)
	m.release(countVisits, out)
	err := m.Start()
	require.ErrorIs(t, err, dstream.ErrIncompatible)
	require.ErrorContains(t, err, "the batch interval was 1s and is now 2s")
	require.Equal(t, before, m.files())
}

func TestLoggedInputMustBeFinishedBeforeItsSourceChanges(t *testing.T) {
	for name, next := range map[string]func(*dstream.Context){
		"another type": func(job *dstream.Context) {
			numbers, _ := dstream.NewPush[int](job)
			streamtest.Record(numbers)
		},
		"another name": func(job *dstream.Context) {
			words, _ := dstream.NewPush[string](job)
			streamtest.Record(words.Named("words"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			echo := func(words *dstream.DStream[string]) *dstream.DStream[string] { return words }
			m, out := outgoing(t, echo)
			before := m.files()
			next(m.deploy())
			err := m.Start()
			require.ErrorIs(t, err, dstream.ErrIncompatible)
			require.ErrorContains(t, err, `"Push"`)
			require.ErrorContains(t, err, "clean stop")
			require.Equal(t, before, m.files())

			m.release(echo, out)
			m.start()
			require.NoError(t, m.Close())
			next(m.deploy())
			m.advance(2)
		})
	}
}

func TestTwoOperatorsMayNotShareTheNameOfTheirState(t *testing.T) {
	m := newMachine(t)
	m.release(func(words *dstream.DStream[string]) *dstream.DStream[string] {
		return text(totals(words).Union(totals(words)))
	}, newTable())
	require.ErrorContains(t, m.Start(), "give one of them another with Named")
	require.Empty(t, m.files())
}

func TestStateThatCannotBeStoredIsRefusedAtStart(t *testing.T) {
	type hidden struct{ count int }
	m := newMachine(t)
	m.release(func(words *dstream.DStream[string]) *dstream.DStream[string] {
		return keep(words, func(h *hidden) { h.count++ })
	}, newTable())
	err := m.Start()
	require.ErrorContains(t, err, "visits")
	require.ErrorContains(t, err, "count")
	require.Empty(t, m.files())
}
