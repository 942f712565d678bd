package dstream

import (
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/operator/window"
)

// ReduceByKeyAndWindow merges each key's values in a window with f, which must be associative. It
// keeps one partial result per key and slide, and merges those each time the window fires.
// See [Window] for the timing.
func ReduceByKeyAndWindow[K comparable, V any](s *DStream[Pair[K, V]], f func(V, V) V, length, slide time.Duration) *DStream[Pair[K, V]] {
	return wrap[Pair[K, V]](reduction[K]("ReduceByKeyAndWindow", f).ByKey(vertex(s), length, slide))
}

// ReduceByKeyAndWindowInverse is [ReduceByKeyAndWindow] with a function that takes a partial result
// out again, so that a long window costs no more than a short one. As in Spark, a key that has left
// the window stays in the result, for sums as 0, until keep returns false for it. A nil keep keeps all.
func ReduceByKeyAndWindowInverse[K comparable, V any](s *DStream[Pair[K, V]], f, inverse func(V, V) V, keep func(Pair[K, V]) bool,
	length, slide time.Duration,
) *DStream[Pair[K, V]] {
	r := reduction[K]("ReduceByKeyAndWindowInverse", f)
	r.Inverse, r.Args = engine.NewReducer(inverse), append(r.Args, inverse)
	if keep != nil {
		r.Keep = func(pair raw.Ref) bool { return keep(*raw.At[Pair[K, V]](pair)) }
	}
	return wrap[Pair[K, V]](r.ByKey(vertex(s), length, slide))
}

// CountByValueAndWindow pairs each distinct record in a window with the number of times it occurs.
func CountByValueAndWindow[T comparable](s *DStream[T], length, slide time.Duration) *DStream[Pair[T, int]] {
	return wrap[Pair[T, int]](window.CountByValue(vertex(s), table.KeyFor[T](), length, slide))
}

// ReduceByWindow merges the records of a window into one with f. An empty window stays empty.
func ReduceByWindow[T any](s *DStream[T], f func(T, T) T, length, slide time.Duration) *DStream[T] {
	return wrap[T](reduction[int]("ReduceByWindow", f).Whole(vertex(s), length, slide))
}

// ReduceByWindowInverse is ReduceByWindow with a function that takes a partial result out again.
// From the first record on every window has a result, which for a sum over an empty one is 0.
func ReduceByWindowInverse[T any](s *DStream[T], f, inverse func(T, T) T, length, slide time.Duration) *DStream[T] {
	r := reduction[int]("ReduceByWindowInverse", f)
	r.Inverse, r.Args = engine.NewReducer(inverse), append(r.Args, inverse)
	return wrap[T](r.Whole(vertex(s), length, slide))
}

// CountByWindow gives the number of records in each window, from the first record on.
func CountByWindow[T any](s *DStream[T], length, slide time.Duration) *DStream[int] {
	return wrap[int](window.Count(vertex(s), length, slide))
}

func reduction[K comparable, V any](kind string, f func(V, V) V) window.Reduction {
	return window.Reduction{Kind: kind, Combining: engine.Reducing[K](f), Merge: engine.NewReducer(f), Args: []any{f}}
}
