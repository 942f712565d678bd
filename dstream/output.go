package dstream

import (
	"context"
	"iter"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/sink"
	"github.com/millrace/millrace/rdd"
)

// Output is an output operation. A batch runs its outputs one at a time, in the order they were added.
type Output struct{ vertex *graph.Vertex }

// Named gives the output a name, and returns o. Errors and metrics use it, and a [Sink] files its
// commits under it. The default is the operation, such as "WriteTo".
func (o *Output) Named(name string) *Output {
	o.vertex.Rename(name)
	return o
}

// ForeachRDD calls f with each batch, empty or not, and its time. The RDD is valid until f returns;
// the records that f takes from it stay valid. An error ends the job. After a crash f may get a batch
// again. On a cluster the batch is sent to the leader, and f runs there.
func (s *DStream[T]) ForeachRDD(f func(ctx context.Context, r *rdd.RDD[T], t time.Time) error) *Output {
	return &Output{sink.Foreach(vertex(s), eachRDD(f), f)}
}

// ForeachPartition calls f with each partition of each batch, empty or not, several at a time and
// where the data is. An error ends the job, and if it cuts the records short, ctx is cancelled by the
// time the loop ends. After a crash f may get a batch again.
func (s *DStream[T]) ForeachPartition(f func(ctx context.Context, records iter.Seq[T], t time.Time) error) *Output {
	return &Output{sink.ForeachPartition(vertex(s), eachPartition(f), f)}
}

// Print writes each batch's time and its first n records, or all of them if n is 0, in Spark's
// format. A record is written as fmt.Print would. See [WithStdout].
func (s *DStream[T]) Print(n int) *Output { return &Output{sink.Print(vertex(s), raw.TypeFor[T](), n)} }

//go:noinline
func eachRDD[T any](f func(context.Context, *rdd.RDD[T], time.Time) error) func(context.Context, *engine.Data, time.Time) error {
	return func(ctx context.Context, d *engine.Data, t time.Time) error { return f(ctx, rddOf[T](d), t) }
}

//go:noinline
func eachPartition[T any](f func(context.Context, iter.Seq[T], time.Time) error) func(context.Context, engine.Chunks, time.Time) error {
	return func(ctx context.Context, in engine.Chunks, t time.Time) error {
		return f(ctx, engine.Records[T](in), t)
	}
}
