package graph

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/messages"
)

// Batch is one batch on one node, while its lineage is built and its jobs run.
type Batch struct {
	messages.Batch
	*Run
	// Started is when building began.
	Started time.Time
	// Skipped is the batch time that passed with no batch before this one, as in downtime.
	Skipped Time
	// Starved says, once the batch is complete, that the byte budget and not the work limited its input.
	Starved bool

	nodes   []*Node // those that were built
	updates []func(context.Context) error
	jobs    []job
	tallies []tally
}

type job struct {
	node *Node // nil for the update of the state
	run  func(context.Context) error
}

type tally struct {
	total *atomic.Int64
	parts []atomic.Int64
}

// Always has f called before the outputs, whether or not one reads its result. It is for the
// prepare of a stage that changes state.
func (b *Batch) Always(f func(context.Context) error) { b.updates = append(b.updates, f) }

// Supply counts input that n adds to the batch without a block.
func (b *Batch) Supply(n *Node, records int64) {
	b.Graph.Records.Add(records)
	b.Graph.observed().Supplied(n, records)
}

// AddJob adds the work of an output.
func (b *Batch) AddJob(n *Node, run func(context.Context) error) {
	b.jobs = append(b.jobs, job{n, run})
}

// Tally returns a function through which each of parts partitions reports a count, which is added
// to total when the batch completes. A partition that is computed twice counts once.
func (b *Batch) Tally(total *atomic.Int64, parts int) func(p int, count int64) {
	t := tally{total, make([]atomic.Int64, parts)}
	b.tallies = append(b.tallies, t)
	return func(p int, count int64) {
		if count > t.parts[p].Load() {
			t.parts[p].Store(count)
		}
	}
}

// On reports whether the batch's time is a multiple of slide, counted from the zero time.
func (b *Batch) On(slide Time) bool { return (b.Time-b.Zero)%slide == 0 }

// At returns the batch's time.
func (b *Batch) At() time.Time { return time.UnixMilli(int64(b.Time)) }

func (b *Batch) update(ctx context.Context) error {
	for _, f := range b.updates {
		if err := f(ctx); err != nil {
			return err
		}
	}
	return nil
}
