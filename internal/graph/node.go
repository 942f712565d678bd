package graph

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/messages"
)

// Time is a batch time, or a length of batch time, in milliseconds.
type Time = messages.Time

// Duration returns a length of batch time.
func Duration(t Time) time.Duration { return time.Duration(t) * time.Millisecond }

// Node is an operator, a source or an output. Its builder sets the exported fields.
type Node struct {
	Graph   *Graph
	Op      *engine.Op // its Name is the kind until the user gives another
	Kind    string
	Parents []*Node
	// Step is how often the node runs: its parents' slide. Slide is how often it has a result.
	Step, Slide Time
	// Settings says what, besides its types, gives the stored state its meaning.
	Settings string
	// Output says that the node runs for its own sake.
	Output bool
	Input  *Input
	// Counters are counted on each node of a cluster for the records there.
	Counters Counters
	// Watermark is set, after each batch, by a node that assigns event time.
	Watermark atomic.Pointer[Watermark]

	// Build adds the node's share to a batch whose time is a multiple of Step.
	Build func(b *Batch) error
	// The other hooks may be nil.

	// Check records faults when the graph is frozen.
	Check func()
	// Sends says why the records that the node shuffles could not cross the network.
	Sends func() error
	// Open is called when a run begins, after the tables are loaded.
	Open func(ctx context.Context, r *Run) error
	// Complete is called after each batch in which Build was.
	Complete func(b *Batch)
	// Outlook says which batches after time t the node needs. Unreported only has to be set, to any
	// time, while a stop should run on through the batches that are Due.
	Outlook func(r *Run, t Time) actors.Outlook
	// Checkpointed is told when the state of batch t has been set aside, and Committed when that is
	// durable. Neither may block.
	Checkpointed, Committed func(t Time)

	tables  []namedTable
	named   bool
	live    bool
	readers int
	release func() // drops the batch's lineage
}

// Watermark is how far event time has come, and the source partition that holds it there.
type Watermark struct {
	Time   time.Time
	HeldBy engine.Origin
}

// Counters count what did not become an ordinary record.
type Counters struct {
	Rejected atomic.Int64 // records that could not be used
	Late     atomic.Int64 // records behind the watermark
	Gaps     atomic.Int64 // stretches of input that were gone before they were read
	Restarts atomic.Int64 // failures of a source, and tries of a sink that failed
}

type namedTable struct {
	name string
	state.Table
}

// Init makes n a node of g that reads parents, which must have one slide.
func (n *Node) Init(g *Graph, kind string, parents ...*Node) {
	interval := max(Time(g.Interval.Milliseconds()), 1) // a bad one is a fault of its own
	n.Graph, n.Op, n.Kind, n.Step = g, engine.NewOp(kind), kind, interval
	for i, parent := range parents {
		switch {
		case parent.Graph != g:
			n.Faultf("reads %v, which belongs to another Context", parent.Op)
			continue
		case i == 0:
			n.Step = parent.Slide
		case parent.Slide != n.Step:
			n.Faultf("combines streams that slide by %v and by %v; give both the same slide with Window",
				Duration(n.Step), Duration(parent.Slide))
		}
		n.Parents = append(n.Parents, parent)
	}
	n.Slide = n.Step
	g.add(n)
}

// Faultf records a mistake in how the node was built.
func (n *Node) Faultf(format string, args ...any) {
	n.Graph.Fault(fmt.Errorf("dstream: %v: %w", n.Op, fmt.Errorf(format, args...)))
}

// Rename sets the name under which the node is reported and its state is filed.
func (n *Node) Rename(name string) {
	if name == "" {
		n.Faultf("its name is empty")
		return
	}
	n.Op.Name, n.named = name, true
}

// Live reports whether the node runs. It is known once the graph is frozen.
func (n *Node) Live() bool { return n.live }

// Keep declares a table of the node's state. The name is part of the stored format.
func (n *Node) Keep(name string, table state.Table) {
	n.tables = append(n.tables, namedTable{name: name, Table: table})
}

// StateSize returns the keys and records that the node holds. Call it only between batches.
func (n *Node) StateSize() (size int) {
	for _, t := range n.tables {
		size += state.Size(t.Table)
	}
	return size
}

// Multiple returns d in batch time, or records a fault unless it is a positive multiple of unit.
// what names d, and of names unit.
func (n *Node) Multiple(what string, d time.Duration, unit Time, of string) Time {
	step := Duration(unit)
	switch lower := d.Truncate(step); {
	case d < step:
		n.Faultf("%s %v is shorter than the %v %s; use %v or a multiple of it", what, d, step, of, step)
	case lower != d:
		n.Faultf("%s %v is not a multiple of the %v %s; use %v or %v", what, d, step, of, lower, lower+step)
	default:
		return Time(d.Milliseconds())
	}
	return unit
}

func (n *Node) check() {
	if n.Check != nil {
		n.Check()
	}
	if n.Sends != nil && n.Graph.Clustered {
		if err := n.Sends(); err != nil {
			n.Faultf("its records cannot be sent to another node: %w", err)
		}
	}
	if spills := n.Input != nil && n.Input.spills && n.Graph.SpillLimit > 0; n.Graph.Storage == nil && !spills {
		return
	}
	for _, t := range n.tables {
		if _, _, err := t.Schema(); err != nil {
			n.Faultf("its %s cannot be stored: %w", t.name, err)
			return
		}
	}
}
