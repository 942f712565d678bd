package operator

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// Past is a stream's recent batches. Every node has them whole, and any goroutine may read them.
type Past struct {
	slide graph.Time

	mu      sync.Mutex
	batches []PastBatch // in order
}

// PastBatch is one of them.
type PastBatch struct {
	Time    graph.Time
	Records raw.Slice
}

// Slice returns the batches from one time to another, both rounded down to the slide and included.
func (p *Past) Slice(from, to time.Time) (batches []PastBatch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.batches {
		if b.Time > graph.Time(from.UnixMilli())-p.slide && b.Time <= graph.Time(to.UnixMilli()) {
			batches = append(batches, b)
		}
	}
	return batches
}

// Remember keeps the batches of a stream for d.
func Remember(in *graph.Vertex, d time.Duration) *Past {
	past := &Past{slide: in.Slide}
	spec := graph.Spec{
		Kind: "Remember", Output: true, Inputs: []graph.Edge{{From: in, Mode: graph.Broadcast}},
		Tables: []state.Spec{{Name: "batches", Shape: state.SharedShape, Key: table.KeyFor[graph.Time](), Value: in.Type.SliceOf()}},
	}
	if d <= 0 {
		spec.Faultf("%v is no time to remember; use a positive duration", d)
	}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		r := &remember{Context: c, past: past, span: graph.Time(d.Milliseconds()), stored: c.Tables["batches"].(*state.Shared), size: clone.Size(in.Type)}
		r.publish()
		return r, nil
	}
	v := graph.Add(spec)
	if in.Named() {
		v.Rename(in.Op.Name + " (remembered)")
	}
	return past
}

type remember struct {
	*graph.Context
	past   *Past
	span   graph.Time
	stored *state.Shared
	size   func(raw.Slice) int64
}

// publish shows what was restored.
func (r *remember) publish() {
	var batches []PastBatch
	for i := range r.stored.All() {
		b := PastBatch{*raw.At[graph.Time](r.stored.Key(i)), *raw.At[raw.Slice](r.stored.Value(i))}
		batches = append(batches, b)
		_ = r.Retain(r.size(b.Records)) // the next batch fails if it adds to too much
	}
	slices.SortFunc(batches, func(a, b PastBatch) int { return cmp.Compare(a.Time, b.Time) })
	r.past.mu.Lock()
	defer r.past.mu.Unlock()
	r.past.batches = batches
}

func (r *remember) Build(b *graph.Batch) (*engine.Data, error) {
	in, p := b.Inputs[0], r.past
	b.Always(func(ctx context.Context) error {
		records, err := engine.CollectHere(ctx, r.Op, in)
		if err != nil {
			return err
		}
		clone.Value(in.Type).All(in.Type.Column(records, 0))
		i, _ := r.stored.Insert(raw.RefOf(&b.Time))
		*raw.At[raw.Slice](r.stored.Edit(i)) = records
		growth := r.size(records)
		p.mu.Lock()
		defer p.mu.Unlock()
		for p.batches = append(p.batches, PastBatch{b.Time, records}); p.batches[0].Time < b.Time-r.span; p.batches = p.batches[1:] {
			growth -= r.size(p.batches[0].Records)
			r.stored.Delete(r.stored.Find(raw.RefOf(&p.batches[0].Time)))
			p.batches[0] = PastBatch{}
		}
		return r.Retain(growth)
	})
	return nil, nil
}
