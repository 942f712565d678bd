// Package event holds the operators on event time. Their records are [Timed]. Package eventtime gives
// them their types, and documents what they do.
package event

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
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
		if before.clock != nil {
			clocks = append(clocks, before.clock)
		}
	})
	for _, c := range clocks {
		c.peers = append(c.peers, clocks...)
	}
}

// Narrow adds an operator whose loop keeps each record's time.
func Narrow(in *graph.Vertex, kind string, loop engine.Loop) *graph.Vertex {
	return graph.Add(graph.Spec{Kind: kind, Type: loop.Type, Inputs: graph.Reading(in), New: func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return narrow{newFlow(c), loop}, nil
	}})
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
	return operator.Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		return engine.Project(c.Op, b.Inputs[0], "Value"), nil
	})
}
