package dstream

import (
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/operator/keyed"
)

// UpdateStateByKey calls f in each batch for every key that has values or state, and puts out all the
// state. f gets the key's values in order, and returns its new state, or false to remove it. A batch
// therefore costs what the state holds; [MapWithState] does not.
func UpdateStateByKey[K comparable, V, S any](s *DStream[Pair[K, V]], f func(values []V, state S, exists bool) (S, bool),
) (*DStream[Pair[K, S]], *KeyedState[K, S]) {
	out, handle := keyed.Updater{
		Key: table.KeyFor[K](), State: raw.TypeFor[S](), F: f,
		Apply: func(_ time.Time, _ raw.Ref, values raw.Slice, current raw.Ref, exists bool) (keep bool) {
			state := raw.At[S](current)
			*state, keep = f(raw.As[V](values), *state, exists)
			return keep
		},
	}.Add(vertex(s))
	return wrap[Pair[K, S]](out), &KeyedState[K, S]{handle: handle}
}

// UpdateStateWithKey is [UpdateStateByKey] for a function that also gets the batch's time and the key. Either
// opens the other's checkpoint.
func UpdateStateWithKey[K comparable, V, S any](s *DStream[Pair[K, V]], f func(batch time.Time, key K, values []V, state S, exists bool) (S, bool),
) (*DStream[Pair[K, S]], *KeyedState[K, S]) {
	out, handle := keyed.Updater{
		Key: table.KeyFor[K](), State: raw.TypeFor[S](), F: f,
		Apply: func(batch time.Time, key raw.Ref, values raw.Slice, current raw.Ref, exists bool) (keep bool) {
			state := raw.At[S](current)
			*state, keep = f(batch, *raw.At[K](key), raw.As[V](values), *state, exists)
			return keep
		},
	}.Add(vertex(s))
	return wrap[Pair[K, S]](out), &KeyedState[K, S]{handle: handle}
}
