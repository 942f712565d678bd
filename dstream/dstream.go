package dstream

import (
	"iter"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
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

// The generic code of this package only hands its arguments on, since it is compiled in each user's build.

func wrap[T any](v *graph.Vertex) *DStream[T] { return (*DStream[T])(graph.Typed[T](v)) }

func vertex[T any](s *DStream[T]) *graph.Vertex { return graph.Erased((*graph.Stream[T])(s)) }

// Named gives the stream's operator a name, and returns s. Errors and metrics use it, and a
// checkpoint files state and source positions under it. The default is the operation, such as
// "MapWithState"; with a checkpoint, two operators that store something must differ in name.
func (s *DStream[T]) Named(name string) *DStream[T] {
	vertex(s).Rename(name)
	return s
}

// Slide returns how often the stream has a batch: the batch interval, or a window's slide.
func (s *DStream[T]) Slide() time.Duration { return graph.Duration(vertex(s).Slide) }

// Map applies f to each record.
func Map[T, U any](s *DStream[T], f func(T) U) *DStream[U] {
	return wrap[U](operator.Narrow(vertex(s), "Map", engine.MapLoop(f), f))
}

// FlatMap replaces each record by those that f returns.
func FlatMap[T, U any](s *DStream[T], f func(T) []U) *DStream[U] {
	return wrap[U](operator.Narrow(vertex(s), "FlatMap", engine.FlatMapLoop(f), f))
}

// FlatMapAppend is [FlatMap] without a slice per record: f appends its results to dst and returns
// that. It must neither keep dst nor change what is in it. [AppendFields] is such a function.
func FlatMapAppend[T, U any](s *DStream[T], f func(dst []U, v T) []U) *DStream[U] {
	return wrap[U](operator.Narrow(vertex(s), "FlatMap", engine.AppendLoop(f), f))
}

// MapPartitions replaces each partition, empty or not, by the sequence that f makes of it.
func MapPartitions[T, U any](s *DStream[T], f func(iter.Seq[T]) iter.Seq[U]) *DStream[U] {
	return wrap[U](operator.MapPartitions(vertex(s), engine.NewPartitionLoop(f), f))
}

// Glom turns each partition into one slice.
func Glom[T any](s *DStream[T]) *DStream[[]T] { return wrap[[]T](operator.Glom(vertex(s))) }

// Filter keeps the records for which keep returns true.
func (s *DStream[T]) Filter(keep func(T) bool) *DStream[T] {
	return wrap[T](operator.Narrow(vertex(s), "Filter", engine.FilterLoop(keep), keep))
}

// Repartition cuts each batch into n partitions of equal size, in the same order. n is at most 10,000.
func (s *DStream[T]) Repartition(n int) *DStream[T] {
	return wrap[T](operator.Repartition(vertex(s), n))
}

// Union returns, in each batch, the records of s and then those of the others. All have one slide.
func (s *DStream[T]) Union(others ...*DStream[T]) *DStream[T] {
	all := []*graph.Vertex{vertex(s)}
	for _, other := range others {
		all = append(all, vertex(other))
	}
	return wrap[T](operator.Union(all))
}

// Count returns a stream with one record in each batch: the number of records of s.
func (s *DStream[T]) Count() *DStream[int] { return wrap[int](operator.Count(vertex(s))) }

// Reduce merges each batch into one record with f, which must be associative. An empty batch stays empty.
func (s *DStream[T]) Reduce(f func(T, T) T) *DStream[T] {
	return wrap[T](operator.Reduce(vertex(s), engine.NewReducer(f), f))
}

// CountByValue pairs each distinct record of a batch with the number of times it occurs.
func CountByValue[T comparable](s *DStream[T]) *DStream[Pair[T, int]] {
	return wrap[Pair[T, int]](operator.Combine(vertex(s), "CountByValue", engine.Counting(table.KeyFor[T]())))
}

// Cache holds each batch in memory while it runs, and returns s. That pays only when one function of
// [Transform] or [DStream.ForeachRDD] reads its RDD more than once.
func (s *DStream[T]) Cache() *DStream[T] {
	vertex(s).Cache()
	return s
}
