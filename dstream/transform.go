package dstream

import (
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/rdd"
)

// Transform replaces each batch by the RDD that f builds from it and the batch's time. f should
// only build; it runs on every node of a cluster, and must build the same on all.
func Transform[T, U any](s *DStream[T], f func(r *rdd.RDD[T], t time.Time) *rdd.RDD[U]) *DStream[U] {
	build := func(in []*engine.Data, t time.Time) *engine.Data { return dataOf(f(rddOf[T](in[0]), t)) }
	return wrap[U](operator.Transform("Transform", raw.TypeFor[U](), build, f, vertex(s)))
}

// TransformWith is [Transform] for two streams of one slide.
func TransformWith[A, B, U any](a *DStream[A], b *DStream[B], f func(a *rdd.RDD[A], b *rdd.RDD[B], t time.Time) *rdd.RDD[U]) *DStream[U] {
	build := func(in []*engine.Data, t time.Time) *engine.Data {
		return dataOf(f(rddOf[A](in[0]), rddOf[B](in[1]), t))
	}
	return wrap[U](operator.Transform("TransformWith", raw.TypeFor[U](), build, f, vertex(a), vertex(b)))
}

func rddOf[T any](d *engine.Data) *rdd.RDD[T] { return (*rdd.RDD[T])(engine.Typed[T](d)) }

func dataOf[T any](r *rdd.RDD[T]) *engine.Data { return engine.Erased((*engine.Of[T])(r)) }
