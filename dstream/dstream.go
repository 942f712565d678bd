package dstream

import (
	"errors"
	"iter"
	"reflect"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/rdd"
)

// DStream is a stream of records of type T: an RDD at each multiple of its slide. One that feeds
// several operators or outputs is computed once.
type DStream[T any] graph.Stream[T]

// Pair is a struct with the fields Key and Value. It prints as (key,value).
type Pair[K, V any] = rdd.Pair[K, V]

// Joined is a struct with the fields Left and Right. It prints as (left,right).
type Joined[L, R any] = rdd.Joined[L, R]

// Optional is a struct with the fields Value and Valid. It prints as Some(value) or None.
type Optional[T any] = rdd.Optional[T]

// KV makes a pair.
func KV[K, V any](key K, value V) Pair[K, V] { return Pair[K, V]{Key: key, Value: value} }

func wrap[T any](s *graph.Stream[T]) *DStream[T] { return (*DStream[T])(s) }

func (s *DStream[T]) stream() *graph.Stream[T] { return (*graph.Stream[T])(s) }
func (s *DStream[T]) node() *graph.Node        { return s.stream().Node() }
func (s *DStream[T]) data() *engine.Data[T]    { return s.stream().Data() }

// derive adds an operator with no state, whose function is arg.
func derive[T, U, F any](s *DStream[T], kind string, operator func(*engine.Op, *engine.Data[T], F) *engine.Data[U], arg F) *DStream[U] {
	out := graph.Derive(s.stream(), kind, func(op *engine.Op, d *engine.Data[T]) *engine.Data[U] { return operator(op, d, arg) })
	refuseNil(out.Node(), arg)
	return wrap(out)
}

// refuseNil records a fault if one of the arguments that n was given is a nil function.
func refuseNil(n *graph.Node, args ...any) {
	for _, arg := range args {
		if v := reflect.ValueOf(arg); v.Kind() == reflect.Func && v.IsNil() {
			n.Faultf("was given nil where it needs a %T", arg)
		}
	}
}

// sending notes what s sends between nodes, so that Start can check its type.
func (s *DStream[T]) sending(checks ...func() error) *DStream[T] {
	s.node().Sends = func() (err error) {
		for _, check := range checks {
			err = errors.Join(err, check())
		}
		return err
	}
	return s
}

// Named gives the stream's operator a name, and returns s. Errors and metrics use it, and a
// checkpoint files state and source positions under it. The default is the operation, such as
// "MapWithState"; with a checkpoint, two operators that store something must differ in name.
func (s *DStream[T]) Named(name string) *DStream[T] {
	s.node().Rename(name)
	return s
}

// Slide returns how often the stream has a batch: the batch interval, or a window's slide.
func (s *DStream[T]) Slide() time.Duration { return graph.Duration(s.node().Slide) }

// Map applies f to each record.
func Map[T, U any](s *DStream[T], f func(T) U) *DStream[U] { return derive(s, "Map", engine.Map, f) }

// FlatMap replaces each record by those that f returns.
func FlatMap[T, U any](s *DStream[T], f func(T) []U) *DStream[U] {
	return derive(s, "FlatMap", engine.FlatMap, f)
}

// FlatMapAppend is [FlatMap] without a slice per record: f appends its results to dst and returns
// that. It must neither keep dst nor change what is in it. [AppendFields] is such a function.
func FlatMapAppend[T, U any](s *DStream[T], f func(dst []U, v T) []U) *DStream[U] {
	return derive(s, "FlatMap", engine.FlatMapAppend, f)
}

// MapPartitions replaces each partition, empty or not, by the sequence that f makes of it.
func MapPartitions[T, U any](s *DStream[T], f func(iter.Seq[T]) iter.Seq[U]) *DStream[U] {
	return derive(s, "MapPartitions", engine.MapPartitions, f)
}

// Glom turns each partition into one slice.
func Glom[T any](s *DStream[T]) *DStream[[]T] {
	return wrap(graph.Derive(s.stream(), "Glom", engine.Glom[T]))
}

// Filter keeps the records for which keep returns true.
func (s *DStream[T]) Filter(keep func(T) bool) *DStream[T] {
	return derive(s, "Filter", engine.Filter, keep)
}

// Repartition cuts each batch into n partitions of equal size, in the same order. n is at most 10,000.
func (s *DStream[T]) Repartition(n int) *DStream[T] {
	out := derive(s, "Repartition", engine.Repartition, n).sending(engine.Sendable[T])
	if err := engine.CheckPartitions(n); err != nil {
		out.node().Faultf("%w", err)
	}
	return out
}

// Union returns, in each batch, the records of s and then those of the others. All have one slide.
func (s *DStream[T]) Union(others ...*DStream[T]) *DStream[T] {
	all := append([]*DStream[T]{s}, others...)
	parents := make([]*graph.Node, len(all))
	for i, s := range all {
		parents[i] = s.node()
	}
	out := graph.NewStream[T](s.node().Graph, "Union", parents...)
	out.Compute(func(*graph.Batch) (*engine.Data[T], error) {
		data := make([]*engine.Data[T], len(all))
		for i, s := range all {
			data[i] = s.data()
		}
		return engine.Union(data...), nil
	})
	return wrap(out)
}

// Count returns a stream with one record in each batch: the number of records of s.
func (s *DStream[T]) Count() *DStream[int] {
	return wrap(graph.Derive(s.stream(), "Count", engine.Count[T]))
}

// Reduce merges each batch into one record with f, which must be associative. An empty batch stays empty.
func (s *DStream[T]) Reduce(f func(T, T) T) *DStream[T] {
	return derive(s, "Reduce", engine.Reduce, f).sending(engine.Sendable[T])
}

// CountByValue pairs each distinct record of a batch with the number of times it occurs.
func CountByValue[T comparable](s *DStream[T]) *DStream[Pair[T, int]] {
	return wrap(graph.Derive(s.stream(), "CountByValue", engine.CountByValue[T])).sending(engine.Shufflable[T, int])
}

// Cache holds each batch in memory while it runs, and returns s. That pays only when one function of
// [Transform] or [DStream.ForeachRDD] reads its RDD more than once.
func (s *DStream[T]) Cache() *DStream[T] {
	s.stream().Cache()
	return s
}
