package dstream

import (
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
)

// MapValues applies f to each value.
func MapValues[K, V, W any](s *DStream[Pair[K, V]], f func(V) W) *DStream[Pair[K, W]] {
	return wrap[Pair[K, W]](operator.Narrow(vertex(s), "MapValues", engine.MapValuesLoop[K](f), f))
}

// FlatMapValues pairs each key with every value that f returns for it.
func FlatMapValues[K, V, W any](s *DStream[Pair[K, V]], f func(V) []W) *DStream[Pair[K, W]] {
	return wrap[Pair[K, W]](operator.Narrow(vertex(s), "FlatMapValues", engine.FlatMapValuesLoop[K](f), f))
}

// GroupByKey gathers each key's values in a batch, in order.
func GroupByKey[K comparable, V any](s *DStream[Pair[K, V]]) *DStream[Pair[K, []V]] {
	return wrap[Pair[K, []V]](operator.GroupByKey(vertex(s), table.KeyFor[K]()))
}

// ReduceByKey merges each key's values in a batch with f, which must be associative.
func ReduceByKey[K comparable, V any](s *DStream[Pair[K, V]], f func(V, V) V) *DStream[Pair[K, V]] {
	return wrap[Pair[K, V]](operator.Combine(vertex(s), "ReduceByKey", engine.Reducing[K](f), f))
}

// CombineByKey turns a key's first value in each partition into a C with create, adds its other
// values there with add, and joins the partitions' results with merge.
func CombineByKey[K comparable, V, C any](s *DStream[Pair[K, V]], create func(V) C, add func(C, V) C, merge func(C, C) C) *DStream[Pair[K, C]] {
	return wrap[Pair[K, C]](operator.Combine(vertex(s), "CombineByKey", engine.Folding[K](create, add, merge), create, add, merge))
}

// CoGroup gathers, for each key in a batch of either stream, its values in both. They have one slide.
func CoGroup[K comparable, L, R any](left *DStream[Pair[K, L]], right *DStream[Pair[K, R]]) *DStream[Pair[K, Joined[[]L, []R]]] {
	return join[K, Joined[[]L, []R]]("CoGroup", vertex(left), vertex(right), engine.Joining{Groups: true, KeepLeft: true, KeepRight: true})
}

// Join pairs each left value with each right value of the same key and batch. The streams have one
// slide. To join with data that changes, use package table; with a fixed RDD, [Transform] and rdd.Join.
func Join[K comparable, L, R any](left *DStream[Pair[K, L]], right *DStream[Pair[K, R]]) *DStream[Pair[K, Joined[L, R]]] {
	return join[K, Joined[L, R]]("Join", vertex(left), vertex(right), engine.Joining{})
}

// LeftOuterJoin is [Join] that also keeps the left values with no partner.
func LeftOuterJoin[K comparable, L, R any](left *DStream[Pair[K, L]], right *DStream[Pair[K, R]]) *DStream[Pair[K, Joined[L, Optional[R]]]] {
	return join[K, Joined[L, Optional[R]]]("LeftOuterJoin", vertex(left), vertex(right), engine.Joining{KeepLeft: true})
}

// RightOuterJoin is [Join] that also keeps the right values with no partner.
func RightOuterJoin[K comparable, L, R any](left *DStream[Pair[K, L]], right *DStream[Pair[K, R]]) *DStream[Pair[K, Joined[Optional[L], R]]] {
	return join[K, Joined[Optional[L], R]]("RightOuterJoin", vertex(left), vertex(right), engine.Joining{KeepRight: true})
}

// FullOuterJoin is [Join] that also keeps the values of either side with no partner.
func FullOuterJoin[K comparable, L, R any](left *DStream[Pair[K, L]], right *DStream[Pair[K, R]]) *DStream[Pair[K, Joined[Optional[L], Optional[R]]]] {
	return join[K, Joined[Optional[L], Optional[R]]]("FullOuterJoin", vertex(left), vertex(right), engine.Joining{KeepLeft: true, KeepRight: true})
}

func join[K comparable, J any](kind string, left, right *graph.Vertex, j engine.Joining) *DStream[Pair[K, J]] {
	j.Key, j.Type = table.KeyFor[K](), raw.TypeFor[Pair[K, J]]()
	return wrap[Pair[K, J]](operator.Join(kind, left, right, j))
}
