package dstream

import (
	"errors"
	"sync"

	"github.com/millrace/millrace/internal/engine"
)

// StateView lets the host program read keyed state while the job runs. It is safe for concurrent use.
type StateView[K comparable, S any] struct {
	fresh   func(S) S
	pending []Pair[K, Optional[S]] // the running batch's changes

	mu     sync.RWMutex
	values map[K]S
}

// View returns a view of the state. It is a second copy, which on a cluster every node has whole.
// A view counts as an output, so the operator runs even if nothing reads its stream.
func (ks *KeyedState[K, S]) View() *StateView[K, S] {
	if ks.view != nil {
		return ks.view
	}
	view := &StateView[K, S]{fresh: engine.Copier[S]()}
	if ks.node.Graph.Nodes() != nil {
		ks.node.Faultf("View was called after Start; call it while building the graph")
		return view
	}
	sends := ks.node.Sends
	ks.node.Sends = func() error { return errors.Join(sends(), engine.Sendable[S]()) }
	ks.view, ks.node.Output = view, true
	return view
}

// Get returns a copy of key's state as of the last completed batch, or of the checkpoint before the
// first. It never waits, so it stands still while a sink holds a batch up.
func (v *StateView[K, S]) Get(key K) (state S, ok bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	state, ok = v.values[key]
	return v.fresh(state), ok
}

func (v *StateView[K, S]) reset(all []Pair[K, S]) {
	values := make(map[K]S, len(all))
	for _, pair := range all {
		values[pair.Key] = pair.Value
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.values, v.pending = values, nil
}

func (v *StateView[K, S]) publish() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, change := range v.pending {
		if change.Value.Valid {
			v.values[change.Key] = change.Value.Value
		} else {
			delete(v.values, change.Key)
		}
	}
	v.pending = nil
}
