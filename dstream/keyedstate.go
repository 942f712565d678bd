package dstream

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator/keyed"
	"github.com/millrace/millrace/rdd"
)

// KeyedState is the state of a [MapWithState] or an [UpdateStateByKey]: an S for each key. It needs no
// checkpoint. Call its methods while building the graph.
type KeyedState[K comparable, S any] struct {
	_      [0]Pair[K, S]
	handle *keyed.Handle
}

// SetInitial gives keys their state before the operator's first batch, in which they count as seen.
// It has no effect once the operator has a checkpoint.
func (ks *KeyedState[K, S]) SetInitial(initial *rdd.RDD[Pair[K, S]]) {
	ks.handle.SetInitial(dataOf(initial))
}

// Snapshots returns a stream with, in each batch, a copy of every key's state after that batch.
func (ks *KeyedState[K, S]) Snapshots() *DStream[Pair[K, S]] {
	return wrap[Pair[K, S]](ks.handle.Snapshots())
}

// StateView lets the host program read keyed state while the job runs. It is safe for concurrent use.
// Until [Context.Start] has restored the checkpoint it lacks keys, so call Start before you serve from it.
type StateView[K comparable, S any] struct {
	_    [0]Pair[K, S]
	view *keyed.View
}

// View returns a view of the state. It is a second copy, which on a cluster every node has whole.
// A view counts as an output, so the operator runs even if nothing reads its stream.
func (ks *KeyedState[K, S]) View() *StateView[K, S] { return &StateView[K, S]{view: ks.handle.View()} }

// Get returns a copy of key's state as of the last completed batch, or of the checkpoint before the
// first. It waits for no batch, so it stands still while a sink holds one up.
func (v *StateView[K, S]) Get(key K) (state S, ok bool) {
	ok = v.view.Get(raw.RefOf(&key), raw.RefOf(&state))
	return state, ok
}
