package graph

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

// Input is the part of a node that a Receiver actor runs.
type Input struct {
	// Everywhere says that every node of a cluster runs it, and not just one.
	Everywhere bool
	// Source returns the source of the current run.
	Source func() actors.Source

	spills bool
}

// InputSpec describes an input stream whose blocks hold items of type T.
type InputSpec[T any] struct {
	Kind       string
	Format     Format[T]
	Everywhere bool
	MaxRate    float64 // records a second on each node; 0 for no cap
	// Read is the source's loop. Opened, if set, gets each run's buffer before that.
	Read   func(ctx context.Context, r *Run, out *intake.Buffer[T]) error
	Opened func(r *Run, out *intake.Buffer[T]) error
	// Reread is set for a replayable source, and returns the items of a logged span.
	Reread func(ctx context.Context, span messages.Span) ([]T, error)
	// Consumed, if set, gets the blocks of each batch.
	Consumed func(blocks []messages.ReceivedBlockInfo) error
}

type input[T any] struct {
	InputSpec[T]
	node   *Node
	buffer *intake.Buffer[T]
	// The rate cap has handed out granted records since the time since.
	since   Time
	granted int64
}

// NewInput adds an input stream.
func NewInput[T any](g *Graph, spec InputSpec[T]) *Stream[T] {
	s := NewStream[T](g, spec.Kind)
	in := &input[T]{InputSpec: spec, node: s.Node()}
	in.node.Open = in.open
	in.node.Input = &Input{Everywhere: spec.Everywhere, Source: func() actors.Source { return in.buffer }, spills: spec.Reread == nil}
	if spec.Reread == nil {
		in.node.Keep(recordsTable, recordType(spec.Format.Schema))
	}
	s.Compute(in.compute)
	return s
}

func (in *input[T]) open(_ context.Context, r *Run) error {
	in.buffer = intake.NewBuffer(intake.BufferConfig[T]{
		Context: r.Lifetime, Stream: in.node.Op.Name, Node: r.Env.Self(), Budget: r.Store.Budget,
		Durable: r.Graph.Storage != nil, Encode: in.Format.Encode, Partitioned: in.Reread != nil,
		Read: func(ctx context.Context, out *intake.Buffer[T]) error {
			err := in.node.Guard(func() error { return in.Read(ctx, r, out) })
			if err != nil && ctx.Err() == nil {
				in.node.Counters.Restarts.Add(1)
			}
			return err
		},
	})
	if in.MaxRate > 0 {
		in.since, in.granted = Time(r.Clock.Now().UnixMilli()), 0
		in.buffer.Rate.Set(in.burst())
	}
	if in.Opened == nil {
		return nil
	}
	return in.Opened(r, in.buffer)
}

// burst is the cap's allowance for one interval.
func (in *input[T]) burst() int64 {
	return int64(min(math.Ceil(in.MaxRate*in.node.Graph.Interval.Seconds()), intake.Unlimited))
}

func (in *input[T]) refill(now Time) {
	if due := int64(min(in.MaxRate*Duration(now-in.since).Seconds(), intake.Unlimited)); due > in.granted {
		in.buffer.Rate.Refill(due-in.granted, in.burst())
		in.granted = due
	}
}

// compute deals the batch's blocks to partitions. Each receiver's stay on its node, and in order.
func (in *input[T]) compute(b *Batch) (*engine.Data[T], error) {
	if in.MaxRate > 0 {
		in.refill(b.Time)
	}
	var all []messages.ReceivedBlockInfo
	var runs [][]messages.ReceivedBlockInfo
	for _, block := range b.Blocks {
		if block.ID.Stream != in.node.Op.Name {
			continue
		}
		if all = append(all, block); block.Records == 0 {
			continue
		}
		at := slices.IndexFunc(runs, func(run []messages.ReceivedBlockInfo) bool { return run[0].ID.Run == block.ID.Run })
		if at < 0 {
			at, runs = len(runs), append(runs, nil)
		}
		runs[at] = append(runs[at], block)
	}
	if in.Consumed != nil {
		if err := in.Consumed(all); err != nil {
			return nil, err
		}
	}
	if len(runs) == 0 {
		return engine.FromSlice[T](b.Env, nil), nil
	}
	workers := b.Env.Workers
	var homes []int
	for _, run := range runs {
		homes = append(homes, slices.Repeat([]int{run[0].Node % b.Env.Nodes()}, workers)...)
	}
	return engine.Source(b.Env, homes, func(t *engine.Task, p int, emit engine.Emit[T]) error {
		return in.scan(t, b.Store, runs[p/workers], p%workers, workers, emit)
	}), nil
}

// scan reads share number part, of parts equal ones, of the blocks' bytes.
func (in *input[T]) scan(t *engine.Task, store *intake.Store, blocks []messages.ReceivedBlockInfo, part, parts int, emit engine.Emit[T]) error {
	var total int64
	for _, block := range blocks {
		total += max(block.Bytes, 1)
	}
	from, to := total*int64(part)/int64(parts), total*int64(part+1)/int64(parts)
	scan := in.Format.Scanner(t, in.node.Op, emit)
	for _, block := range blocks {
		size := max(block.Bytes, 1)
		share := Share{From: max(from, 0), To: min(to, size), Of: size}
		if from, to = from-size, to-size; share.From >= share.To {
			continue
		}
		if t.Origin = (engine.Origin{Stream: block.ID.Stream}); block.Span != nil {
			t.Origin.Partition = block.Span.Partition
		}
		t.Enter(in.node.Op, share.count(block.Records))
		items, err := in.items(t.Context, store, block)
		if err != nil {
			return fmt.Errorf("%v: %w", in.node.Op, err)
		}
		if err := scan(items, share); err != nil {
			return err
		}
	}
	return nil
}

func (in *input[T]) items(ctx context.Context, store *intake.Store, info messages.ReceivedBlockInfo) (items []T, err error) {
	if block := store.InMemory(info.ID); block != nil {
		return block.(*intake.Block[T]).Items, nil
	}
	if info.Span == nil {
		data, err := store.Read(ctx, info)
		if err != nil {
			return nil, err
		}
		return in.Format.Decode(data)
	}
	if items, err = in.Reread(ctx, *info.Span); err != nil {
		return nil, fmt.Errorf("reading partition %q again: %w", info.Span.Partition, err)
	}
	return items, nil
}

// recordType is a table with no entries, through which the type of logged blocks is checked on upgrade.
type recordType func() (string, error)

func (f recordType) Schema() (key, value string, err error) {
	value, err = f()
	return "", value, err
}

func (recordType) Load(context.Context, *engine.Op, *engine.Env, bool, []journal.Section) error {
	return nil
}

func (recordType) Encode(context.Context, *engine.Op, bool) ([]journal.Section, error) {
	return nil, nil
}

func (recordType) Len() int { return 0 }
