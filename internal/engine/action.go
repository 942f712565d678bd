package engine

import (
	"cmp"
	"context"
	"iter"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
)

// ForeachPartition calls f with each partition that is at home here, empty or not. If an error cuts
// the records short, it cancels f's context, so that f does not commit half a partition.
func ForeachPartition(ctx context.Context, op *Op, d *Data, f func(context.Context, Chunks) error) error {
	d.env.bequeath(op)
	if op.Tolerating() {
		return foreachTolerating(ctx, op, d, f)
	}
	return d.Each(ctx, op, func(t *Task, p int) error { return feed(t, op, d, p, f) })
}

// feed calls f with partition p.
func feed(t *Task, op *Op, d *Data, p int, f func(context.Context, Chunks) error) error {
	ctx, fail := context.WithCancelCause(t.Context)
	defer fail(nil)
	err := f(ctx, chunks(t, op, d, p, fail))
	return cmp.Or(context.Cause(ctx), err)
}

// Collect returns all records in order, in a new slice, on every node.
func Collect(ctx context.Context, op *Op, d *Data) (raw.Slice, error) {
	return CollectHere(ctx, op, Broadcast(op, d))
}

// CollectHere returns, in order and in a new slice, the records that are on this node.
func CollectHere(ctx context.Context, op *Op, d *Data) (raw.Slice, error) {
	parts, all := d.env.buffers(d.Type, len(d.homes)), Buffer{typ: d.Type}
	var size atomic.Int64
	bounded := Summary(d, d.Type, func(t *Task, p int, emit Emit) error {
		return d.scan(t, p, func(chunk raw.Slice) error {
			if err := t.room.couldHold(size.Add(int64(chunk.Len) * int64(d.Type.Size))); err != nil {
				return op.Errorf("it takes a batch's records in one slice: %w", err)
			}
			return emit(chunk)
		})
	})
	if err := fill(ctx, op, bounded, parts); err != nil {
		return raw.Slice{}, err
	}
	for p := range parts {
		all.absorb(&parts[p])
	}
	records, err := all.load(d.env.Room)
	if err != nil {
		return records, op.Errorf("it takes a batch's %d records in one slice: %w", all.Len(), err)
	}
	return records, nil
}

// Share takes one value for each partition, of which a node knows those at home with it, and returns all.
func Share(ctx context.Context, op *Op, env *Env, homes []int, typ *raw.Type, values raw.Slice) (raw.Slice, error) {
	if env.Exchange == nil {
		return values, nil
	}
	return Collect(ctx, op, Source(env, typ, homes, func(_ *Task, p int, emit Emit) error { return emit(typ.Cut(values, p, p+1)) }))
}

// Take returns the first n records.
func Take(ctx context.Context, op *Op, d *Data, n int) (raw.Slice, error) {
	if n <= 0 {
		return raw.Slice{}, nil
	}
	if d.first != nil {
		d = d.first(n)
	}
	records, err := Collect(ctx, op, limit(d, n))
	return d.Type.Cut(records, 0, min(n, records.Len)), err
}

var sum = NewReducer(func(a, b int) int { return a + b })

// Count returns a collection of one record: the number of d's.
func Count(op *Op, d *Data) *Data {
	return reduceEach(op, Gather(op, partitionSizes(op, d)), raw.Ref{}, sum)
}

func partitionSizes(op *Op, d *Data) *Data {
	return PerPartition(op, d, raw.TypeFor[int](), func() Summarizer {
		size := []int{0}
		return Summarizer{func(chunk raw.Slice) { size[0] += chunk.Len }, func() raw.Slice { return raw.Erase(size) }}
	})
}

// Reduce returns a collection of d's records merged into one. If zero is not nil, each partition starts
// from a copy of it, as does the merging of their results. Otherwise an empty d stays empty.
func Reduce(op *Op, d *Data, zero raw.Ref, merge Reducer) *Data {
	return Cache(op, reduceEach(op, Gather(op, reduceEach(op, d, zero, merge)), zero, merge))
}

func reduceEach(op *Op, d *Data, zero raw.Ref, merge Reducer) *Data {
	typ, fresh := d.Type, clone.Mutable(d.Type) // merge may change its first argument
	return PerPartition(op, d, typ, func() Summarizer {
		var acc raw.Slice
		start := func(from raw.Ref) {
			typ.Move(typ.Push(&acc), from)
			fresh.One(acc.Data)
		}
		if !zero.IsNil() {
			start(zero)
		}
		step := func(chunk raw.Slice) {
			if acc.Len == 0 && chunk.Len > 0 {
				start(chunk.Data)
				chunk = typ.Cut(chunk, 1, chunk.Len)
			}
			if chunk.Len > 0 {
				merge(acc.Data, typ.Column(chunk, 0))
			}
		}
		return Summarizer{step, func() raw.Slice { return acc }}
	})
}

// allChunks yields d's chunks in order, computing no further ahead than one. It then sets *failure.
//
//go:noinline
func allChunks(ctx context.Context, op *Op, d *Data, failure *error) Chunks {
	return func(yield func(raw.Slice) bool) {
		var err error
		// The scan runs as a coroutine so that a panic in the caller's loop is not taken for one of its own.
		next, stop := iter.Pull(func(yield func(raw.Slice) bool) {
			all := Broadcast(op, d)
			err = all.prepare(ctx)
			for p := 0; p < len(all.homes) && err == nil; p++ {
				if !d.env.Here(all.homes[p]) {
					continue
				}
				d.env.run(ctx, op, func(e error) { err = e }, func(t *Task) error {
					return all.scan(t, p, func(chunk raw.Slice) error {
						if !yield(chunk) {
							return errEnough
						}
						return nil
					})
				})
			}
		})
		defer stop()
		for chunk, ok := next(); ok; chunk, ok = next() {
			if !yield(chunk) {
				return
			}
		}
		*failure = err
	}
}

// OnLeaderAlone returns, on the leader, d as a collection that involves no other node, and elsewhere nil.
// How it is cut depends on the layout alone.
func OnLeaderAlone(ctx context.Context, op *Op, d *Data) (*Data, error) {
	env := d.env
	if env.Nodes > 1 {
		records, err := CollectHere(ctx, op, ToLeader(op, d))
		if err != nil || env.Self() != 0 {
			return nil, err
		}
		return FromSlice(env.Alone(), d.Type, records), nil
	}
	if err := d.prepare(ctx); err != nil || env.Self() != 0 {
		return nil, err
	}
	alone := &Data{Type: d.Type, placement: d.placement, prepare: ready, scan: d.scan, stored: d.stored}
	alone.env = env.Alone()
	return alone, nil
}
