package dstream

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// State is one key's state, for the length of one call of a [MapWithState] function.
type State[S any] struct {
	value     S
	exists    bool
	changed   bool
	timingOut bool
	time      time.Time
}

// Get returns the state, or the zero value and false if the key has none.
func (s *State[S]) Get() (S, bool) { return s.value, s.exists }

// Update sets the state.
func (s *State[S]) Update(value S) { s.value, s.exists, s.changed = value, true, true }

// Remove deletes the state.
func (s *State[S]) Remove() { s.value, s.exists = *new(S), false }

// TimingOut reports whether this call is for a timeout and not for a record. The state is then
// removed when the call returns, whatever it does.
func (s *State[S]) TimingOut() bool { return s.timingOut }

// BatchTime returns the time of the batch.
func (s *State[S]) BatchTime() time.Time { return s.time }

// StateOption is a setting of [MapWithState].
type StateOption func(*stateSettings)

type stateSettings struct{ timeout, sweep *time.Duration }

// WithStateTimeout removes a key's state once it has had no record for longer than d, in batch time. The
// function is called a last time for it, with a zero value. By default state stays until it is removed.
func WithStateTimeout(d time.Duration) StateOption { return func(s *stateSettings) { s.timeout = &d } }

// WithSweepInterval looks for timeouts only at multiples of d, which is a multiple of the stream's slide.
// Until then an overdue key keeps its state, and a record revives it. By default every batch sweeps.
func WithSweepInterval(d time.Duration) StateOption { return func(s *stateSettings) { s.sweep = &d } }

// MapWithState calls f for each record, with its key's state, and puts out what f returns with true.
// A key's records come in the order of their source. A batch costs what its records and timeouts
// cost, however much the state holds.
func MapWithState[K comparable, V, S, U any](s *DStream[Pair[K, V]], f func(key K, value V, state *State[S]) (U, bool),
	options ...StateOption,
) (*DStream[U], *KeyedState[K, S]) {
	out := graph.NewStream[U](s.node().Graph, "MapWithState", s.node())
	n := out.Node()
	n.Sends = engine.Shufflable[K, V]
	refuseNil(n, f)
	m := &stateMapper[K, V, S, U]{KeyedState: newKeyedState[K, S](n), f: f, mutable: clone.Mutable[S]() != nil}
	if m.mutable {
		m.copyResult = clone.Mutable[U]()
	}
	m.configure(options)
	out.Compute(func(b *graph.Batch) (*engine.Data[U], error) { return m.advance(b, s.data()), nil })
	return wrap(out), m.KeyedState
}

type stateMapper[K comparable, V, S, U any] struct {
	*KeyedState[K, S]
	f              func(K, V, *State[S]) (U, bool)
	timeout, sweep graph.Time // a timeout of 0 is none
	mutable        bool       // f can change an S without calling Update
	copyResult     func(U) U  // set if a result could share memory with the state
}

func (m *stateMapper[K, V, S, U]) configure(options []StateOption) {
	var settings stateSettings
	for _, option := range options {
		option(&settings)
	}
	n := m.node
	if m.sweep = n.Slide; settings.sweep != nil {
		m.sweep = n.Multiple("sweep interval", *settings.sweep, n.Slide, "slide")
	}
	if settings.timeout == nil {
		return
	}
	if m.timeout = graph.Time(settings.timeout.Milliseconds()); m.timeout <= 0 {
		n.Faultf("a timeout of %v; use 1ms or more", *settings.timeout)
	}
	n.Open, n.Outlook = m.openWithTimeout, m.nextTimeout
}

func (m *stateMapper[K, V, S, U]) openWithTimeout(ctx context.Context, r *graph.Run) error {
	if err := m.open(ctx, r); err != nil {
		return err
	}
	return r.Env.Each(ctx, m.node.Op, m.table.Homes(), func(_ *engine.Task, p int) error {
		part := m.parts[p]
		part.recency = newRecency(part.Len())
		bySeen := map[graph.Time][]int32{} // far fewer times than keys to sort
		for i := range part.All() {
			seen := part.Value(i).Seen
			bySeen[seen] = append(bySeen[seen], int32(i))
		}
		for _, seen := range slices.Sorted(maps.Keys(bySeen)) {
			for _, i := range bySeen[seen] {
				part.recency.touch(int(i))
			}
		}
		return nil
	})
}

func (m *stateMapper[K, V, S, U]) nextTimeout(r *graph.Run, t graph.Time) (o actors.Outlook) {
	for _, part := range m.parts {
		if part != nil && part.Len() > 0 {
			overdue := part.Value(part.recency.oldest()).Seen + m.timeout
			o = graph.Merge(o, actors.Outlook{Due: r.Next(max(t, overdue), m.sweep)})
		}
	}
	return o
}

func (m *stateMapper[K, V, S, U]) advance(b *graph.Batch, in *engine.Data[Pair[K, V]]) *engine.Data[U] {
	op := m.node.Op
	in = engine.PartitionByKey(op, in)
	out := engine.Stage(b.Env, m.table.Homes(), func(ctx context.Context, results []engine.Buffer[U]) error {
		return m.update(ctx, b, in.Prepare, func(t *engine.Task, p int, part *statePart[K, S]) error {
			current := &State[S]{time: b.At()}
			var entries []int32
			err := in.Scan(t, p, func(chunk []Pair[K, V]) error {
				t.Enter(op, len(chunk))
				entries = state.FindAll(part.Part, chunk, entries[:0])
				m.apply(part, b.Time, chunk, entries, current, &results[p])
				return nil
			})
			if t.Enter(op, 0); err == nil && m.timeout > 0 && b.On(m.sweep) {
				m.expire(part, b.Time, current, &results[p])
			}
			return err
		})
	})
	m.updated = out.Prepare
	b.Always(out.Prepare)
	return out
}

// apply calls f for each record of a chunk. entries has their keys' indexes from before the chunk.
func (m *stateMapper[K, V, S, U]) apply(part *statePart[K, S], now graph.Time, chunk []Pair[K, V], entries []int32,
	state *State[S], results *engine.Buffer[U],
) {
	added, removed := false, false
	for n := range chunk {
		record, i := &chunk[n], int(entries[n])
		if removed || added && i < 0 {
			i = part.Find(record.Key)
		}
		if state.exists, state.changed = i >= 0, false; i >= 0 {
			state.value = part.Value(i).State
		} else {
			state.value = *new(S)
		}
		m.call(record.Key, record.Value, state, results)
		switch {
		case !state.exists && i >= 0:
			part.remove(i)
			removed = true
		case state.exists && (state.changed || m.mutable || m.timeout > 0):
			if i < 0 {
				i, _ = part.Insert(record.Key)
				added = true
			}
			part.edit(i, now).State = state.value
		}
	}
}

func (m *stateMapper[K, V, S, U]) expire(part *statePart[K, S], now graph.Time, state *State[S], results *engine.Buffer[U]) {
	for i := part.recency.oldest(); i >= 0 && part.Value(i).Seen < now-m.timeout; i = part.recency.oldest() {
		*state = State[S]{time: state.time, value: part.Value(i).State, exists: true, timingOut: true}
		m.call(part.Key(i), *new(V), state, results)
		part.remove(i)
	}
}

func (m *stateMapper[K, V, S, U]) call(key K, value V, state *State[S], results *engine.Buffer[U]) {
	result, ok := m.f(key, value, state)
	if !ok {
		return
	}
	if m.copyResult != nil {
		result = m.copyResult(result)
	}
	results.Add(result)
}
