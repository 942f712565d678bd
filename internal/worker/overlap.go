package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
)

// This file lets an output's write go on beside the next batch, so that the cores do not idle while a
// sink commits.
//
// Invariant: at most one such write is under way, and no output begins to have an effect until it has
// succeeded. The checkpoint of its batch waits for it too. So outputs see the same order as without it.

// trailing is a write that has outlasted its job.
type trailing struct {
	vertex *graph.Vertex
	batch  graph.Time
	done   chan struct{}
	err    error // set before done is closed
}

// lane implements [graph.Lane] for one output.
type lane struct {
	*Worker
	vertex *graph.Vertex
}

func (l lane) Clear(ctx context.Context) error {
	start := l.Clock.Now()
	err := l.AwaitWrite(ctx, l.batch.Batch.Time)
	l.batch.blocked += l.Clock.Now().Sub(start)
	return err
}

func (l lane) WorthLeaving(write time.Duration) bool {
	// Another node's share of a plain output could not wait for a write on the leader.
	plain := func(v *graph.Vertex) bool { return v.Output && !v.Overlaps }
	if l.Env.Hosts() > 1 && slices.ContainsFunc(l.Graph.Vertices, plain) {
		return false
	}
	b := l.batch
	took := l.Clock.Now().Sub(b.started)
	return intake.WorthOverlapping(took-b.blocked, write, l.Graph.Interval-b.Delay-took)
}

func (l lane) Leave(write func(context.Context) error) {
	t := &trailing{vertex: l.vertex, batch: l.batch.Batch.Time, done: make(chan struct{})}
	t.err = fmt.Errorf("dstream: %w", l.vertex.Op.Errorf("%w", fault.ErrGoexit))
	l.trailing.Store(t)
	l.Go(func() {
		defer close(t.done)
		t.err = graph.Guard(l.vertex.Op, func() error { return write(l.Lifetime) })
	})
}

// AwaitWrite returns once the outputs of the batches up to t have written all, or one has failed to.
func (w *Worker) AwaitWrite(ctx context.Context, t graph.Time) error {
	latest := w.trailing.Load()
	if latest == nil || latest.batch > t { // it began after those before it had succeeded
		return nil
	}
	select {
	case <-latest.done:
		return latest.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// writing returns the output whose write is under way beside the batches, or nil.
func (w *Worker) writing() *graph.Vertex {
	latest := w.trailing.Load()
	if latest == nil {
		return nil
	}
	select {
	case <-latest.done:
		return nil
	default:
		return latest.vertex
	}
}
