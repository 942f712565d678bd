package graph

import (
	"cmp"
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
	// RecordsTable is the type of a receiver's logged blocks. It has no entries.
	RecordsTable = "records"
)

// PositionsTable is where a source that can be read again keeps its partitions' positions.
const PositionsTable = "positions"

// Move says where a source is to go on.
type Move = journal.Move

// TransientJob begins the id of a job that has no checkpoint, and so no later run.
const TransientJob = "run-"

// Plan is where a run begins. It is plain data, the same on every node.
type Plan struct {
	Manifest    journal.Manifest // describes this program's operators
	Batches     []messages.Batch // logged after the checkpoint, to be replayed
	Unallocated []messages.ReceivedBlockInfo
	// NewSinks says that the program has a sink that the one before did not have.
	NewSinks bool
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

// Upgrade replaces the operators in the plan's manifest by the graph's, or says why that would lose or
// repeat something. A table keeps its id, and so its entries, if its operator has the same name and fits.
// It returns those of the operators in droppable whose stored state is discarded.
func (p *Plan) Upgrade(g *Graph, droppable []string) (dropped []string, err error) {
	m := &p.Manifest
	var faults []error
	stored := m.Operators
	m.Operators = g.Stored()
	newSink := slices.IndexFunc(m.Operators, func(op journal.Operator) bool { return isSink(op) && find(stored, op.Name) < 0 })
	p.NewSinks = newSink >= 0 && len(stored) > 0
	kept := map[[2]string]uint32{}
	for _, old := range stored {
		pending, at := len(p.Pending(old.Name)) > 0, find(m.Operators, old.Name)
		change := "is gone from the program; put it back, or give its name to the operator that replaces it with Named, or its new name with WithRenamed"
		if at >= 0 {
			change = difference(old, m.Operators[at])
		}
		switch {
		case change == "":
			now := &m.Operators[at]
			now.Output, now.Requested, now.Moved = old.Output, old.Requested, old.Moved
			for _, t := range old.Tables {
				kept[[2]string{old.Name, t.Name}] = t.ID
			}
		case pending && at >= 0:
			faults = append(faults, fmt.Errorf("%q %s, or let the old program finish its logged input with a clean stop first", old.Name, change))
		case slices.Contains(droppable, old.Name):
			dropped = append(dropped, old.Name)
		case pending:
			faults = append(faults, fmt.Errorf("%q %s, or let the old program finish its logged input with a clean stop first, "+
				"or discard that input with WithDroppedState(%[1]q)", old.Name, change))
		case isSink(old) && p.NewSinks && len(p.Batches) > 0:
			faults = append(faults, fmt.Errorf("the sink %q may hold a batch that is to be replayed, and the new sink %q would write it again; "+
				"keep the old name, or let the old program stop cleanly first, or say with WithDroppedState(%[1]q) that they write to different places",
				old.Name, m.Operators[newSink].Name))
		case slices.ContainsFunc(old.Tables, func(t journal.Table) bool { return t.Name != LedgerTable && t.Name != RecordsTable }):
			faults = append(faults, fmt.Errorf("%q %s, or discard its state with WithDroppedState(%[1]q) or `millrace drop`", old.Name, change))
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
	return dropped, errors.Join(append(faults, p.checkOutputs(g))...)
}

// Stored returns what the checkpoint has about an operator, which is zero if it has nothing.
func (p *Plan) Stored(name string) journal.Operator {
	if at := find(p.Manifest.Operators, name); at >= 0 {
		return p.Manifest.Operators[at]
	}
	return journal.Operator{}
}

// OutputName returns the name by which the world outside knows an operator: the one that it had before any rename.
func (p *Plan) OutputName(name string) string { return cmp.Or(p.Stored(name).Output, name) }

// checkOutputs refuses a new output under the name that a renamed one still has in its destination.
func (p *Plan) checkOutputs(g *Graph) error {
	owners := map[string]string{}
	for _, v := range g.Vertices {
		if !v.Output || len(v.Tables) == 0 {
			continue
		}
		name := p.OutputName(v.Op.Name)
		if other, taken := owners[name]; taken {
			return fmt.Errorf("the outputs %q and %q would both commit as %q, since one of them has had that name; give the other a new one", other, v.Op.Name, name)
		}
		owners[name] = v.Op.Name
	}
	return nil
}

// TableIDs returns the stored id of each of an operator's tables, or nil in a job without a checkpoint.
func (p *Plan) TableIDs(name string) (ids []uint32) {
	if at := find(p.Manifest.Operators, name); at >= 0 {
		for _, t := range p.Manifest.Operators[at].Tables {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

func find(operators []journal.Operator, name string) int {
	return slices.IndexFunc(operators, func(op journal.Operator) bool { return op.Name == name })
}

func isSink(op journal.Operator) bool {
	return slices.ContainsFunc(op.Tables, func(t journal.Table) bool { return t.Name == LedgerTable })
}

// difference says why now cannot take over what old stored, or returns "".
func difference(old, now journal.Operator) string {
	const undo = "; change it back"
	if old.Kind != now.Kind {
		return fmt.Sprintf("was a %s and is now a %s%s", old.Kind, now.Kind, undo)
	}
	if old.Settings != now.Settings {
		return fmt.Sprintf("had %s and now has %s%s", cmp.Or(old.Settings, "no settings"), cmp.Or(now.Settings, "none"), undo)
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
			return fmt.Sprintf("has changed the type of its %s (%v)%s, or convert it with WithMigration, or give up a field with `millrace drop-field`", was.Name, err, undo)
		}
	}
	return ""
}
