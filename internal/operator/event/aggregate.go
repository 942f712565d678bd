package event

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// Aggregation is an operator that folds each key's records in each window.
type Aggregation struct {
	Kind string
	Keyer
	Aggregator
	Windows
	Result  *raw.Type // an eventtime.Result
	Updates bool
	Allowed time.Duration // how long after its end a window is corrected
}

// aggregation is what the partitions of such an operator share.
type aggregation struct {
	Aggregation
	// A pane is an accumulator for the time up to its End: a session, or a part of fixed windows.
	// It is stored under its start, and travels in a pair whose value is a Timed pane.
	pane, travelling *raw.Type
	accAt            uintptr // within a pane
	startAt, paneAt  uintptr // within a travelling one

	valueAt                         uintptr   // of a Result within a Timed
	start, end, value, closedResult raw.Field // of a Result
	fresh, detach                   clone.Func

	allowed int64
	input   traits
	// withdraws says that a late record may move the start of a session that has been shown. A pane then
	// has a flag for that at shownAt.
	withdraws  bool
	shownAt    uintptr
	straggling keyedRecord // how a straggler travels
}

// Add adds the operator.
func (u Aggregation) Add(in *graph.Vertex) *graph.Vertex {
	a := u.layOut(traitsOf(in))
	results := traits{behind: a.input.behind, revised: a.allowed > 0 || a.withdraws}
	results.late = results.revised
	spec := graph.Spec{
		Kind: u.Kind, Settings: u.settings(), Type: timedOf(u.Result), Note: note{traits: results, judges: !u.counted},
		Tables: []state.Spec{{Name: "panes", Shape: state.SeriesShape, Key: u.key, Value: a.pane, Merge: a.absorb}, passedSpec()},
	}
	if a.allowed != 0 {
		spec.Settings += fmt.Sprintf(", corrected for %v", u.Allowed)
	}
	spec.Tables[0].Timing = fmt.Sprint(spec.Settings, ", updates ", u.Updates, ", input ", a.input)
	spec.Tolerance = graph.Tolerant
	spec.Timebound = true
	a.check(&spec)
	if u.counted {
		a.addCounted(&spec, in)
	} else {
		a.addTimed(&spec, in)
	}
	return graph.Add(spec)
}

func (u Aggregation) layOut(input traits) *aggregation {
	a := &aggregation{
		Aggregation: u, fresh: clone.Mutable(u.acc), detach: clone.Value(u.acc), allowed: int64(u.Allowed), input: input,
		withdraws: u.sessions && input.late && (u.Updates || u.Allowed > 0),
		start:     u.Result.Field("Start"), end: u.Result.Field("End"), value: u.Result.Field("Value"), closedResult: u.Result.Field("Closed"),
	}
	fields := []raw.Field{{Name: "End", Type: raw.TypeFor[int64]()}, {Name: "Acc", Type: u.acc}}
	switch {
	case u.counted:
		a.pane = raw.StructOf(append(fields, raw.Field{Name: "Records", Type: raw.TypeFor[int64]()})...)
	case a.withdraws:
		a.pane = raw.StructOf(append(fields, raw.Field{Name: "Shown", Type: raw.TypeFor[bool]()})...)
		a.shownAt = a.pane.Field("Shown").Offset
	default:
		a.pane = raw.StructOf(fields...)
	}
	a.travelling = raw.PairOf(u.key.Type, timedOf(a.pane))
	a.accAt, a.startAt = a.pane.Field("Acc").Offset, a.travelling.Field("Value").Offset
	a.paneAt, a.valueAt = a.startAt+timedOf(a.pane).Field("Value").Offset, timedOf(u.Result).Field("Value").Offset
	return a
}

func (a *aggregation) check(spec *graph.Spec) {
	a.Windows.check(spec)
	length(spec, "WithAllowedLateness", a.Allowed, 0)
	switch {
	case a.fault != nil:
		spec.Faultf("%w", a.fault)
	case a.counted && (a.Updates || a.allowed > 0):
		spec.Faultf("a count window has one result, when it is full, so it takes neither WithUpdates nor WithAllowedLateness")
	case a.allowed > 0 && !a.input.late:
		spec.Faultf("WithAllowedLateness would do nothing, as no late record gets this far; give Assign WithLateRecords")
	case a.input.revised:
		spec.Faultf("it reads a window that takes its results back, by WithAllowedLateness or as sessions with WithUpdates and " +
			"late records, and would count both; read a second window that has neither option")
	}
}

// addTimed completes the spec of windows that are stretches of time.
func (a *aggregation) addTimed(spec *graph.Spec, in *graph.Vertex) {
	spec.Inputs, spec.Sends = graph.Reading(in), []engine.Cargo{{Type: a.travelling, Key: a.key}}
	var stragglers graph.Edge
	if a.sessions && a.input.late {
		stragglers, a.straggling = a.edge(in)
		spec.Sends = append(spec.Sends, engine.Cargo{Type: stragglers.Type, Key: a.key})
	}
	spec.New = func(ctx context.Context, c *graph.Context) (_ graph.Operator, err error) {
		w := &windower{aggregation: a, stragglers: stragglers}
		w.keyed, err = newKeyed(ctx, c, a.key, func(p int) partition { return newWindowPart(w, p, c.Tables["panes"].(*state.Series).Part(p)) })
		w.delays, w.stores = a.lastEnd, stragglers.From != nil && c.IsRead(1)
		if a.Updates {
			w.updating = &w.last
		}
		w.wantClosed()
		w.parents[0].closes(func(at int64) int64 { return a.lastEnd(at) + a.allowed })
		return w, err
	}
}

type windower struct {
	*keyed
	aggregation *aggregation
	stragglers  graph.Edge  // set for sessions that take late records
	combiners   []*combiner // by partition, kept from batch to batch
	closed      int64       // windows that end by then were put out before this batch; Never if that is not kept
}

func (w *windower) Build(b *graph.Batch) (*engine.Data, error) {
	w.closed = w.passedMark()
	in := w.closedOnly(0, b.Inputs[0], 0)
	in = engine.Screen(w.Op, in, w.aggregation.rehearsal(in.Type))
	var stragglers []*engine.Data
	if w.aggregation.input.behind {
		in, stragglers = w.judge(in)
	}
	b.Inputs = append([]*engine.Data{engine.PartitionByKey(w.Op, w.key, w.combine(in), false)}, stragglers...)
	return w.run(b), nil
}

// judge returns the records that a window can still take. Of the others, those of sessions get a second
// chance in the partition of their key, and are returned as a further input.
func (w *windower) judge(in *engine.Data) (_ *engine.Data, stragglers []*engine.Data) {
	a, before, value := w.aggregation, w.before(), in.Type.Field("Value")
	isOver := func(at int64) bool { return a.lastEnd(at)+a.allowed <= before }
	if w.stragglers.From == nil {
		late := w.expectLate(0, in, nil)
		return sift(in, 0, before, func(t *engine.Task, p int, at int64, record raw.Ref) bool {
			tooLate := a.sessions || isOver(at)
			if tooLate {
				late.add(t, p, raw.Ref{}, value.In(record))
			}
			return tooLate
		}), nil
	}
	found := engine.NewAside(in.Type, in)
	// The first input is read to its end before this one is prepared.
	second := engine.PartitionByKey(w.Op, w.key, w.stragglers.Through(w.Op, found.Data(in.Prepare)), w.IsRead(1))
	w.expectLate(0, second, w.key)
	return sift(in, 0, before, func(t *engine.Task, p int, at int64, record raw.Ref) bool {
		straggles := isOver(at)
		if straggles {
			in.Type.Move(found.Add(t, p, raw.Ref{}), record)
		}
		return straggles
	}), []*engine.Data{second}
}

// Complete keeps the watermark only where it is needed, so that other windows add nothing to a checkpoint.
func (w *windower) Complete() {
	a := w.aggregation
	if a.slide < a.size || a.input.behind {
		w.keyed.Complete()
	}
	if reach := w.reach(); a.input.behind && w.last.after == watermark.Forever && reach != watermark.Never {
		w.pass(reach + 1 + a.allowed) // a later run must not open these windows again
	}
}
