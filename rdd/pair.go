package rdd

import "github.com/millrace/millrace/internal/engine"

// MapValues applies f to each value.
func MapValues[K, V, W any](r *RDD[Pair[K, V]], f func(V) W) *RDD[Pair[K, W]] {
	return wrap(engine.MapValues(engine.NewOp("MapValues"), r.data(), f))
}

// FlatMapValues pairs each key with every value that f returns for it.
func FlatMapValues[K, V, W any](r *RDD[Pair[K, V]], f func(V) []W) *RDD[Pair[K, W]] {
	return wrap(engine.FlatMapValues(engine.NewOp("FlatMapValues"), r.data(), f))
}

// GroupByKey gathers each key's values, in order.
func GroupByKey[K comparable, V any](r *RDD[Pair[K, V]]) *RDD[Pair[K, []V]] {
	return wrap(engine.GroupByKey(engine.NewOp("GroupByKey"), r.data()))
}

// ReduceByKey merges each key's values with f, which must be associative.
func ReduceByKey[K comparable, V any](r *RDD[Pair[K, V]], f func(V, V) V) *RDD[Pair[K, V]] {
	return wrap(engine.ReduceByKey(engine.NewOp("ReduceByKey"), r.data(), f))
}

// CombineByKey turns a key's first value in each partition into a C with create, adds its other
// values there with add, and joins the partitions' results with merge.
func CombineByKey[K comparable, V, C any](r *RDD[Pair[K, V]], create func(V) C, add func(C, V) C, merge func(C, C) C) *RDD[Pair[K, C]] {
	return wrap(engine.CombineByKey(engine.NewOp("CombineByKey"), r.data(), create, add, merge))
}

// AggregateByKey is [CombineByKey] that starts from a copy of zero.
func AggregateByKey[K comparable, V, C any](r *RDD[Pair[K, V]], zero C, add func(C, V) C, merge func(C, C) C) *RDD[Pair[K, C]] {
	return wrap(engine.AggregateByKey(engine.NewOp("AggregateByKey"), r.data(), zero, add, merge))
}

// FoldByKey is [ReduceByKey] that starts from a copy of zero, which must be neutral for f.
func FoldByKey[K comparable, V any](r *RDD[Pair[K, V]], zero V, f func(V, V) V) *RDD[Pair[K, V]] {
	return wrap(engine.AggregateByKey(engine.NewOp("FoldByKey"), r.data(), zero, f, f))
}

// SubtractByKey keeps the pairs of r whose key other does not have.
func SubtractByKey[K comparable, V, W any](r *RDD[Pair[K, V]], other *RDD[Pair[K, W]]) *RDD[Pair[K, V]] {
	return wrap(engine.SubtractByKey(engine.NewOp("SubtractByKey"), r.data(), other.data()))
}

// CoGroup gathers, for each key of either side, its values on both.
func CoGroup[K comparable, L, R any](left *RDD[Pair[K, L]], right *RDD[Pair[K, R]]) *RDD[Pair[K, Joined[[]L, []R]]] {
	return wrap(engine.CoGroup(engine.NewOp("CoGroup"), left.data(), right.data()))
}

// Join pairs each left value with each right value of the same key.
//
// When one side is a stream's batch and the other stands alone, the latter is indexed on first use
// and the index stays with that RDD: make it once, outside the function that runs for each batch.
// The same holds for the outer joins and [CoGroup].
func Join[K comparable, L, R any](left *RDD[Pair[K, L]], right *RDD[Pair[K, R]]) *RDD[Pair[K, Joined[L, R]]] {
	return wrap(engine.Join(engine.NewOp("Join"), left.data(), right.data()))
}

// LeftOuterJoin is [Join] that also keeps the left values with no partner.
func LeftOuterJoin[K comparable, L, R any](left *RDD[Pair[K, L]], right *RDD[Pair[K, R]]) *RDD[Pair[K, Joined[L, Optional[R]]]] {
	return wrap(engine.LeftOuterJoin(engine.NewOp("LeftOuterJoin"), left.data(), right.data()))
}

// RightOuterJoin is [Join] that also keeps the right values with no partner.
func RightOuterJoin[K comparable, L, R any](left *RDD[Pair[K, L]], right *RDD[Pair[K, R]]) *RDD[Pair[K, Joined[Optional[L], R]]] {
	return wrap(engine.RightOuterJoin(engine.NewOp("RightOuterJoin"), left.data(), right.data()))
}

// FullOuterJoin is [Join] that also keeps the values of either side with no partner.
func FullOuterJoin[K comparable, L, R any](left *RDD[Pair[K, L]], right *RDD[Pair[K, R]]) *RDD[Pair[K, Joined[Optional[L], Optional[R]]]] {
	return wrap(engine.FullOuterJoin(engine.NewOp("FullOuterJoin"), left.data(), right.data()))
}
