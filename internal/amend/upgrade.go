package amend

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

// Changes are what a program says about how it differs from those before it.
type Changes struct {
	Dropped    []string          // operators whose stored state may be discarded
	Renamed    map[string]string // the new name of each old one
	Migrations []Migration
}

// Migration converts an operator's state from one type to another.
type Migration struct {
	Operator string
	codec.Migration
}

// Check returns the mistakes in c that show without a checkpoint.
func (c Changes) Check(g *graph.Graph) error {
	stored, faults := g.Stored(), []error(nil)
	check := func(option, name string) {
		if !slices.ContainsFunc(stored, func(op journal.Operator) bool { return op.Name == name }) {
			faults = append(faults, fmt.Errorf("dstream: %s: the program has no operator named %q that stores anything", option, name))
		}
	}
	for _, name := range c.Renamed {
		check("WithRenamed", name)
	}
	for _, m := range c.Migrations {
		check("WithMigration", m.Operator)
	}
	return errors.Join(faults...)
}

// mismatch says that the program does not fit, as opposed to a failure to read or write.
type mismatch struct{ error }

func (m mismatch) Unwrap() error { return m.error }

// Upgrade makes the checkpoint one of the graph's, and returns the plan of a run from it and the operators whose state is
// discarded. An error that is a [graph.ErrIncompatible] says why that cannot be.
func (e *Editor) Upgrade(ctx context.Context, g *graph.Graph, c Changes) (plan *graph.Plan, dropped []string, err error) {
	plan, dropped, conversions, err := e.fit(ctx, g, c)
	if errors.As(err, new(mismatch)) {
		err = fmt.Errorf("%w in %v:\n%w", graph.ErrIncompatible, e.store, err)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := e.convert(ctx, conversions); err != nil {
		return nil, nil, fmt.Errorf("migrating %w", err)
	}
	err = e.flush(ctx)
	plan.Manifest = e.Manifest
	return plan, dropped, err
}

// fit is all of an upgrade but the converting of entries, which is not begun for a program that is refused.
func (e *Editor) fit(ctx context.Context, g *graph.Graph, c Changes) (plan *graph.Plan, dropped []string, conversions []conversion, err error) {
	err = e.renameOnce(ctx, c.Renamed)
	if err == nil {
		err = e.move(ctx, g)
	}
	if err == nil {
		conversions, err = e.planMigrations(g, c.Migrations)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	intervalErr := e.changeInterval(graph.Time(g.Interval.Milliseconds()))
	plan = &graph.Plan{Manifest: e.Manifest, Batches: e.Batches, Unallocated: e.Unallocated}
	dropped, err = plan.Upgrade(g, c.Dropped)
	if err := errors.Join(intervalErr, err); err != nil {
		return nil, nil, nil, mismatch{err}
	}
	e.Manifest = plan.Manifest
	return plan, dropped, conversions, nil
}

// renameOnce applies the renames that no earlier run has.
func (e *Editor) renameOnce(ctx context.Context, renamed map[string]string) error {
	due := map[string]string{}
	for old, name := range renamed {
		if e.has(old) && !e.has(name) {
			due[old] = name
		}
	}
	if len(due) == 0 {
		return nil
	}
	return e.Rename(ctx, due)
}

// changeInterval moves the job to the ticks of another interval.
//
// Batch times are multiples of the interval, while operators count their steps and slides in the time of the windows,
// from the job's zero time. So that time is shifted by less than an interval, to make the next batch one of its steps.
// Every slide is a multiple of both intervals, so each window fires at the tick that it would have.
func (e *Editor) changeInterval(now graph.Time) error {
	m := &e.Manifest
	was := m.Interval
	if was == now {
		return nil
	}
	m.Interval = now
	e.notef("the batch interval was %v and is now %v", graph.Duration(was), graph.Duration(now))
	switch {
	case was%now == 0: // every old tick is a new one too
		return nil
	case len(e.Batches) > 0:
		return fmt.Errorf("the batch interval was %v and is now %v, and batches of the old one are still to be replayed; "+
			"let the old program stop cleanly first, or choose an interval that divides the old one", graph.Duration(was), graph.Duration(now))
	}
	nextBatch := m.Time - m.Time%now + now
	m.Shift = graph.Moment{Zero: m.Zero}.Next(m.Time+m.Shift, now) - nextBatch
	return nil
}

// planMigrations changes the schemas of the tables that hold a migration's old type, and returns what is to be converted.
func (e *Editor) planMigrations(g *graph.Graph, migrations []Migration) (conversions []conversion, _ error) {
	for _, current := range g.Stored() {
		op, _ := e.Operator(current.Name)
		for _, now := range current.Tables {
			if op == nil || tableOf(op, now.Name) == nil || now.Name == graph.RecordsTable {
				continue
			}
			t := tableOf(op, now.Name)
			c := conversion{operator: op.Name, was: *t, verb: "migrated"}
			for _, m := range migrations {
				if m.Operator != op.Name {
					continue
				}
				rewrite, err := m.Plan(t.Value, now.Value)
				if err != nil {
					return nil, err
				}
				if rewrite != nil {
					c.rewrites, t.Value = append(c.rewrites, rewrite), rewrite.Schema
				}
			}
			if c.rewrites != nil {
				conversions = append(conversions, c)
			}
		}
	}
	return conversions, nil
}

// Decodes returns an error if the graph cannot read a stored value. A schema cannot show that for a type with an
// encoding of its own. plan is what [Editor.Upgrade] has returned.
func (e *Editor) Decodes(ctx context.Context, g *graph.Graph, plan *graph.Plan) error {
	for _, v := range g.Vertices {
		for i, spec := range v.Tables {
			err := e.Entries(ctx, plan.TableIDs(v.Op.Name)[i], nil, func(entry Entry) error {
				return graph.Guard(v.Op, func() error { return spec.Decodes(entry.Key, entry.Value) })
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// NeedsCleanStop is for a program that fits the checkpoint of a clean stop. It returns why it would not fit that of a
// crash, in which every source has logged input, or nil if it would. It leaves e of no further use.
func (e *Editor) NeedsCleanStop(ctx context.Context, g *graph.Graph, c Changes) error {
	unfinished := messages.Batch{Time: e.Manifest.Time + e.Manifest.Interval}
	for _, op := range e.Manifest.Operators {
		if tableOf(&op, graph.PositionsTable) != nil || tableOf(&op, graph.RecordsTable) != nil {
			unfinished.Blocks = append(unfinished.Blocks, messages.ReceivedBlockInfo{ID: messages.BlockID{Stream: op.Name}})
		}
	}
	e.Rehearsal, e.Batches = true, []messages.Batch{unfinished}
	_, _, _, err := e.fit(ctx, g, c)
	return err
}
