package dstream

import (
	"iter"
	"math"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/operator/collection"
)

// Collection is a [MapState] or a [ListState]. An operator that is given one keeps such a collection for each
// key, beside the key's value and apart from it: removing the value, or its timeout, leaves the collection alone.
// Entries are read and stored singly, so a batch costs what it changes, however large the collection is.
// Values are copied on the way in and out.
type Collection interface{ holder }

type (
	holder = collection.Holder
	handle = collection.Handle
)

// Scope is the collections of one key, for the length of one call of an operator's function.
type Scope collection.Scope

// Scoped is what that function is given: a [State], or an eventtime.Keyed.
type Scoped interface{ Scope() *Scope }

func scopeOf(key Scoped) *collection.Scope { return (*collection.Scope)(key.Scope()) }

// WithCollections lets the function of a [MapWithState] use maps and lists. Each needs a name of its own.
func WithCollections(all ...Collection) StateOption {
	return func(s *stateSettings) {
		for _, c := range all {
			*s.collections = append(*s.collections, collection.SpecOf(c))
		}
	}
}

// MapState is a map from M to V for each key. See [Collection].
type MapState[M comparable, V any] struct {
	_ [0]func(M, V)
	handle
	spec *collection.Spec
}

// NewMapState returns a map that a checkpoint files under name. An entry is gone from the first batch that is
// more than ttl after the one that last put it, or never if ttl is 0. That is in batch time, as
// [WithStateTimeout] counts it.
func NewMapState[M comparable, V any](name string, ttl time.Duration) *MapState[M, V] {
	spec := &collection.Spec{Name: name, Key: table.KeyFor[M](), Value: raw.TypeFor[V](), TTL: ttl}
	return &MapState[M, V]{handle: collection.NewHandle(spec), spec: spec}
}

// Get returns the value of entry, or the zero value and false if the key's map lacks it.
func (m *MapState[M, V]) Get(key Scoped, entry M) (value V, ok bool) {
	ok = scopeOf(key).Get(m.spec, raw.RefOf(&entry), raw.RefOf(&value))
	return value, ok
}

// Put sets the value of entry, and begins its time to live anew.
func (m *MapState[M, V]) Put(key Scoped, entry M, value V) {
	scopeOf(key).Put(m.spec, raw.RefOf(&entry), raw.RefOf(&value))
}

// Delete removes entry, if it is there.
func (m *MapState[M, V]) Delete(key Scoped, entry M) { scopeOf(key).Delete(m.spec, raw.RefOf(&entry)) }

// Len returns the number of entries, without reading them.
func (m *MapState[M, V]) Len(key Scoped) int { return scopeOf(key).Len(m.spec) }

// Clear removes all entries.
func (m *MapState[M, V]) Clear(key Scoped) { scopeOf(key).ClearMap(m.spec) }

// All reads all entries, and yields them in the order in which they were added. The loop may change the map;
// entries that it adds are not yielded.
func (m *MapState[M, V]) All(key Scoped) iter.Seq2[M, V] {
	return func(yield func(M, V) bool) {
		for _, entry := range raw.As[M](scopeOf(key).Keys(m.spec)) {
			if value, ok := m.Get(key, entry); ok && !yield(entry, value) {
				return
			}
		}
	}
}

// ListState is a list of V for each key, which grows at its end and shrinks at its start. See [Collection].
type ListState[V any] struct {
	_ [0]func(V)
	handle
	spec *collection.Spec
}

// NewListState is [NewMapState] for a list. An entry's time to live counts from when it was appended.
func NewListState[V any](name string, ttl time.Duration) *ListState[V] {
	spec := &collection.Spec{Name: name, Value: raw.TypeFor[V](), TTL: ttl}
	return &ListState[V]{handle: collection.NewHandle(spec), spec: spec}
}

// Append adds an entry to the end of the key's list.
func (l *ListState[V]) Append(key Scoped, value V) { scopeOf(key).Append(l.spec, raw.RefOf(&value)) }

// Len returns the number of entries, without reading them.
func (l *ListState[V]) Len(key Scoped) int { return scopeOf(key).Len(l.spec) }

// Get returns entry i, counting from 0. It panics if there is none.
func (l *ListState[V]) Get(key Scoped, i int) (value V) {
	scopeOf(key).At(l.spec, i, raw.RefOf(&value))
	return value
}

// Set replaces entry i. It panics if there is none.
func (l *ListState[V]) Set(key Scoped, i int, value V) {
	scopeOf(key).Set(l.spec, i, raw.RefOf(&value))
}

// DropFirst removes the first n entries, or all if there are fewer.
func (l *ListState[V]) DropFirst(key Scoped, n int) { scopeOf(key).DropFirst(l.spec, n) }

// Clear removes all entries.
func (l *ListState[V]) Clear(key Scoped) { l.DropFirst(key, math.MaxInt) }

// All yields entry 0, 1 and so on, for as long as the list has that many.
func (l *ListState[V]) All(key Scoped) iter.Seq2[int, V] {
	return func(yield func(int, V) bool) {
		for i := 0; i < l.Len(key); i++ {
			if !yield(i, l.Get(key, i)) {
				return
			}
		}
	}
}
