package engine

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/millrace/millrace/internal/record"
)

// Foreach calls f, on the workers, with the chunks of each partition that is at home here.
func (d *Data[T]) Foreach(ctx context.Context, op *Op, f func(t *Task, p int, chunk []T) error) error {
	return d.Each(ctx, op, func(t *Task, p int) error {
		return d.scan(t, p, func(chunk []T) error {
			t.Enter(op, len(chunk))
			return f(t, p, chunk)
		})
	})
}

// ForeachPartition calls f with each partition that is at home here, empty or not. If an error cuts
// the records short, it cancels f's context, so that f does not commit half a partition.
func ForeachPartition[T any](ctx context.Context, op *Op, d *Data[T], f func(context.Context, iter.Seq[T]) error) error {
	return d.Each(ctx, op, func(t *Task, p int) error {
		ctx, fail := context.WithCancelCause(t.Context)
		defer fail(nil)
		err := f(ctx, records(t, op, d, p, fail))
		return cmp.Or(context.Cause(ctx), err)
	})
}

// Collect returns all records in order, in a new slice, on every node.
func Collect[T any](ctx context.Context, op *Op, d *Data[T]) ([]T, error) {
	if d.env.Exchange != nil {
		d = copyTo(op, d, d.env.Spread(d.env.Nodes()))
	}
	return collectHere(ctx, op, d)
}

// CollectOnLeader is Collect for the leader. The other nodes get nothing.
func CollectOnLeader[T any](ctx context.Context, op *Op, d *Data[T]) ([]T, error) {
	if d.env.Exchange != nil {
		d = Gather(op, d)
	}
	return collectHere(ctx, op, d)
}

func collectHere[T any](ctx context.Context, op *Op, d *Data[T]) ([]T, error) {
	parts := make([]Buffer[T], len(d.homes))
	if err := Fill(ctx, op, d, parts); err != nil {
		return nil, err
	}
	var all Buffer[T]
	for p := range parts {
		all.absorb(&parts[p])
	}
	return slices.Clip(all.Slice()), nil
}

// Take returns the first n records.
func Take[T any](ctx context.Context, op *Op, d *Data[T], n int) ([]T, error) {
	if n <= 0 {
		return nil, nil
	}
	if d.first != nil {
		d = d.first(n)
	}
	records, err := Collect(ctx, op, limit(d, n))
	return records[:min(n, len(records))], err
}

// Count returns a collection of one record: the number of d's.
func Count[T any](op *Op, d *Data[T]) *Data[int] {
	return reduceEach(op, Gather(op, partitionSizes(op, d)), Sum)
}

// Reduce returns a collection of d's records merged into one, or none if d has none.
func Reduce[T any](op *Op, d *Data[T], f func(T, T) T) *Data[T] {
	return Cache(op, reduceEach(op, Gather(op, reduceEach(op, d, f)), f))
}

func reduceEach[T any](op *Op, d *Data[T], f func(T, T) T) *Data[T] {
	fresh := Copier[T]() // f may change its first argument
	return PerPartition(op, d, func(acc record.Optional[T], chunk []T) record.Optional[T] {
		if !acc.Valid && len(chunk) > 0 {
			acc, chunk = some(fresh(chunk[0])), chunk[1:]
		}
		for i := range chunk {
			acc.Value = f(acc.Value, chunk[i])
		}
		return acc
	}, func(acc record.Optional[T]) []T {
		if !acc.Valid {
			return nil
		}
		return one(acc.Value)
	})
}

// Fold is Reduce from a copy of zero in each partition, and once more for their results.
func Fold[T any](op *Op, d *Data[T], zero T, f func(T, T) T) *Data[T] {
	fresh := Copier[T]()
	each := func(d *Data[T]) *Data[T] {
		return MapPartitions(op, d, func(records iter.Seq[T]) iter.Seq[T] {
			acc := fresh(zero)
			for v := range records {
				acc = f(acc, v)
			}
			return slices.Values(one(acc))
		})
	}
	return each(Gather(op, each(d)))
}

// All yields d's records in order, computing no further ahead than a chunk. An error comes last.
func All[T any](ctx context.Context, op *Op, d *Data[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var err error
		// The scan runs as a coroutine so that a panic in the caller's loop is not taken for one of its own.
		next, stop := iter.Pull(func(yield func([]T) bool) {
			all := d
			if d.env.Exchange != nil {
				all = copyTo(op, d, d.env.Spread(d.env.Nodes()))
			}
			if err = all.prepare(ctx); err != nil {
				return
			}
			for p := 0; p < len(all.homes) && err == nil; p++ {
				if all.homes[p] == d.env.Self() {
					d.env.run(ctx, op, func(e error) { err = e }, func(t *Task) error {
						return all.scan(t, p, func(chunk []T) error {
							if !yield(chunk) {
								return errEnough
							}
							return nil
						})
					})
				}
			}
		})
		defer stop()
		for chunk, ok := next(); ok; chunk, ok = next() {
			for i := range chunk {
				if !yield(chunk[i], nil) {
					return
				}
			}
		}
		if err != nil {
			yield(*new(T), err)
		}
	}
}
