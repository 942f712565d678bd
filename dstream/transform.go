package dstream

import (
	"errors"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/rdd"
)

// Transform replaces each batch by the RDD that f builds from it and the batch's time. f should
// only build; it runs on every node of a cluster, and must build the same on all.
func Transform[T, U any](s *DStream[T], f func(r *rdd.RDD[T], t time.Time) *rdd.RDD[U]) *DStream[U] {
	return transform("Transform", f, func(t time.Time) *rdd.RDD[U] { return f((*rdd.RDD[T])(s.data()), t) }, s.node())
}

// TransformWith is [Transform] for two streams of one slide.
func TransformWith[A, B, U any](a *DStream[A], b *DStream[B], f func(a *rdd.RDD[A], b *rdd.RDD[B], t time.Time) *rdd.RDD[U]) *DStream[U] {
	return transform("TransformWith", f, func(t time.Time) *rdd.RDD[U] {
		return f((*rdd.RDD[A])(a.data()), (*rdd.RDD[B])(b.data()), t)
	}, a.node(), b.node())
}

// transform adds an operator whose batches are what build returns, by calling the user's function f.
func transform[U any](kind string, f any, build func(time.Time) *rdd.RDD[U], parents ...*graph.Node) *DStream[U] {
	out := graph.NewStream[U](parents[0].Graph, kind, parents...)
	refuseNil(out.Node(), f)
	out.Compute(func(b *graph.Batch) (*engine.Data[U], error) {
		r := build(b.At())
		if r == nil {
			return nil, errors.New("its function returned nil; for no records return rdd.FromSlice of an empty slice")
		}
		return engine.In(b.Env, (*engine.Data[U])(r)), nil
	})
	return wrap(out)
}
