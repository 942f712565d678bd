// Package sink holds the outputs: the user's callbacks, printing, and the exactly-once protocols of sinks.
package sink

import (
	"context"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
)

// output adds an output that calls run for each batch, on every node.
func output(spec graph.Spec, run func(ctx context.Context, c *graph.Context, b *graph.Batch) error) *graph.Vertex {
	spec.Output, spec.Tolerance = true, graph.Skipping
	return operator.Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		b.Job = func(ctx context.Context) error { return run(ctx, c, b) }
		return nil, nil
	})
}

// Foreach calls each with every batch, on the leader. It calls the user's function f.
func Foreach(in *graph.Vertex, each func(context.Context, *engine.Data, time.Time) error, f any) *graph.Vertex {
	spec := graph.Spec{Kind: "ForeachRDD", Inputs: graph.Reading(in), Sends: []engine.Cargo{{Type: in.Type}}}
	spec.RefuseNil(f)
	return output(spec, func(ctx context.Context, c *graph.Context, b *graph.Batch) (err error) {
		d := b.Inputs[0]
		if c.Env.Nodes > 1 || c.Env.Hosts() > 1 {
			d, err = engine.OnLeaderAlone(ctx, c.Op, d)
		}
		if err == nil && d != nil {
			d.Env().Within(c.Op, false, func() { err = each(ctx, d, b.At()) })
		}
		return err
	})
}

// ForeachPartition calls each with every partition, where it is. It calls the user's function f.
func ForeachPartition(in *graph.Vertex, each func(context.Context, engine.Chunks, time.Time) error, f any) *graph.Vertex {
	spec := graph.Spec{Kind: "ForeachPartition", Inputs: graph.Reading(in)}
	spec.RefuseNil(f)
	return output(spec, func(ctx context.Context, c *graph.Context, b *graph.Batch) error {
		return engine.ForeachPartition(ctx, c.Op, b.Inputs[0], func(ctx context.Context, chunks engine.Chunks) error { return each(ctx, chunks, b.At()) })
	})
}
