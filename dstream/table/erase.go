package table

import (
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/relation"
)

// This file hands the user's streams and functions to package relation, without their types.

func vertex[T any](s *dstream.DStream[T]) *graph.Vertex { return graph.Erased((*graph.Stream[T])(s)) }

func stream[T any](v *graph.Vertex) *dstream.DStream[T] {
	return (*dstream.DStream[T])(graph.Typed[T](v))
}

//go:noinline
func recordKeyer[T any, K comparable](f func(T) K) relation.Keyer {
	return relation.Keyer{Key: table.KeyFor[K](), F: f, Of: func(to, _, record raw.Ref) { *raw.At[K](to) = f(*raw.At[T](record)) }}
}

//go:noinline
func rowKeyer[K, V any, G comparable](f func(K, V) G) relation.Keyer {
	return relation.Keyer{Key: table.KeyFor[G](), F: f, Of: func(to, key, row raw.Ref) { *raw.At[G](to) = f(*raw.At[K](key), *raw.At[V](row)) }}
}

func grouping[K comparable, V any, G comparable](f func(K, V) G) relation.Grouping {
	return relation.Grouping{Keyer: rowKeyer(f), Slot: table.KeyFor[relation.Member[G, int]](), Place: table.KeyFor[relation.Member[G, K]]()}
}

//go:noinline
func folder[A, T any](f func(A, T) A) func(total, value raw.Ref) {
	return func(total, value raw.Ref) { *raw.At[A](total) = f(*raw.At[A](total), *raw.At[T](value)) }
}
