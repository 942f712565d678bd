package eventtime

import (
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/internal/operator/event"
)

// Stream is a stream of records that each have an event time, with a watermark. None is behind that,
// unless [WithLateRecords] has let it pass or [Keyed.EmitAt] has put it there.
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

// Print is [dstream.DStream.Print] for the records.
func (s *Stream[T]) Print(n int) *dstream.Output { return s.Records().Print(n) }

// WriteTo is [dstream.DStream.WriteTo] for the records.
func (s *Stream[T]) WriteTo(sink dstream.Sink[T]) *dstream.Output { return s.Records().WriteTo(sink) }

// Timed is a record with its event time, in UTC.
type Timed[T any] struct {
	Time  time.Time `json:"time"`
	Value T         `json:"value"`
}

// TimedRecords is [Stream.Records] that keeps each record's event time.
func TimedRecords[T any](s *Stream[T]) *dstream.DStream[Timed[T]] {
	return plain[Timed[T]](event.TimedRecords(s.vertex, raw.TypeFor[Timed[T]]()))
}

// Union returns the records of s and of the others. Its watermark is the lowest of theirs, as in [Join].
func (s *Stream[T]) Union(others ...*Stream[T]) *Stream[T] {
	all := []*graph.Vertex{s.vertex}
	for _, other := range others {
		all = append(all, other.vertex)
	}
	return &Stream[T]{vertex: event.Union(all)}
}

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

// TryMap is [dstream.TryMap] on event time. A result has its record's time.
func TryMap[T, U any](s *Stream[T], f func(T) (U, error), policy dstream.ErrorPolicy) (*Stream[U], *dstream.DStream[dstream.Rejected[T]]) {
	good, bad := operator.TryMap(s.vertex, event.TryLoop(f), operator.Policy(policy), raw.TypeFor[dstream.Rejected[event.Timed[T]]](), f)
	return &Stream[U]{vertex: event.Carry(good)}, plain[dstream.Rejected[T]](event.Untimed(bad, raw.TypeFor[dstream.Rejected[T]]()))
}

func plain[T any](v *graph.Vertex) *dstream.DStream[T] {
	return (*dstream.DStream[T])(graph.Typed[T](v))
}
