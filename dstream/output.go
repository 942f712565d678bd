package dstream

import (
	"context"
	"iter"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/rdd"
)

// Output is an output operation. A batch runs its outputs one at a time, in the order they were added.
type Output struct{ node graph.Node }

// Named gives the output a name, and returns o. Errors and metrics use it, and a [Sink] files its
// commits under it. The default is the operation, such as "WriteTo".
func (o *Output) Named(name string) *Output {
	o.node.Rename(name)
	return o
}

// newOutput adds an output that calls run for each batch of s, on every node.
func newOutput[T any](s *DStream[T], kind string, run func(ctx context.Context, b *graph.Batch, op *engine.Op, d *engine.Data[T]) error) *Output {
	o := &Output{}
	n := &o.node
	n.Init(s.node().Graph, kind, s.node())
	n.Output, n.Sends = true, engine.Sendable[T]
	n.Build = func(b *graph.Batch) error {
		b.AddJob(n, func(ctx context.Context) error { return run(ctx, b, n.Op, s.data()) })
		return nil
	}
	return o
}

// ForeachRDD calls f with each batch, empty or not, and its time. The RDD is valid until f returns;
// the records that f takes from it stay valid. An error ends the job. After a crash f may get a batch
// again. On a cluster the batch is sent to the leader, and f runs there.
func (s *DStream[T]) ForeachRDD(f func(ctx context.Context, r *rdd.RDD[T], t time.Time) error) *Output {
	o := newOutput(s, "ForeachRDD", func(ctx context.Context, b *graph.Batch, op *engine.Op, d *engine.Data[T]) error {
		if b.Env.Nodes() > 1 {
			records, err := engine.CollectOnLeader(ctx, op, d)
			if err != nil || b.Env.Self() != 0 {
				return err
			}
			d = engine.FromSlice(b.Env.Alone(), records)
		}
		return f(ctx, (*rdd.RDD[T])(d), b.At())
	})
	refuseNil(&o.node, f)
	return o
}

// ForeachPartition calls f with each partition of each batch, empty or not, several at a time and
// where the data is. An error ends the job, and if it cuts the records short, ctx is cancelled by the
// time the loop ends. After a crash f may get a batch again.
func (s *DStream[T]) ForeachPartition(f func(ctx context.Context, records iter.Seq[T], t time.Time) error) *Output {
	o := newOutput(s, "ForeachPartition", func(ctx context.Context, b *graph.Batch, op *engine.Op, d *engine.Data[T]) error {
		return engine.ForeachPartition(ctx, op, d, func(ctx context.Context, records iter.Seq[T]) error { return f(ctx, records, b.At()) })
	})
	o.node.Sends = nil
	refuseNil(&o.node, f)
	return o
}
