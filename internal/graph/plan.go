package graph

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

// ErrIncompatible says that a checkpoint holds something that the program could not read whole.
var ErrIncompatible = errors.New("the program does not fit its checkpoint")

// Tables that need not outlive their operator.
const (
	// LedgerTable is a sink's last commit, which the sink holds too.
	LedgerTable = "last commit"
	// recordsTable is the type of a receiver's logged blocks. It has no entries.
	recordsTable = "records"
)

// TransientJob begins the id of a job that has no checkpoint, and so no later run.
const TransientJob = "run-"

// Plan is where a run begins. It is plain data, the same on every node.
type Plan struct {
	Manifest    journal.Manifest // describes this program's operators
	Batches     []messages.Batch // logged after the checkpoint, to be replayed
	Unallocated []messages.ReceivedBlockInfo
}

// Logged returns the time of the last batch that any run has begun.
func (p *Plan) Logged() Time {
	if len(p.Batches) > 0 {
		return p.Batches[len(p.Batches)-1].Time
	}
	return p.Manifest.Time
}

// Pending returns the logged blocks of a stream that the checkpoint does not cover, in order.
func (p *Plan) Pending(stream string) (blocks []messages.ReceivedBlockInfo) {
	for _, b := range p.Batches {
		blocks = append(blocks, b.Blocks...)
	}
	return slices.DeleteFunc(append(blocks, p.Unallocated...), func(b messages.ReceivedBlockInfo) bool {
		return b.ID.Stream != stream
	})
}

// Resume reads the checkpoint, if there is one, and checks that the frozen graph fits it. It changes
// nothing. The Recovered is for claiming the log, and is nil without storage.
func (g *Graph) Resume(ctx context.Context) (*Plan, *journal.Recovered, error) {
	interval, now := Time(g.Interval.Milliseconds()), Time(g.Clock.Now().UnixMilli())
	zero := now - now%interval
	plan := &Plan{Manifest: journal.Manifest{Job: rand.Text(), Interval: interval, Zero: zero, Time: zero}}
	if g.Storage == nil {
		plan.Manifest.Job = TransientJob + plan.Manifest.Job
		return plan, nil, nil
	}
	recovered, err := journal.Recover(ctx, g.Storage)
	if err != nil {
		return nil, nil, fmt.Errorf("dstream: reading the checkpoint in %v: %w", g.Storage, err)
	}
	if recovered.Manifest != nil {
		plan = &Plan{*recovered.Manifest, recovered.Batches, recovered.Unallocated}
	}
	if err := g.upgrade(plan, interval); err != nil {
		return nil, nil, fmt.Errorf("dstream: %w in %v:\n%w", ErrIncompatible, g.Storage, err)
	}
	return plan, recovered, nil
}

// upgrade replaces the manifest's operators by the graph's. A table keeps its id, and so its
// entries, if its operator has the same name and fits.
func (g *Graph) upgrade(plan *Plan, interval Time) error {
	m := &plan.Manifest
	var faults []error
	if m.Interval != interval {
		faults = append(faults, fmt.Errorf("the batch interval was %v and is now %v; set it back, or start afresh in another directory",
			Duration(m.Interval), g.Interval))
	}
	stored := m.Operators
	m.Operators = g.Operators()
	kept := map[[2]string]uint32{}
	for _, old := range stored {
		pending := len(plan.Pending(old.Name)) > 0
		at := slices.IndexFunc(m.Operators, func(op journal.Operator) bool { return op.Name == old.Name })
		change := "is gone from the program; put it back, or give its name to the operator that replaces it with Named"
		if at >= 0 {
			change = difference(old, m.Operators[at])
		}
		switch {
		case change == "":
			for _, t := range old.Tables {
				kept[[2]string{old.Name, t.Name}] = t.ID
			}
		case pending && at >= 0:
			faults = append(faults, fmt.Errorf("%q %s, or let the old program finish its logged input with a clean stop first", old.Name, change))
		case slices.Contains(g.Dropped, old.Name):
			g.Logger.Warn("discarding stored state", "operator", old.Name)
		case pending:
			faults = append(faults, fmt.Errorf("%q %s, or let the old program finish its logged input with a clean stop first, "+
				"or discard that input with WithDroppedState(%[1]q)", old.Name, change))
		case slices.ContainsFunc(old.Tables, func(t journal.Table) bool { return t.Name != LedgerTable && t.Name != recordsTable }):
			faults = append(faults, fmt.Errorf("%q %s, or discard its state with WithDroppedState(%[1]q)", old.Name, change))
		}
	}
	for _, op := range m.Operators {
		for i, t := range op.Tables {
			id, ok := kept[[2]string{op.Name, t.Name}]
			if !ok {
				id = m.NextTable
				m.NextTable++
			}
			op.Tables[i].ID = id
		}
	}
	return errors.Join(faults...)
}

// Operators describes the nodes that store something. Their tables have no ids yet.
func (g *Graph) Operators() (operators []journal.Operator) {
	for _, n := range g.live {
		if len(n.tables) == 0 {
			continue
		}
		op := journal.Operator{Name: n.Op.Name, Kind: n.Kind, Settings: n.Settings}
		for _, t := range n.tables {
			key, value, _ := t.Schema() // Freeze has checked it
			op.Tables = append(op.Tables, journal.Table{Name: t.name, Key: key, Value: value})
		}
		operators = append(operators, op)
	}
	return operators
}

// difference says why now cannot take over what old stored, or returns "".
func difference(old, now journal.Operator) string {
	const undo = "; change it back"
	if old.Kind != now.Kind {
		return fmt.Sprintf("was a %s and is now a %s%s", old.Kind, now.Kind, undo)
	}
	if old.Settings != now.Settings {
		return fmt.Sprintf("had %s and now has %s%s", old.Settings, now.Settings, undo)
	}
	for _, was := range old.Tables {
		at := slices.IndexFunc(now.Tables, func(t journal.Table) bool { return t.Name == was.Name })
		if at < 0 {
			return fmt.Sprintf("no longer keeps its %s%s", was.Name, undo)
		}
		// A key's group follows from its fields, so keys may not change at all.
		if is := now.Tables[at]; was.Key != is.Key {
			return fmt.Sprintf("had keys of type %s and now has %s%s", was.Key, is.Key, undo)
		} else if err := codec.Compatible(was.Value, is.Value); err != nil {
			return fmt.Sprintf("has changed the type of its %s (%v)%s", was.Name, err, undo)
		}
	}
	return ""
}
