package state

import (
	"context"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/messages"
)

// Shared is a map of which every node loads a whole copy, and the leader's is stored. It suits what
// all nodes work out alike, such as source positions, and what only the leader needs.
type Shared struct {
	*Part
	notes bool
}

func openShared(s Spec, place Place, from source) (Table, error) {
	out := &writer{coders: from.coders, to: keygroup.Count}
	t := &Shared{Part: newPart(s, out, place.Durable && place.Env.Self() == 0), notes: s.Shape == NotesShape}
	return t, t.load(from)
}

// Len implements [Table].
func (s *Shared) Len() int {
	if s.notes {
		return 0
	}
	return s.Part.Len()
}

// Tidy implements [Table]. The keys of a shared table keep their indexes from batch to batch.
func (s *Shared) Tidy() {}

// Encode implements [Table].
func (s *Shared) Encode(_ context.Context, step messages.Rewrite) (Changes, error) {
	if !s.durable {
		return Changes{}, nil
	}
	return encode(s.Part, step)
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
