package dstream

import (
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
)

// MapValues applies f to each value.
func MapValues[K, V, W any](s *DStream[Pair[K, V]], f func(V) W) *DStream[Pair[K, W]] {
	return derive(s, "MapValues", engine.MapValues, f)
}

// FlatMapValues pairs each key with every value that f returns for it.
func FlatMapValues[K, V, W any](s *DStream[Pair[K, V]], f func(V) []W) *DStream[Pair[K, W]] {
	return derive(s, "FlatMapValues", engine.FlatMapValues, f)
}

// GroupByKey gathers each key's values in a batch, in order.
func GroupByKey[K comparable, V any](s *DStream[Pair[K, V]]) *DStream[Pair[K, []V]] {
	return wrap(graph.Derive(s.stream(), "GroupByKey", engine.GroupByKey[K, V])).sending(engine.Shufflable[K, V])
}

// ReduceByKey merges each key's values in a batch with f, which must be associative.
func ReduceByKey[K comparable, V any](s *DStream[Pair[K, V]], f func(V, V) V) *DStream[Pair[K, V]] {
	return derive(s, "ReduceByKey", engine.ReduceByKey, f).sending(engine.Shufflable[K, V])
}

// CombineByKey turns a key's first value in each partition into a C with create, adds its other
// values there with add, and joins the partitions' results with merge.
func CombineByKey[K comparable, V, C any](s *DStream[Pair[K, V]], create func(V) C, add func(C, V) C, merge func(C, C) C) *DStream[Pair[K, C]] {
	out := graph.Derive(s.stream(), "CombineByKey", func(op *engine.Op, d *engine.Data[Pair[K, V]]) *engine.Data[Pair[K, C]] {
		return engine.CombineByKey(op, d, create, add, merge)
	})
	refuseNil(out.Node(), create, add, merge)
	return wrap(out).sending(engine.Shufflable[K, C])
}

// joining adds an operator on the batches of two keyed streams.
func joining[K comparable, L, R, O any](kind string, left *DStream[Pair[K, L]], right *DStream[Pair[K, R]],
	operator func(*engine.Op, *engine.Data[Pair[K, L]], *engine.Data[Pair[K, R]]) *engine.Data[O],
) *DStream[O] {
	out := graph.NewStream[O](left.node().Graph, kind, left.node(), right.node())
	out.Compute(func(*graph.Batch) (*engine.Data[O], error) {
		return operator(out.Node().Op, left.data(), right.data()), nil
	})
	return wrap(out).sending(engine.Shufflable[K, L], engine.Shufflable[K, R])
}

// CoGroup gathers, for each key in a batch of either stream, its values in both. They have one slide.
func CoGroup[K comparable, L, R any](left *DStream[Pair[K, L]], right *DStream[Pair[K, R]]) *DStream[Pair[K, Joined[[]L, []R]]] {
	return joining("CoGroup", left, right, engine.CoGroup[K, L, R])
}

// Join pairs each left value with each right value of the same key and batch. The streams have one
// slide. To join with a table, use [Transform] and rdd.Join.
func Join[K comparable, L, R any](left *DStream[Pair[K, L]], right *DStream[Pair[K, R]]) *DStream[Pair[K, Joined[L, R]]] {
	return joining("Join", left, right, engine.Join[K, L, R])
}

// LeftOuterJoin is [Join] that also keeps the left values with no partner.
func LeftOuterJoin[K comparable, L, R any](left *DStream[Pair[K, L]], right *DStream[Pair[K, R]]) *DStream[Pair[K, Joined[L, Optional[R]]]] {
	return joining("LeftOuterJoin", left, right, engine.LeftOuterJoin[K, L, R])
}

// RightOuterJoin is [Join] that also keeps the right values with no partner.
func RightOuterJoin[K comparable, L, R any](left *DStream[Pair[K, L]], right *DStream[Pair[K, R]]) *DStream[Pair[K, Joined[Optional[L], R]]] {
	return joining("RightOuterJoin", left, right, engine.RightOuterJoin[K, L, R])
}

// FullOuterJoin is [Join] that also keeps the values of either side with no partner.
func FullOuterJoin[K comparable, L, R any](left *DStream[Pair[K, L]], right *DStream[Pair[K, R]]) *DStream[Pair[K, Joined[Optional[L], Optional[R]]]] {
	return joining("FullOuterJoin", left, right, engine.FullOuterJoin[K, L, R])
}
