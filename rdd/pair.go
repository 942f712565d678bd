package rdd

import (
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// MapValues applies f to each value.
func MapValues[K, V, W any](r *RDD[Pair[K, V]], f func(V) W) *RDD[Pair[K, W]] {
	return wrap[Pair[K, W]](engine.MapValuesLoop[K](f).Apply(engine.NewOp("MapValues"), data(r)))
}

// FlatMapValues pairs each key with every value that f returns for it.
func FlatMapValues[K, V, W any](r *RDD[Pair[K, V]], f func(V) []W) *RDD[Pair[K, W]] {
	return wrap[Pair[K, W]](engine.FlatMapValuesLoop[K](f).Apply(engine.NewOp("FlatMapValues"), data(r)))
}

// GroupByKey gathers each key's values, in order.
func GroupByKey[K comparable, V any](r *RDD[Pair[K, V]]) *RDD[Pair[K, []V]] {
	return wrap[Pair[K, []V]](engine.GroupByKey(engine.NewOp("GroupByKey"), table.KeyFor[K](), data(r)))
}

// ReduceByKey merges each key's values with f, which must be associative.
func ReduceByKey[K comparable, V any](r *RDD[Pair[K, V]], f func(V, V) V) *RDD[Pair[K, V]] {
	return wrap[Pair[K, V]](engine.Reducing[K](f).Apply(engine.NewOp("ReduceByKey"), data(r)))
}

// CombineByKey turns a key's first value in each partition into a C with create, adds its other
// values there with add, and joins the partitions' results with merge.
func CombineByKey[K comparable, V, C any](r *RDD[Pair[K, V]], create func(V) C, add func(C, V) C, merge func(C, C) C) *RDD[Pair[K, C]] {
	return wrap[Pair[K, C]](engine.Folding[K](create, add, merge).Apply(engine.NewOp("CombineByKey"), data(r)))
}

// AggregateByKey is [CombineByKey] that starts from a copy of zero.
func AggregateByKey[K comparable, V, C any](r *RDD[Pair[K, V]], zero C, add func(C, V) C, merge func(C, C) C) *RDD[Pair[K, C]] {
	return aggregateByKey("AggregateByKey", r, zero, add, merge)
}

// FoldByKey is [ReduceByKey] that starts from a copy of zero, which must be neutral for f.
func FoldByKey[K comparable, V any](r *RDD[Pair[K, V]], zero V, f func(V, V) V) *RDD[Pair[K, V]] {
	return aggregateByKey("FoldByKey", r, zero, f, f)
}

func aggregateByKey[K comparable, V, C any](kind string, r *RDD[Pair[K, V]], zero C, add func(C, V) C, merge func(C, C) C) *RDD[Pair[K, C]] {
	create := func(v V) C { return add(zero, v) }
	if fresh := clone.Mutable(raw.TypeFor[C]()); fresh != nil {
		create = func(v V) C {
			acc := zero
			fresh(raw.RefOf(&acc))
			return add(acc, v)
		}
	}
	return wrap[Pair[K, C]](engine.Folding[K](create, add, merge).Apply(engine.NewOp(kind), data(r)))
}

// SubtractByKey keeps the pairs of r whose key other does not have.
func SubtractByKey[K comparable, V, W any](r *RDD[Pair[K, V]], other *RDD[Pair[K, W]]) *RDD[Pair[K, V]] {
	return wrap[Pair[K, V]](engine.SubtractByKey(engine.NewOp("SubtractByKey"), table.KeyFor[K](), data(r), data(other)))
}

// CoGroup gathers, for each key of either side, its values on both.
func CoGroup[K comparable, L, R any](left *RDD[Pair[K, L]], right *RDD[Pair[K, R]]) *RDD[Pair[K, Joined[[]L, []R]]] {
	return join[K, Joined[[]L, []R]]("CoGroup", data(left), data(right), engine.Joining{Groups: true, KeepLeft: true, KeepRight: true})
}

// Join pairs each left value with each right value of the same key.
//
// When one side is a stream's batch and the other stands alone, the latter is indexed on first use
// and the index stays with that RDD: make it once, outside the function that runs for each batch.
// The same holds for the outer joins and [CoGroup].
func Join[K comparable, L, R any](left *RDD[Pair[K, L]], right *RDD[Pair[K, R]]) *RDD[Pair[K, Joined[L, R]]] {
	return join[K, Joined[L, R]]("Join", data(left), data(right), engine.Joining{})
}

// LeftOuterJoin is [Join] that also keeps the left values with no partner.
func LeftOuterJoin[K comparable, L, R any](left *RDD[Pair[K, L]], right *RDD[Pair[K, R]]) *RDD[Pair[K, Joined[L, Optional[R]]]] {
	return join[K, Joined[L, Optional[R]]]("LeftOuterJoin", data(left), data(right), engine.Joining{KeepLeft: true})
}

// RightOuterJoin is [Join] that also keeps the right values with no partner.
func RightOuterJoin[K comparable, L, R any](left *RDD[Pair[K, L]], right *RDD[Pair[K, R]]) *RDD[Pair[K, Joined[Optional[L], R]]] {
	return join[K, Joined[Optional[L], R]]("RightOuterJoin", data(left), data(right), engine.Joining{KeepRight: true})
}

// FullOuterJoin is [Join] that also keeps the values of either side with no partner.
func FullOuterJoin[K comparable, L, R any](left *RDD[Pair[K, L]], right *RDD[Pair[K, R]]) *RDD[Pair[K, Joined[Optional[L], Optional[R]]]] {
	return join[K, Joined[Optional[L], Optional[R]]]("FullOuterJoin", data(left), data(right), engine.Joining{KeepLeft: true, KeepRight: true})
}

func join[K comparable, J any](kind string, left, right *engine.Data, j engine.Joining) *RDD[Pair[K, J]] {
	j.Key, j.Type = table.KeyFor[K](), raw.TypeFor[Pair[K, J]]()
	return wrap[Pair[K, J]](j.Apply(engine.NewOp(kind), left, right))
}
