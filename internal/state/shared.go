package state

import (
	"context"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/journal"
)

// Shared is a map of which every node loads a whole copy, and the leader's is stored. It suits what
// all nodes work out alike, such as source positions, and what only the leader needs.
type Shared struct {
	*Part
	coders coders
	notes  bool
}

func openShared(s Spec, place Place, c coders, sections []journal.Section) (Table, error) {
	t := &Shared{Part: newPart(s, place.Durable && place.Env.Self() == 0), coders: c, notes: s.Shape == NotesShape}
	return t, t.load(source{c, sections, 0, keygroup.Count})
}

// Len implements [Table].
func (s *Shared) Len() int {
	if s.notes {
		return 0
	}
	return s.Part.Len()
}

// Encode implements [Table].
func (s *Shared) Encode(_ context.Context, full bool) ([]journal.Section, error) {
	if !s.durable || !full && !s.changed() {
		return nil, nil
	}
	w := &writer{coders: s.coders, to: keygroup.Count}
	s.encode(w, full)
	return w.sections, w.err
}

var stringKey = table.KeyFor[string]()

// NotesSpec declares a shared table for an operator's own notes, such as flags, under string keys.
func NotesSpec(name string, value *raw.Type) Spec {
	return Spec{Name: name, Shape: NotesShape, Key: stringKey, Value: value}
}

// Notes is such a table, whose values have type V.
type Notes[V any] struct{ Table *Shared }

// Get returns the value of a key.
func (n Notes[V]) Get(key string) (v V, ok bool) {
	if i := n.Table.Find(raw.RefOf(&key)); i >= 0 {
		return *raw.At[V](n.Table.Value(i)), true
	}
	return v, false
}

// Set sets the value of a key, which must not change afterwards.
func (n Notes[V]) Set(key string, v V) {
	i, _ := n.Table.Insert(raw.RefOf(&key))
	*raw.At[V](n.Table.Edit(i)) = v
}
