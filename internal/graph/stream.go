package graph

import (
	"github.com/millrace/millrace/internal/engine"
)

// Stream is a node that has a collection of records at each multiple of its slide. It is what a
// dstream.DStream is. Its fields are not exported, so that they do not show in that type.
type Stream[T any] struct {
	node    Node
	cached  bool
	current *engine.Data[T]
}

// NewStream adds a stream that reads parents. Set what it computes with [Stream.Compute].
func NewStream[T any](g *Graph, kind string, parents ...*Node) *Stream[T] {
	s := &Stream[T]{}
	s.node.Init(g, kind, parents...)
	s.node.release = func() { s.current = nil }
	return s
}

// Derive adds a stream that is f of each batch of parent.
func Derive[T, U any](parent *Stream[T], kind string, f func(*engine.Op, *engine.Data[T]) *engine.Data[U]) *Stream[U] {
	s := NewStream[U](parent.node.Graph, kind, &parent.node)
	s.Compute(func(*Batch) (*engine.Data[U], error) { return f(s.node.Op, parent.current), nil })
	return s
}

// Node returns the stream's node.
func (s *Stream[T]) Node() *Node { return &s.node }

// Compute sets the function that is called at each multiple of the node's Step. It builds lineage
// on the parents' Data, and returns the stream's, or nil if the time is no multiple of Slide.
// Several readers share one computation.
func (s *Stream[T]) Compute(f func(b *Batch) (*engine.Data[T], error)) {
	s.node.Build = func(b *Batch) (err error) {
		if s.current, err = f(b); s.current != nil && (s.cached || s.node.readers > 1) {
			s.current = engine.Cache(s.node.Op, s.current)
		}
		return err
	}
}

// Data returns the stream's records in the batch that is running.
func (s *Stream[T]) Data() *engine.Data[T] { return s.current }

// Cache has each batch computed once even if it has only one reader.
func (s *Stream[T]) Cache() { s.cached = true }
