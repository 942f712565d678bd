package dstream

import (
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
)

// ReduceByKeyAndWindow merges each key's values in a window with f, which must be associative. It
// keeps one partial result per key and slide, and merges those each time the window fires.
// See [Window] for the timing.
func ReduceByKeyAndWindow[K comparable, V any](s *DStream[Pair[K, V]], f func(V, V) V, length, slide time.Duration) *DStream[Pair[K, V]] {
	return wrap(newPaneWindow(s.stream(), "ReduceByKeyAndWindow", length, slide, reducer[K, V]{merge: f}, same[Pair[K, V]], same[Pair[K, V]]))
}

// ReduceByKeyAndWindowInverse is [ReduceByKeyAndWindow] with a function that takes a partial result
// out again, so that a long window costs no more than a short one. As in Spark, a key that has left
// the window stays in the result, for sums as 0, until keep returns false for it. A nil keep keeps all.
func ReduceByKeyAndWindowInverse[K comparable, V any](s *DStream[Pair[K, V]], f, inverse func(V, V) V, keep func(Pair[K, V]) bool,
	length, slide time.Duration,
) *DStream[Pair[K, V]] {
	r := reducer[K, V]{merge: f, inverse: inverse, keep: keep}
	out := newPaneWindow(s.stream(), "ReduceByKeyAndWindowInverse", length, slide, r, same[Pair[K, V]], same[Pair[K, V]])
	refuseNil(out.Node(), inverse)
	return wrap(out)
}

// CountByValueAndWindow pairs each distinct record in a window with the number of times it occurs.
func CountByValueAndWindow[T comparable](s *DStream[T], length, slide time.Duration) *DStream[Pair[T, int]] {
	r := reducer[T, int]{merge: engine.Sum, inverse: subtract, keep: func(p Pair[T, int]) bool { return p.Value != 0 }}
	ones := func(_ *engine.Op, d *engine.Data[T]) *engine.Data[Pair[T, int]] { return engine.Ones(d) }
	return wrap(newPaneWindow(s.stream(), "CountByValueAndWindow", length, slide, r, ones, same[Pair[T, int]]))
}

// ReduceByWindow merges the records of a window into one with f. An empty window stays empty.
func ReduceByWindow[T any](s *DStream[T], f func(T, T) T, length, slide time.Duration) *DStream[T] {
	return reduceByWindow(s, "ReduceByWindow", f, nil, length, slide)
}

// ReduceByWindowInverse is ReduceByWindow with a function that takes a partial result out again.
// From the first record on every window has a result, which for a sum over an empty one is 0.
func ReduceByWindowInverse[T any](s *DStream[T], f, inverse func(T, T) T, length, slide time.Duration) *DStream[T] {
	out := reduceByWindow(s, "ReduceByWindowInverse", f, inverse, length, slide)
	refuseNil(out.node(), inverse)
	return out
}

func reduceByWindow[T any](s *DStream[T], kind string, f, inverse func(T, T) T, length, slide time.Duration) *DStream[T] {
	before := func(op *engine.Op, d *engine.Data[T]) *engine.Data[Pair[int, T]] {
		return underOneKey(op, engine.Reduce(op, d, f))
	}
	return wrap(newPaneWindow(s.stream(), kind, length, slide, reducer[int, T]{merge: f, inverse: inverse}, before, values[T]))
}

// CountByWindow gives the number of records in each window, from the first record on.
func CountByWindow[T any](s *DStream[T], length, slide time.Duration) *DStream[int] {
	before := func(op *engine.Op, d *engine.Data[T]) *engine.Data[Pair[int, int]] {
		return underOneKey(op, engine.Filter(op, engine.Count(op, d), func(n int) bool { return n > 0 }))
	}
	r := reducer[int, int]{merge: engine.Sum, inverse: subtract}
	return wrap(newPaneWindow(s.stream(), "CountByWindow", length, slide, r, before, values[int]))
}

func subtract(a, b int) int { return a - b }

func same[T any](_ *engine.Op, d *engine.Data[T]) *engine.Data[T] { return d }

func values[T any](_ *engine.Op, d *engine.Data[Pair[int, T]]) *engine.Data[T] {
	return engine.Values(d)
}

func underOneKey[T any](op *engine.Op, d *engine.Data[T]) *engine.Data[Pair[int, T]] {
	return engine.Map(op, d, func(v T) Pair[int, T] { return KV(0, v) })
}

// newPaneWindow adds a reducing window over the pairs that before makes of each batch.
func newPaneWindow[T any, K comparable, V, U any](in *graph.Stream[T], kind string, length, slide time.Duration, r reducer[K, V],
	before func(*engine.Op, *engine.Data[T]) *engine.Data[Pair[K, V]],
	after func(*engine.Op, *engine.Data[Pair[K, V]]) *engine.Data[U],
) *graph.Stream[U] {
	out := graph.NewStream[U](in.Node().Graph, kind, in.Node())
	n := out.Node()
	refuseNil(n, r.merge)
	w := &paneWindow[K, V]{reducer: r}
	w.init(n, newWindowing(n, length, slide))
	out.Compute(func(b *graph.Batch) (*engine.Data[U], error) {
		if d := w.advance(b, before(n.Op, in.Data())); d != nil {
			return after(n.Op, d), nil
		}
		return nil, nil
	})
	return out
}
