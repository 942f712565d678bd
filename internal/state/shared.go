package state

import (
	"context"
	"iter"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/journal"
)

// Shared is a map of which every node loads a whole copy, and the leader's is stored. It suits what
// all nodes work out alike, such as source positions, and what only the leader needs.
type Shared[K comparable, V any] struct {
	part *Part[K, V]
}

// Get returns the value of k.
func (s *Shared[K, V]) Get(k K) (v V, ok bool) {
	if i := s.part.Find(k); i >= 0 {
		return *s.part.Value(i), true
	}
	return v, false
}

// Set sets the value of k, which must not change afterwards.
func (s *Shared[K, V]) Set(k K, v V) {
	i, _ := s.part.Insert(k)
	*s.part.Edit(i) = v
}

// Delete removes k, if it is there.
func (s *Shared[K, V]) Delete(k K) {
	if i := s.part.Find(k); i >= 0 {
		s.part.Delete(i)
	}
}

// All yields the entries in no particular order. The loop may delete entries.
func (s *Shared[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for i := range s.part.All() {
			if !yield(s.part.Key(i), *s.part.Value(i)) {
				return
			}
		}
	}
}

// Len implements [Table].
func (s *Shared[K, V]) Len() int { return s.part.Len() }

// Schema implements [Table].
func (s *Shared[K, V]) Schema() (key, value string, err error) { return schemaOf[K, V]() }

// Load implements [Table].
func (s *Shared[K, V]) Load(_ context.Context, _ *engine.Op, env *engine.Env, durable bool, sections []journal.Section) error {
	s.part = newPart[K, V](durable && env.Self() == 0)
	if err := s.part.load(sections, 0, keygroup.Count); err != nil {
		return err
	}
	if !s.part.durable {
		for _, e := range s.part.entries.All() {
			e.Value.stored = false // so that deletions do not pile up unwritten
		}
	}
	return nil
}

// Encode implements [Table].
func (s *Shared[K, V]) Encode(_ context.Context, _ *engine.Op, full bool) ([]journal.Section, error) {
	if !s.part.durable || !full && !s.part.changed() {
		return nil, nil
	}
	w := newUngroupedWriter[K, V]()
	s.part.encode(w, full)
	return w.sections, w.err
}
