package dstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// Sink is a destination that takes each batch exactly once. It does so by storing, with a batch's
// rows and in the same transaction, the [Commit] that they came under. The job decides from the last
// one what to skip, and tries every error again with backoff unless it is [Permanent].
//
// A sink gets one call at a time, and serves one output. If it is an io.Closer, it is closed when the
// job ends or, on a cluster, its node stops leading; Recover may follow.
type Sink[T any] interface {
	// Recover returns the last commit stored for c.Output, by any job, or the zero Commit if there is
	// none. It is called before the first Write and after each one that fails, and must finish or undo
	// what that left half done. c has no times.
	Recover(ctx context.Context, c Commit) (last Commit, err error)
	// Write stores rows and c, both or neither. It must fail unless the last stored commit has the
	// time c.Previous. There is at least one row, and the slice is not the sink's to change or keep.
	Write(ctx context.Context, c Commit, rows []T) error
}

// Commit identifies one batch of one output. A sink has to store Job and Time, under Output.
type Commit struct {
	Job      string    // random, and made with the checkpoint; without one, made at each start
	Output   string    // the output's name
	Time     time.Time // the batch's, in whole milliseconds
	Previous time.Time // the Time of the sink's last commit; zero if it has none
	Epoch    int64     // rises with each start and each change of a cluster; 0 without a checkpoint
}

// ErrSinkMismatch says that a sink's last commit and the checkpoint do not belong together, so that
// going on would lose or repeat output.
var ErrSinkMismatch = errors.New("the sink and the checkpoint do not belong together")

// WriteTo writes each batch that has records to sink, once, across crashes too if the job has a
// checkpoint. While the sink fails, the batch waits and input is held back.
func (s *DStream[T]) WriteTo(sink Sink[T]) *Output {
	w := &sinkWriter[T]{sink: sink, size: clone.Size[T]()}
	o := newOutput(s, "WriteTo", w.write)
	w.node = &o.node
	w.node.Keep(graph.LedgerTable, &w.ledger)
	w.node.Open = w.open
	validate(w.node, sink)
	if sink == nil {
		w.node.Faultf("the sink is nil")
	}
	return o
}

// sinkWriter runs the commit protocol of one output, on the leader.
type sinkWriter[T any] struct {
	sink   Sink[T]
	node   *graph.Node
	size   func([]T) int64
	ledger state.Shared[string, graph.Time] // under the job's id, the last batch known to be in the sink

	mu        sync.Mutex // held during calls of the sink
	recovered bool       // last is what the sink holds
	last      Commit
	unsettled []graph.Time // the batches that may be in the sink though the ledger does not say so
}

func (w *sinkWriter[T]) open(_ context.Context, r *graph.Run) error {
	w.recovered, w.unsettled = false, nil
	for _, b := range r.Plan.Batches {
		w.unsettled = append(w.unsettled, b.Time)
	}
	if closer, ok := w.sink.(io.Closer); ok && r.Env.Self() == 0 {
		w.node.CloseAtEnd(r, &w.mu, closer)
	}
	return nil
}

func (w *sinkWriter[T]) write(ctx context.Context, b *graph.Batch, op *engine.Op, d *engine.Data[T]) error {
	rows, err := engine.CollectOnLeader(ctx, op, d)
	if err != nil || b.Env.Self() != 0 {
		return err
	}
	var retained int64
	defer func() { b.Retained.Add(-retained) }()
	return w.node.Retry(ctx, b.Run, func(tries int) error {
		err := w.try(ctx, b, rows)
		if err != nil && tries == 1 {
			retained = w.size(rows)
			return errors.Join(err, Permanent(w.node.Retain(b.Run, retained)))
		}
		return err
	})
}

func (w *sinkWriter[T]) try(ctx context.Context, b *graph.Batch, rows []T) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx) // the sink may be closed
	}
	c := Commit{Job: b.Plan.Manifest.Job, Output: w.node.Op.Name, Epoch: b.Store.Epoch}
	if !w.recovered {
		if w.last, err = w.sink.Recover(ctx, c); err != nil {
			return err
		}
		if err := w.check(c.Job, b.Plan.Manifest.Time); err != nil {
			return Permanent(fmt.Errorf("%w: %w", ErrSinkMismatch, err))
		}
		w.recovered = true
		w.note(c.Job)
	}
	c.Time, c.Previous = b.At(), w.last.Time
	if written := w.last.Job == c.Job && !w.last.Time.Before(c.Time); len(rows) > 0 && !written {
		w.recovered, w.unsettled = false, []graph.Time{b.Time}
		if err := w.sink.Write(ctx, c, rows); err != nil {
			return err
		}
		w.recovered, w.last = true, c
		w.note(c.Job)
	}
	return nil
}

// note enters the sink's last commit in the ledger, if it is this job's.
func (w *sinkWriter[T]) note(job string) {
	stored := graph.Time(w.last.Time.UnixMilli())
	if known, _ := w.ledger.Get(job); w.last.Job == job && known != stored {
		w.ledger.Set(job, stored)
	}
}

// check compares the sink's last commit with what the checkpoint knows. A job without a checkpoint
// leaves nothing to go on from, so any job may follow it.
func (w *sinkWriter[T]) check(job string, checkpointed graph.Time) error {
	known, wrote := w.ledger.Get(job)
	switch stored, ours := graph.Time(w.last.Time.UnixMilli()), w.last.Job == job; {
	case !ours && w.last.Job != "" && !strings.HasPrefix(w.last.Job, graph.TransientJob):
		return fmt.Errorf("the sink was last written by job %s, and this is job %s; "+
			"use that job's checkpoint, or give this output another name or destination", w.last.Job, job)
	case wrote && (!ours || stored < known):
		return fmt.Errorf("batch %d was committed, and the sink no longer has that commit; "+
			"restore the sink, or give this output another name to go on without its earlier rows", known)
	// Each refused start logs a later batch, so it is not enough that the log reaches past the commit.
	case ours && stored != known && (wrote || stored > checkpointed) && !slices.Contains(w.unsettled, stored):
		return fmt.Errorf("the sink has batch %d, which this checkpoint has not written; it is an old copy, so use the latest", stored)
	}
	return nil
}
