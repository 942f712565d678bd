package event

import (
	"context"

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
}

const closedKey = "up to"

// Add adds the operator.
func (u Aggregation) Add(in *graph.Vertex) *graph.Vertex {
	a := &aggregation{
		Aggregation: u, fresh: clone.Mutable(u.acc), detach: clone.Value(u.acc),
		pane:  raw.StructOf(raw.Field{Name: "End", Type: raw.TypeFor[int64]()}, raw.Field{Name: "Acc", Type: u.acc}),
		start: u.Result.Field("Start"), end: u.Result.Field("End"), value: u.Result.Field("Value"), closedResult: u.Result.Field("Closed"),
	}
	a.travelling = raw.PairOf(u.key.Type, timedOf(a.pane))
	a.accAt, a.startAt = a.pane.Field("Acc").Offset, a.travelling.Field("Value").Offset
	a.paneAt, a.valueAt = a.startAt+timedOf(a.pane).Field("Value").Offset, timedOf(u.Result).Field("Value").Offset
	spec := graph.Spec{
		Kind: u.Kind, Settings: u.settings(), Type: timedOf(u.Result), Inputs: graph.Reading(in), Sends: []engine.Cargo{{Type: a.travelling, Key: u.key}},
		Tables: []state.Spec{{Name: "panes", Shape: state.SeriesShape, Key: u.key, Value: a.pane}, state.NotesSpec("closed", raw.TypeFor[int64]())},
	}
	u.check(&spec)
	spec.New = func(ctx context.Context, c *graph.Context) (_ graph.Operator, err error) {
		w := &windower{aggregation: a, closed: state.Notes[int64]{Table: c.Tables["closed"].(*state.Shared)}}
		w.keyed, err = newKeyed(ctx, c, u.key, func(p int) partition { return newWindowPart(w, c.Tables["panes"].(*state.Series).Part(p)) })
		w.delays = a.lastEnd
		w.parents[0].closes(a.lastEnd)
		return w, err
	}
	return graph.Add(spec)
}

type windower struct {
	*keyed
	aggregation *aggregation
	closed      state.Notes[int64] // the highest watermark, short of Forever, that sliding windows have seen
	combiners   []*combiner        // by partition, kept from batch to batch
}

func (w *windower) Build(b *graph.Batch) (*engine.Data, error) {
	b.Inputs[0] = engine.PartitionByKey(w.Op, w.key, w.combine(b.Inputs[0]), false)
	return w.keyed.Build(b)
}

func (w *windower) Complete() {
	if mark := w.last.after; w.aggregation.slide < w.aggregation.size && mark != watermark.Forever && mark > w.closedUpTo() {
		w.closed.Set(closedKey, mark)
	}
}

// closedUpTo returns the time up to which sliding windows have been put out in earlier batches.
func (w *windower) closedUpTo() int64 {
	if at, ok := w.closed.Get(closedKey); ok {
		return at
	}
	return watermark.Never
}
