// Package graph describes a job: its operators, how they are connected, and what they store.
//
// A [Builder] gathers a [Spec] for each operator, and [Builder.Freeze] checks them and returns the
// [Graph], which never changes. Nothing here runs. In each epoch, package worker makes a fresh
// [Operator] from each spec.
package graph

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/messages"
)

// Time is a batch time, or a length of batch time, in milliseconds.
type Time = messages.Time

// Duration returns a length of batch time.
func Duration(t Time) time.Duration { return time.Duration(t) * time.Millisecond }

// Spec declares an operator, a source or an output.
type Spec struct {
	Kind string
	// Settings says what, besides its types, gives the stored state its meaning. It is stored.
	Settings string
	Inputs   []Edge
	Type     *raw.Type // of the records that it puts out
	// Slide is how often it has a result. By default that is as often as its inputs have.
	Slide  Time
	Tables []state.Spec
	// Sends lists what its own lineage shuffles, besides what its edges move.
	Sends []engine.Cargo
	// Ordered says that it needs each key's records in the order of their source, though no edge says so.
	Ordered bool
	// Traces says that it needs to know which source each record came from.
	Traces bool
	// Note is for the operators that are added after it. The graph does not look at it.
	Note any
	// Timebound says that what it stores follows from the times of its input, so it begins afresh when a source is moved.
	Timebound bool
	// Output says that it runs for its own sake.
	Output bool
	// Overlaps says that an output keeps its own place in the [Lane]. Any other's job begins once that is clear.
	Overlaps bool
	// EveryBatch has it built between its steps too, and then with no Inputs.
	EveryBatch bool
	Source     *Source // set if a Receiver actor feeds it
	Tolerance  Tolerance
	// Check, if set, returns a fault in how its results are read. It is given whether a port is.
	Check func(isRead func(port int) bool) error
	// New makes the operator for one epoch, once its tables are loaded. All nodes call it together.
	New func(ctx context.Context, c *Context) (Operator, error)

	faults []error
}

// Source says how an input is received.
type Source struct {
	Everywhere bool // every node of a cluster runs it, and not just one
	Replayable bool // only its positions are logged
	// CheckMove says why it cannot be moved to a time or offsets. It is nil if it can never be.
	CheckMove func(Move) error
	Awaited   bool // an operator waits until it has read its backlog, so it must never be paused
}

// Edge is one input of an operator.
type Edge struct {
	From *Vertex
	// Port is 0 for the records that From puts out, and otherwise names one of its asides.
	Port int
	// Through, if set, turns the records into others of Type before they move.
	Through func(*engine.Op, *engine.Data) *engine.Data
	Type    *raw.Type
	Mode    Mode
	Key     *table.Key // of the pairs, for the modes that go by key
	// Consulted says that the operator only looks things up in From, whose sources therefore have no
	// say in a later watermark.
	Consulted bool
	// OneToOne says that each result of a record belongs to that record's source. Mode must be ByKeyInOrder.
	OneToOne bool

	traced bool   // its records keep their origins in the shuffle
	stream string // if set, the only source of its records, which must stay known when they meet others
}

// Mode says where an operator needs its input. It is all that an operator says about machines.
type Mode int

// The modes.
const (
	Forward      Mode = iota // wherever it is
	ByKey                    // in the partition of its key
	ByKeyInOrder             // likewise, and each key's records in the order of their source
	Gather                   // on the leader
	Broadcast                // on every node
)

// Reading returns an edge for each of parents that leaves its records where they are.
func Reading(parents ...*Vertex) []Edge {
	edges := make([]Edge, len(parents))
	for i, parent := range parents {
		edges[i].From = parent
	}
	return edges
}

// Deliver returns the records of an edge where its operator needs them. It counts them, so that no operator has to.
func (e Edge) Deliver(op *engine.Op, d *engine.Data) *engine.Data {
	if e.stream != "" {
		d = engine.FromStream(d, e.stream)
	}
	d = engine.Counted(op, d)
	if e.Through != nil {
		d = e.Through(op, d)
	}
	switch e.Mode {
	case ByKey, ByKeyInOrder:
		if e.traced {
			return engine.PartitionWithOrigins(op, e.Key, d)
		}
		return engine.PartitionByKey(op, e.Key, d, e.Mode == ByKeyInOrder)
	case Gather:
		return engine.ToLeader(op, d)
	case Broadcast:
		return engine.Broadcast(op, d)
	}
	return d
}

// cargo returns what an edge that does not forward sends between nodes.
func (e Edge) cargo() engine.Cargo {
	if e.Type != nil {
		return engine.Cargo{Type: e.Type, Key: e.Key}
	}
	return engine.Cargo{Type: e.From.Type, Key: e.Key}
}

// Faultf records a mistake in how the operator was built, for Start to report.
func (s *Spec) Faultf(format string, args ...any) {
	s.faults = append(s.faults, fmt.Errorf(format, args...))
}

// RefuseNil records a fault for each of the user's arguments that is a nil function.
func (s *Spec) RefuseNil(args ...any) {
	for _, arg := range args {
		if v := reflect.ValueOf(arg); v.Kind() == reflect.Func && v.IsNil() {
			s.Faultf("was given nil where it needs a %T", arg)
		}
	}
}

// Validate records the fault of a source or sink, if it can tell of one.
func (s *Spec) Validate(connector any) {
	v, ok := connector.(interface{ Validate() error })
	if !ok {
		return
	}
	if err := v.Validate(); err != nil {
		s.Faultf("%w", err)
	}
}

// Multiple returns d in batch time, or records a fault unless it is a positive multiple of unit.
// what names d, and of names unit.
func (s *Spec) Multiple(what string, d time.Duration, unit Time, of string) Time {
	step := Duration(unit)
	switch lower := d.Truncate(step); {
	case d < step:
		s.Faultf("%s %v is shorter than the %v %s; use %v or a multiple of it", what, d, step, of, step)
	case lower != d:
		s.Faultf("%s %v is not a multiple of the %v %s; use %v or %v", what, d, step, of, lower, lower+step)
	default:
		return Time(d.Milliseconds())
	}
	return unit
}
