package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/amend"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/redact"
)

// upgrade returns the plan of a run from a checkpoint, and the function that claims the log for it.
func (e *epoch) upgrade(recovered *journal.Recovered) (*graph.Plan, claimer, error) {
	editor := amend.Edit(e.cfg.Storage, recovered)
	plan, dropped, err := editor.Upgrade(e.ctx, e.member.graph, e.cfg.Changes)
	if err != nil {
		return nil, nil, fmt.Errorf("dstream: %w", err)
	}
	for _, name := range dropped {
		e.cfg.Logger.Warn("discarding stored state", "operator", name)
	}
	if len(editor.Notes) == 0 {
		return plan, claimAs(recovered, plan), nil
	}
	return plan, func(ctx context.Context) (*journal.Log, error) {
		log, err := editor.Commit(ctx)
		for i := 0; i < len(editor.Notes) && err == nil; i++ {
			e.cfg.Logger.Info("changed the checkpoint", "change", editor.Notes[i])
		}
		return log, err
	}, nil
}

// claimer makes this process the writer of the log.
type claimer func(context.Context) (*journal.Log, error)

func claimAs(recovered *journal.Recovered, plan *graph.Plan) claimer {
	return func(ctx context.Context) (*journal.Log, error) { return recovered.Claim(ctx, plan.Manifest) }
}

// DryRun returns what a start would change in the checkpoint, or why it would fail, and changes nothing.
func (j *Job) DryRun(ctx context.Context) (notes []string, err error) {
	defer func() { err = redact.Error(err) }()
	g := j.builder.Freeze()
	if err := j.check(g); err != nil {
		return nil, err
	}
	if j.cfg.Storage == nil {
		return nil, errors.New("dstream: a dry run tries the program on its checkpoint, and the job has none; add WithCheckpoint or WithStorage")
	}
	err = journal.Steadily(ctx, j.cfg.Storage, func(recovered *journal.Recovered) (err error) {
		notes, err = j.rehearse(ctx, g, recovered)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("dstream: %w", err)
	}
	return notes, nil
}

// check returns the program's mistakes.
func (j *Job) check(g *graph.Graph) error {
	if err := j.builder.Faults(); err != nil || !g.Durable {
		return err
	}
	return j.cfg.Changes.Check(g)
}

// rehearse judges by the checkpoint that a clean stop would leave, since a running job nearly always has logged input.
func (j *Job) rehearse(ctx context.Context, g *graph.Graph, recovered *journal.Recovered) ([]string, error) {
	editor := amend.Edit(j.cfg.Storage, recovered)
	editor.Rehearsal, editor.Batches, editor.Unallocated = true, nil, nil
	plan, dropped, err := editor.Upgrade(ctx, g, j.cfg.Changes)
	if err == nil {
		err = editor.Decodes(ctx, g, plan)
	}
	if err != nil {
		return nil, err
	}
	notes := editor.Notes
	for _, name := range dropped {
		notes = append(notes, fmt.Sprintf("the state of %q is discarded", name))
	}
	if reason := amend.Edit(j.cfg.Storage, recovered).NeedsCleanStop(ctx, g, j.cfg.Changes); reason != nil {
		notes = append(notes, fmt.Sprintf("the old program must stop cleanly; after a crash, %v", reason))
	}
	return notes, nil
}

// mayTakeOver is the dry run of a node that is about to stop those of an earlier generation.
func (m *member) mayTakeOver(ctx context.Context) error {
	_, err := m.DryRun(ctx)
	return err
}
