package engine

import (
	"context"
	"sync"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// Compute fills the buffer of each partition that is at home here.
type Compute = func(ctx context.Context, parts []Buffer) error

// Stage returns a collection that is computed when it is first needed.
func Stage(env *Env, typ *raw.Type, homes []int, compute Compute) *Data {
	var parts []Buffer
	d := Source(env, typ, homes, func(t *Task, p int, emit Emit) error { return parts[p].Scan(t, emit) })
	d.prepare = Once(func(ctx context.Context) error {
		parts = env.buffers(typ, len(homes))
		return compute(ctx, parts)
	})
	return d
}

// KeyedStage is Stage for pairs, each in the partition of its key, that no single record has caused.
// Should a later operator care for their order, it is that of their keys' hashes.
func KeyedStage(op *Op, env *Env, key *table.Key, typ *raw.Type, compute Compute) *Data {
	order, homes := &ranking{}, env.Spread(env.Parts())
	return Stage(env, typ, homes, func(ctx context.Context, parts []Buffer) error {
		if err := compute(ctx, parts); err != nil || !order.begin() {
			return err
		}
		return env.Each(ctx, op, homes, func(_ *Task, p int) error {
			all, err := parts[p].load(env.Room)
			if err != nil {
				return op.Errorf("%w", err)
			}
			pairs := Buffer{typ: typ, tail: all}
			for i := range pairs.Len() {
				pairs.ranks = append(pairs.ranks, rank{Minor: key.Stable(typ.At(pairs.tail, i))})
			}
			parts[p] = *sortByRank(&pairs)
			if len(parts) == 1 {
				parts[p].ranks = nil
			}
			return nil
		})
	}).markKeyed(order)
}

// Once returns a function that calls f until that has succeeded. It then lets go of f, and so of
// the lineage that f reads.
func Once(f func(context.Context) error) func(context.Context) error {
	var mu sync.Mutex
	return func(ctx context.Context) error {
		mu.Lock()
		defer mu.Unlock()
		if f != nil {
			if err := f(ctx); err != nil {
				return err
			}
			f = nil
		}
		return nil
	}
}

// Cache returns d, computed at most once.
func Cache(op *Op, d *Data) *Data {
	if d.stored && d.first == nil { // the cheaper way would compute d's input again
		return d
	}
	if d.stored {
		return &Data{Type: d.Type, placement: d.placement, prepare: d.prepare, scan: d.scan, stored: true}
	}
	out := Stage(d.env, d.Type, d.homes, func(ctx context.Context, parts []Buffer) error { return fill(ctx, op, d, parts) })
	out.placement = d.placement
	if d.retraceable {
		traceCache(op, out, d)
	}
	return out
}

// fill computes the partitions of d that are at home here into parts.
func fill(ctx context.Context, op *Op, d *Data, parts []Buffer) error {
	return d.Each(ctx, op, func(t *Task, p int) error { return d.scanInto(t, op, p, &parts[p]) })
}

// scanInto appends the records of partition p to a buffer, with their origins and ranks.
func (d *Data) scanInto(t *Task, op *Op, p int, to *Buffer) error {
	ranked := d.ranked(p) != nil
	return d.scan(t, p, func(chunk raw.Slice) error {
		t.Enter(op)
		to.Append(t.Origin, chunk)
		if ranked {
			to.stamp(t.rank)
		}
		return nil
	})
}

// Partition returns the records of partition p of a prepared collection, in a new slice.
func (d *Data) Partition(t *Task, p int) (raw.Slice, error) {
	op, all := t.op, Buffer{typ: d.Type, room: t.room}
	err := d.scan(t, p, func(chunk raw.Slice) error {
		all.Append(Origin{}, chunk)
		return nil
	})
	if err != nil {
		return raw.Slice{}, err
	}
	records, err := all.load(t.room)
	if err != nil {
		return records, op.Errorf("it takes a partition's %d records in one slice: %w", all.Len(), err)
	}
	return records, nil
}
