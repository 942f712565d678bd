// Package event holds the operators on event time. Their records are [Timed]. Package eventtime gives
// them their types, and documents what they do.
package event

import (
	"context"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/internal/watermark"
)

// flow is what every operator on event time has: its way to the watermark.
type flow struct {
	*graph.Context
	parents []*flow
	clock   *clock // set for Assign, which has no parents here
	// delays, if set, gives a time after all results that records up to a time can cause.
	delays func(int64) int64
	// pulled says that an operator with state reads the stream to its end in every batch.
	pulled bool
	// updating is set if the stream holds results of open windows. It is the watermark of those windows,
	// and such a result is one that is not before it.
	updating *marks
	// feedsWindow says that a window counts its records, so it must leave those results out of its input.
	// seesUpdates says that it never does, as the user's function decides what they mean.
	feedsWindow, seesUpdates bool
}

// marks is a stream's watermark before a batch and after it. After is Forever at the end of the input.
type marks struct {
	before, after int64
	latest        int64 // the latest event time so far
}

func newFlow(c *graph.Context) *flow {
	f := &flow{Context: c}
	for _, parent := range c.Parents {
		f.parents = append(f.parents, parent.(interface{ own() *flow }).own())
	}
	return f
}

// newNarrowFlow is newFlow for an operator that keeps the time of each record of its only input.
func newNarrowFlow(c *graph.Context) *flow {
	f := newFlow(c)
	f.updating = f.parents[0].updating
	return f
}

func (f *flow) own() *flow { return f }

// marks returns the watermark of the running batch. All nodes call it together, once the streams
// before this one have been read.
func (f *flow) marks(ctx context.Context) (marks, error) {
	if f.clock != nil {
		err := f.clock.advance(ctx)
		return f.clock.marks, err
	}
	all := marks{before: watermark.Forever, after: watermark.Forever, latest: watermark.Never}
	for _, parent := range f.parents {
		m, err := parent.marks(ctx)
		if err != nil {
			return all, err
		}
		all = marks{before: min(all.before, m.before), after: min(all.after, m.after), latest: max(all.latest, m.latest)}
	}
	return all, nil
}

// startMark returns the watermark with which the running batch began.
func (f *flow) startMark() int64 {
	if f.clock != nil {
		return f.clock.marks.before
	}
	mark := int64(watermark.Forever)
	for _, parent := range f.parents {
		mark = min(mark, parent.startMark())
	}
	return mark
}

// reach returns the latest time that the input so far can give a record of the stream, or Never.
func (f *flow) reach() int64 {
	if f.clock != nil {
		return f.clock.marks.latest
	}
	latest := int64(watermark.Never)
	for _, parent := range f.parents {
		latest = max(latest, parent.reach())
	}
	if f.delays != nil && latest != watermark.Never {
		return f.delays(latest) - 1
	}
	return latest
}

// wantClosed has f, and the operators before it, leave out the results of open windows.
func (f *flow) wantClosed() {
	if f.seesUpdates || f.feedsWindow {
		return
	}
	f.feedsWindow = true
	for _, parent := range f.parents {
		parent.wantClosed()
	}
}

// closedOnly returns the records of an input, whose times lie at timeAt, without the results of open
// windows if a window would count them.
func (f *flow) closedOnly(input int, d *engine.Data, timeAt uintptr) *engine.Data {
	m := f.parents[input].updating
	if m == nil || !f.feedsWindow {
		return d
	}
	return sift(d, timeAt, watermark.Forever, func(_ *engine.Task, _ int, at int64, _ raw.Ref) bool { return at >= m.after })
}

// upstream calls visit for each stream before f.
func (f *flow) upstream(visit func(*flow)) {
	for _, parent := range f.parents {
		visit(parent)
		parent.upstream(visit)
	}
}

// closes tells the clocks before f of a window on f, which the end of the input closes up to end.
func (f *flow) closes(end func(latest int64) int64) {
	if f.clock != nil {
		f.clock.closers = append(f.clock.closers, end)
	}
	through := end
	if f.delays != nil {
		through = func(latest int64) int64 { return end(f.delays(latest) - 1) }
	}
	for _, parent := range f.parents {
		parent.closes(through)
	}
}

// tie has each clock before f follow the others while it is idle.
func (f *flow) tie() {
	var clocks []*clock
	f.upstream(func(before *flow) {
		if before.clock != nil && !slices.Contains(clocks, before.clock) {
			clocks = append(clocks, before.clock)
		}
	})
	for _, c := range clocks {
		c.peers = append(c.peers, clocks...)
	}
}

// Narrow adds an operator whose loop keeps each record's time.
func Narrow(in *graph.Vertex, kind string, loop engine.Loop) *graph.Vertex {
	spec := graph.Spec{Kind: kind, Type: loop.Type, Inputs: graph.Reading(in), Tolerance: graph.Tolerant}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return narrow{newNarrowFlow(c), loop}, nil
	}
	return graph.Add(spec)
}

type narrow struct {
	*flow
	loop engine.Loop
}

func (n narrow) Build(b *graph.Batch) (*engine.Data, error) {
	return n.loop.Apply(n.Op, b.Inputs[0]), nil
}

// Records adds the stream of the records without their times.
func Records(in *graph.Vertex) *graph.Vertex {
	spec := graph.Spec{Kind: "Records", Type: in.Type.Field("Value").Type, Inputs: graph.Reading(in)}
	spec.Tolerance = graph.Tolerant
	return operator.Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		return engine.Project(c.Op, b.Inputs[0], "Value"), nil
	})
}
