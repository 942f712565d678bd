package dstream

import (
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/collection"
	"github.com/millrace/millrace/internal/operator/keyed"
)

// State is one key's state, for the length of one call of a [MapWithState] function.
type State[S any] struct {
	call  keyed.Call
	value S
}

// Get returns the state, or the zero value and false if the key has none.
func (s *State[S]) Get() (S, bool) { return s.value, s.call.Exists }

// Update sets the state.
func (s *State[S]) Update(value S) { s.value, s.call.Exists, s.call.Changed = value, true, true }

// Remove deletes the state.
func (s *State[S]) Remove() { s.value, s.call.Exists = *new(S), false }

// TimingOut reports whether this call is for a timeout and not for a record. The state is then
// removed when the call returns, whatever it does.
func (s *State[S]) TimingOut() bool { return s.call.TimingOut }

// BatchTime returns the time of the batch.
func (s *State[S]) BatchTime() time.Time { return s.call.Time }

// Scope implements [Scoped].
func (s *State[S]) Scope() *Scope { return (*Scope)(s.call.Scope) }

// StateOption is a setting of [MapWithState].
type StateOption func(*stateSettings)

type stateSettings struct {
	timeout, sweep *time.Duration
	collections    *[]*collection.Spec // behind a pointer, since the released type is comparable
}

// WithStateTimeout removes a key's state once it has had no record for longer than d, in batch time. The
// function is called a last time for it, with a zero value. Time in which the job was down does not count,
// and nothing times out until the input from that time has been read. By default state stays until it is removed.
func WithStateTimeout(d time.Duration) StateOption {
	return func(s *stateSettings) { s.timeout = &d }
}

// WithSweepInterval looks for timeouts only at multiples of d, which is a multiple of the stream's slide.
// Until then an overdue key keeps its state, and a record revives it. By default every batch sweeps.
func WithSweepInterval(d time.Duration) StateOption { return func(s *stateSettings) { s.sweep = &d } }

// MapWithState calls f for each record, with its key's state, and puts out what f returns with true.
// A key's records come in the order of their source. A batch visits only the keys that have
// records or time out, and stores the whole value of each that has changed. For state that grows, use
// [WithCollections].
func MapWithState[K comparable, V, S, U any](s *DStream[Pair[K, V]], f func(key K, value V, state *State[S]) (U, bool),
	options ...StateOption,
) (*DStream[U], *KeyedState[K, S]) {
	out, handle := mapWithState(vertex(s), options, keyed.Mapper{
		Key: table.KeyFor[K](), State: raw.TypeFor[State[S]](), Result: raw.TypeFor[U](), F: f,
		Apply: func(key, value, current raw.Ref, out *engine.Emitter) (place raw.Ref) {
			result, ok := f(*raw.At[K](key), *raw.At[V](value), raw.At[State[S]](current))
			if ok {
				place = out.Add()
				*raw.At[U](place) = result
			}
			return place
		},
	})
	return wrap[U](out), &KeyedState[K, S]{handle: handle}
}

func mapWithState(in *graph.Vertex, options []StateOption, m keyed.Mapper) (*graph.Vertex, *keyed.Handle) {
	settings := stateSettings{collections: new([]*collection.Spec)}
	for _, option := range options {
		option(&settings)
	}
	m.Timeout, m.Sweep, m.Collections = settings.timeout, settings.sweep, *settings.collections
	return m.Add(in)
}
