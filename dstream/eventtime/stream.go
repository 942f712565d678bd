package eventtime

import (
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/event"
)

// Stream is a stream of records that each have an event time, with a watermark that none is behind.
type Stream[T any] struct {
	_      [0]*T
	vertex *graph.Vertex
}

// Named gives the stream's operator a name, and returns s. See [dstream.DStream.Named].
func (s *Stream[T]) Named(name string) *Stream[T] {
	s.vertex.Rename(name)
	return s
}

// Records returns the records as an ordinary stream, for outputs and the operators of package dstream.
func (s *Stream[T]) Records() *dstream.DStream[T] { return plain[T](event.Records(s.vertex)) }

// Filter keeps the records for which keep returns true. The others still move the watermark.
func (s *Stream[T]) Filter(keep func(T) bool) *Stream[T] {
	return &Stream[T]{vertex: event.Narrow(s.vertex, "Filter", event.FilterLoop(keep))}
}

// Map applies f to each record. The result has the record's event time.
func Map[T, U any](s *Stream[T], f func(T) U) *Stream[U] {
	return &Stream[U]{vertex: event.Narrow(s.vertex, "Map", event.MapLoop(f))}
}

// FlatMap replaces each record by those that f returns, which have its event time.
func FlatMap[T, U any](s *Stream[T], f func(T) []U) *Stream[U] {
	return &Stream[U]{vertex: event.Narrow(s.vertex, "FlatMap", event.FlatMapLoop(f))}
}

func plain[T any](v *graph.Vertex) *dstream.DStream[T] {
	return (*dstream.DStream[T])(graph.Typed[T](v))
}
