package engine

import (
	"context"
	"slices"
	"sync"
)

// Buffer is a partition held in memory. It grows by adding pieces, so nothing is copied twice.
type Buffer[T any] struct {
	full   []piece[T]
	tail   []T
	origin Origin // of tail
	n      int    // records in full
}

type piece[T any] struct {
	origin  Origin
	records []T
}

// Add appends one record.
func (b *Buffer[T]) Add(v T) {
	if len(b.tail) == cap(b.tail) {
		b.grow()
	}
	b.tail = append(b.tail, v)
}

func (b *Buffer[T]) grow() {
	size := min(max(2*cap(b.tail), 8), 2*ChunkSize)
	b.Keep(b.origin, make([]T, 0, size))
}

// Keep appends records, which b now owns.
func (b *Buffer[T]) Keep(origin Origin, records []T) {
	if len(b.tail) > 0 {
		b.full, b.n = append(b.full, piece[T]{b.origin, b.tail}), b.n+len(b.tail)
	}
	b.tail, b.origin = records, origin
}

// Len returns the number of records.
func (b *Buffer[T]) Len() int { return b.n + len(b.tail) }

// Slice returns the records, which the caller must not change.
func (b *Buffer[T]) Slice() []T {
	if len(b.full) == 0 {
		return b.tail
	}
	all := make([]T, 0, b.Len())
	for _, p := range b.full {
		all = append(all, p.records...)
	}
	return append(all, b.tail...)
}

// Scan hands the records on in chunks, each under its origin.
func (b *Buffer[T]) Scan(t *Task, emit Emit[T]) error {
	for _, p := range b.full {
		t.Origin = p.origin
		if err := EmitAll(t, p.records, emit); err != nil {
			return err
		}
	}
	t.Origin = b.origin
	return EmitAll(t, b.tail, emit)
}

// absorb moves other's records to the end of b.
func (b *Buffer[T]) absorb(other *Buffer[T]) {
	for _, p := range other.full {
		b.Keep(p.origin, p.records)
	}
	b.Keep(other.origin, other.tail)
}

// Stage returns a collection that compute fills when it is first needed: the buffer of each
// partition that is at home here.
func Stage[T any](env *Env, homes []int, compute func(ctx context.Context, parts []Buffer[T]) error) *Data[T] {
	var parts []Buffer[T]
	d := Source(env, homes, func(t *Task, p int, emit Emit[T]) error { return parts[p].Scan(t, emit) })
	d.prepare = Once(func(ctx context.Context) error {
		parts = make([]Buffer[T], len(homes))
		return compute(ctx, parts)
	})
	return d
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
func Cache[T any](op *Op, d *Data[T]) *Data[T] {
	if d.stored && d.first == nil { // the cheaper way would compute d's input again
		return d
	}
	if d.stored {
		return &Data[T]{layout: d.layout, prepare: d.prepare, scan: d.scan, stored: true}
	}
	return KeysOf(d, Stage(d.env, d.homes, func(ctx context.Context, parts []Buffer[T]) error {
		return Fill(ctx, op, d, parts)
	}))
}

// Fill computes the partitions of d that are at home here into parts.
func Fill[T any](ctx context.Context, op *Op, d *Data[T], parts []Buffer[T]) error {
	return d.Each(ctx, op, func(t *Task, p int) error {
		return d.scan(t, p, func(chunk []T) error {
			t.Enter(op, 0)
			parts[p].Keep(t.Origin, slices.Clone(chunk))
			return nil
		})
	})
}
