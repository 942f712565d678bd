package rdd

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/fault"
)

// ErrEmpty is the error of [RDD.Reduce] on an RDD with no records.
var ErrEmpty = errors.New("rdd: no records to reduce; use Fold to start from a zero value")

// PanicError is a panic in a user's function, turned into an error. Its fields are Operator (the
// name and line of the operator), Value and Stack. Find it with errors.As and a *PanicError.
type PanicError = fault.Panic

// Collect returns all records, in order.
func (r *RDD[T]) Collect(ctx context.Context) ([]T, error) {
	records, err := engine.Collect(ctx, engine.NewOp("Collect"), data(r))
	return raw.As[T](records), err
}

// All yields the records in order, without holding them all. An error comes last, with a zero record.
func (r *RDD[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return engine.All[T](ctx, engine.NewOp("All"), data(r))
}

// Count returns the number of records.
func (r *RDD[T]) Count(ctx context.Context) (int, error) { return count(ctx, data(r)) }

// Reduce merges all records with f, which must be associative. With none it returns [ErrEmpty].
func (r *RDD[T]) Reduce(ctx context.Context, f func(T, T) T) (T, error) {
	result, err := reduce(ctx, "Reduce", data(r), raw.Ref{}, engine.NewReducer(f))
	return *raw.At[T](result), err
}

// Fold is Reduce that starts from a copy of zero, which must be neutral for f.
func (r *RDD[T]) Fold(ctx context.Context, zero T, f func(T, T) T) (T, error) {
	result, err := reduce(ctx, "Fold", data(r), raw.RefOf(&zero), engine.NewReducer(f))
	return *raw.At[T](result), err
}

func count(ctx context.Context, d *engine.Data) (int, error) {
	op := engine.NewOp("Count")
	result, err := single(ctx, op, engine.Count(op, d))
	return *raw.At[int](result), err
}

func reduce(ctx context.Context, kind string, d *engine.Data, zero raw.Ref, merge engine.Reducer) (raw.Ref, error) {
	op := engine.NewOp(kind)
	return single(ctx, op, engine.Reduce(op, d, zero, merge))
}

// single returns the only record of d, or a zero one with an error.
func single(ctx context.Context, op *engine.Op, d *engine.Data) (raw.Ref, error) {
	records, err := engine.Collect(ctx, op, d)
	if err != nil || records.Len == 0 {
		return d.Type.New(), cmp.Or(err, ErrEmpty)
	}
	return records.Data, nil
}

// Take returns the first n records, or all if there are fewer.
func (r *RDD[T]) Take(ctx context.Context, n int) ([]T, error) {
	records, err := engine.Take(ctx, engine.NewOp("Take"), data(r), n)
	return raw.As[T](records), err
}

// Top returns the n largest records by compare, largest first.
func (r *RDD[T]) Top(ctx context.Context, n int, compare func(a, b T) int) ([]T, error) {
	records, err := top(ctx, data(r), n, engine.NewComparer(compare))
	return raw.As[T](records), err
}

func top(ctx context.Context, d *engine.Data, n int, compare engine.Comparer) (raw.Slice, error) {
	descending := engine.Sort(engine.NewOp("Sort"), d, func(a, b raw.Ref) int { return compare(b, a) })
	return engine.Take(ctx, engine.NewOp("Take"), descending, n)
}

// ForeachPartition calls f with each partition, empty or not, several at a time. The first error
// is returned, and cancels the context of every call: one whose records it has cut short, too.
func (r *RDD[T]) ForeachPartition(ctx context.Context, f func(ctx context.Context, records iter.Seq[T]) error) error {
	return engine.ForeachPartition(ctx, engine.NewOp("ForeachPartition"), data(r), engine.EachPartition(f))
}
