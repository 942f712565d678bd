package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/internal/state"
)

// Commit is a dstream.Commit.
type Commit struct {
	Job, Output    string
	Time, Previous time.Time
	Epoch          int64
}

// ErrMismatch is dstream.ErrSinkMismatch.
var ErrMismatch = errors.New("the sink and the checkpoint do not belong together")

// Target is a user's sink, with its methods as functions.
type Target struct {
	Sink    any // may be an io.Closer, and may validate itself
	Recover func(ctx context.Context, c Commit) (Commit, error)
	Write   func(ctx context.Context, c Commit, rows raw.Slice) error
	// CheckRows is nil unless the sink can tell which rows it refuses.
	CheckRows func(ctx context.Context, c Commit, rows raw.Slice) (map[int]error, error)
	// Letters, if set, takes those rows. Type is set in it, and is that of a dstream.Letter.
	Letters *Target
	Type    *raw.Type
}

// WriteTo writes each batch that has records to a target, once.
func WriteTo(in *graph.Vertex, target Target) *graph.Vertex {
	spec := graph.Spec{
		Kind: "WriteTo", Output: true, Overlaps: true, Inputs: []graph.Edge{{From: in, Mode: graph.Gather}},
		Tables: []state.Spec{state.NotesSpec(graph.LedgerTable, raw.TypeFor[graph.Time]())},
	}
	spec.Tolerance.Able = target.CheckRows != nil
	for t := &target; t != nil; t = t.Letters {
		spec.Validate(t.Sink)
		if t.Sink == nil {
			spec.Faultf("the sink is nil")
		}
	}
	if target.Letters != nil && target.CheckRows == nil {
		spec.Faultf("its sink is no RowChecker, so it would never have a dead letter; use WriteTo")
	}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		w := &writer{Context: c, target: target, ledger: state.Notes[graph.Time]{Table: c.Tables[graph.LedgerTable].(*state.Shared)}}
		if target.Letters != nil {
			w.letters = &writer{Context: c, target: *target.Letters, ledger: w.ledger, suffix: lettersSuffix}
		}
		return w, nil
	}
	return graph.Add(spec)
}

// writer runs the commit protocol of one output, on the leader.
type writer struct {
	*graph.Context
	target  Target
	ledger  state.Notes[graph.Time] // under the job's id, the last batch known to be in the sink
	outside graph.Outside
	calls   graph.Calls
	letters *writer // of the dead letters; nil for none
	suffix  string  // of the output's name and the ledger's keys

	built bool
	// The rest belongs to the write that is under way, which may outlast its batch.
	known     graph.Time // the last batch known to be in the sink, if wrote; the ledger gets it from here
	wrote     bool
	inherited bool          // only a job before a restore has seen that
	took      time.Duration // of the latest Write that succeeded
	recovered bool          // last is what the sink holds
	last      Commit
	unsettled []graph.Time // the batches that may be in the sink though the ledger does not say so
}

func (w *writer) Open(outside graph.Outside) error {
	w.outside = outside
	w.known, w.wrote, w.inherited = w.recall()
	for _, b := range outside.Plan.Batches {
		w.unsettled = append(w.unsettled, b.Time)
	}
	if w.Env.Self() == 0 {
		w.calls = graph.NewCalls(w.Context, outside, w.target.Sink)
	}
	if w.letters != nil {
		return w.letters.Open(outside)
	}
	return nil
}

func (w *writer) Build(b *graph.Batch) (*engine.Data, error) {
	// A new sink may be an old one that has passed its name on, which shows only in the sink of that name.
	// So all are checked before any gets a batch again.
	// Likewise after a restore, which is made again if any sink refuses it.
	plan, first := w.outside.Plan, !w.built
	w.built = true
	if plan.NewSinks && b.Time <= plan.Logged() || first && len(plan.Manifest.Ancestors) > 0 {
		b.Always(func(ctx context.Context) error {
			if w.Env.Self() != 0 {
				return nil
			}
			if err := w.dispatch(ctx, b.Moment, nil, raw.Slice{}); err != nil {
				return w.Op.Errorf("%w", err)
			}
			return nil
		})
	}
	b.Job = func(ctx context.Context) error {
		rows, err := engine.CollectHere(ctx, w.Op, b.Inputs[0])
		if err != nil || w.Env.Self() != 0 {
			return err
		}
		return w.dispatch(ctx, b.Moment, b.Inputs[0], rows)
	}
	return nil, nil
}

func (w *writer) write(ctx context.Context, at graph.Moment, rows raw.Slice) error {
	var retained int64
	defer func() { _ = w.Retain(-retained) }() // less cannot be too much
	return w.outside.Retry(ctx, func(tries int) error {
		err := w.calls.Do(ctx, func() error { return w.try(ctx, at, rows) })
		if err != nil && tries == 1 {
			retained = clone.Size(cmp.Or(w.target.Type, w.Inputs[0].From.Type))(rows)
			return errors.Join(err, retry.Permanent(w.Retain(retained)))
		}
		return err
	})
}

// commit returns the commit of a batch, given what the sink holds.
func (w *writer) commit(at graph.Moment) Commit {
	return Commit{Job: w.outside.Plan.Manifest.Job, Output: w.outside.Plan.OutputName(w.Op.Name) + w.suffix, Epoch: w.outside.Epoch, Time: at.At(), Previous: w.last.Time}
}

// has reports whether the sink holds a batch.
func (w *writer) has(at graph.Moment) bool { return w.ours() && !w.last.Time.Before(at.At()) }

func (w *writer) try(ctx context.Context, at graph.Moment, rows raw.Slice) (err error) {
	if !w.recovered {
		c := w.commit(at)
		c.Time, c.Previous = time.Time{}, time.Time{}
		if w.last, err = w.target.Recover(ctx, c); err != nil {
			return err
		}
		if err := w.check(); err != nil {
			return retry.Permanent(fmt.Errorf("%w: %w", ErrMismatch, err))
		}
		w.recovered = true
		w.note()
	}
	if w.has(at) || rows.Len == 0 {
		return nil
	}
	c := w.commit(at)
	w.recovered, w.unsettled = false, []graph.Time{at.Time}
	start := w.outside.Now()
	err = marking(w.Op, func() error { return w.target.Write(ctx, c, rows) })
	if err != nil {
		return err
	}
	w.recovered, w.last, w.took = true, c, w.outside.Now().Sub(start)
	w.note()
	return nil
}

// ours reports whether the sink's last commit is a batch of this job.
func (w *writer) ours() bool {
	return w.outside.Plan.Manifest.Shares(w.last.Job, graph.Time(w.last.Time.UnixMilli()))
}

// note takes the sink's last commit as known, if it is this job's.
func (w *writer) note() {
	if w.ours() {
		w.known, w.wrote, w.inherited = graph.Time(w.last.Time.UnixMilli()), true, false
	}
}

// recall returns the last batch that the ledger has. It is inherited if only a job before a restore has seen it.
func (w *writer) recall() (batch graph.Time, wrote, inherited bool) {
	manifest := &w.outside.Plan.Manifest
	batch, wrote = w.ledger.Get(manifest.Job + w.suffix)
	if wrote {
		return batch, true, false
	}
	for _, ancestor := range slices.Backward(manifest.Ancestors) {
		batch, wrote = w.ledger.Get(ancestor.Job + w.suffix)
		if wrote {
			break
		}
	}
	return batch, wrote, len(manifest.Ancestors) > 0
}

// check compares the sink's last commit with what the checkpoint knows. A job without a checkpoint
// leaves nothing to go on from, so any job may follow it.
func (w *writer) check() error {
	manifest := &w.outside.Plan.Manifest
	known, wrote, inherited := w.known, w.wrote, w.inherited
	empty := w.last.Job == "" || strings.HasPrefix(w.last.Job, graph.TransientJob)
	switch stored, ours := graph.Time(w.last.Time.UnixMilli()), w.ours(); {
	case inherited && empty:
		return nil
	case inherited && !ours && manifest.Related(w.last.Job):
		return w.outside.Plan.MayRewind(w.Context, stored)
	case !ours && !empty:
		return fmt.Errorf("the sink was last written by job %s, and this is job %s; "+
			"use that job's checkpoint, or give this output another name or destination", w.last.Job, manifest.Job)
	case wrote && (!ours || stored < known):
		return fmt.Errorf("batch %d was committed, and the sink no longer has that commit; "+
			"restore the sink, or give this output another name to go on without its earlier rows", known)
	// Each refused start logs a later batch, so it is not enough that the log reaches past the commit.
	case ours && stored != known && (wrote || stored > manifest.Time) && !slices.Contains(w.unsettled, stored):
		return fmt.Errorf("the sink has batch %d, which this checkpoint has not written; it is an old copy, "+
			"so use the latest, or make a checkpoint of it with `millrace restore -rewind-sinks`", stored)
	}
	return nil
}
