package table

import (
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/relation"
)

// Shared is a small value, such as a set of rules, that every worker sees alike. It is part of the job's
// checkpoint.
type Shared[S any] struct {
	_      [0]*S
	vertex *graph.Vertex
}

// Broadcast folds the records of s into a value with add, in the order of their source. The value starts as
// zero, and add may change it in place. Every node holds it whole, and a batch that has records copies and
// stores all of it.
func Broadcast[T, S any](s *dstream.DStream[T], add func(value S, record T) S) *Shared[S] {
	return &Shared[S]{vertex: relation.Broadcast(vertex(s), raw.TypeFor[S](), folder(add), add)}
}

// Named gives the value's operator a name, and returns s. See [dstream.DStream.Named].
func (s *Shared[S]) Named(name string) *Shared[S] {
	s.vertex.Rename(name)
	return s
}

// Attach pairs each record of s with the value as it is after the record's batch. All records share its maps
// and slices, so nothing may change those. It waits for the value's backlog, and keeps the records' order and
// source partition, as [JoinStream] does.
func Attach[T, S any](s *dstream.DStream[T], value *Shared[S]) *dstream.DStream[dstream.Joined[T, S]] {
	return stream[dstream.Joined[T, S]](relation.Attach(vertex(s), value.vertex, raw.TypeFor[dstream.Joined[T, S]]()))
}
