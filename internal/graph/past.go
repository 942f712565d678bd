package graph

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/state"
)

// Past is a stream's recent batches. Every node has them whole, and any goroutine may read them.
type Past[T any] struct {
	node Node
	span Time

	mu      sync.Mutex
	batches state.Shared[Time, []T]
	times   []Time // of batches, in order
}

// Remember keeps the batches of s for d.
func Remember[T any](s *Stream[T], d time.Duration) *Past[T] {
	p := &Past[T]{span: Time(d.Milliseconds())}
	n, size := &p.node, clone.Size[T]()
	n.Init(s.node.Graph, "Remember", &s.node)
	if d <= 0 {
		n.Faultf("%v is no time to remember; use a positive duration", d)
	}
	if s.node.named {
		n.Rename(s.node.Op.Name + " (remembered)")
	}
	n.Output, n.Sends = true, engine.Sendable[T]
	n.Keep("batches", lockedTable{&p.batches, &p.mu})
	n.Open = func(_ context.Context, r *Run) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.times = nil
		for t, records := range p.batches.All() {
			p.times = append(p.times, t)
			r.Retained.Add(size(records))
		}
		slices.Sort(p.times)
		return nil
	}
	n.Build = func(b *Batch) error {
		b.Always(func(ctx context.Context) error {
			records, err := engine.Collect(ctx, n.Op, s.Data())
			if err != nil {
				return err
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			growth := size(Detach(records))
			p.batches.Set(b.Time, records)
			for p.times = append(p.times, b.Time); p.times[0] < b.Time-p.span; p.times = p.times[1:] {
				old, _ := p.batches.Get(p.times[0])
				growth -= size(old)
				p.batches.Delete(p.times[0])
			}
			return n.Retain(b.Run, growth)
		})
		return nil
	}
	return p
}

// Slice returns the batches from one time to another, both rounded down to the slide and included.
func (p *Past[T]) Slice(from, to Time) (batches []engine.Pair[Time, []T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.times {
		if t > from-p.node.Slide && t <= to {
			records, _ := p.batches.Get(t)
			batches = append(batches, engine.Pair[Time, []T]{Key: t, Value: records})
		}
	}
	return batches
}

// lockedTable is a table that is read while a new run loads it.
type lockedTable struct {
	state.Table
	mu *sync.Mutex
}

func (t lockedTable) Load(ctx context.Context, op *engine.Op, env *engine.Env, durable bool, sections []journal.Section) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.Table.Load(ctx, op, env, durable, sections)
}
