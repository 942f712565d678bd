package rdd

import (
	"context"
	"errors"
	"iter"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/fault"
)

// ErrEmpty is the error of [RDD.Reduce] on an RDD with no records.
var ErrEmpty = errors.New("rdd: no records to reduce; use Fold to start from a zero value")

// PanicError is a panic in a user's function, turned into an error. Its fields are Operator (the
// name and line of the operator), Value and Stack. Find it with errors.As and a *PanicError.
type PanicError = fault.Panic

// Collect returns all records, in order.
func (r *RDD[T]) Collect(ctx context.Context) ([]T, error) {
	return engine.Collect(ctx, engine.NewOp("Collect"), r.data())
}

// All yields the records in order, without holding them all. An error comes last, with a zero record.
func (r *RDD[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return engine.All(ctx, engine.NewOp("All"), r.data())
}

// Count returns the number of records.
func (r *RDD[T]) Count(ctx context.Context) (int, error) {
	op := engine.NewOp("Count")
	return single(ctx, op, engine.Count(op, r.data()))
}

// Reduce merges all records with f, which must be associative. With none it returns [ErrEmpty].
func (r *RDD[T]) Reduce(ctx context.Context, f func(T, T) T) (T, error) {
	op := engine.NewOp("Reduce")
	return single(ctx, op, engine.Reduce(op, r.data(), f))
}

// Fold is Reduce that starts from a copy of zero, which must be neutral for f.
func (r *RDD[T]) Fold(ctx context.Context, zero T, f func(T, T) T) (T, error) {
	op := engine.NewOp("Fold")
	return single(ctx, op, engine.Fold(op, r.data(), zero, f))
}

func single[T any](ctx context.Context, op *engine.Op, d *engine.Data[T]) (zero T, _ error) {
	records, err := engine.Collect(ctx, op, d)
	if err != nil {
		return zero, err
	}
	if len(records) == 0 {
		return zero, ErrEmpty
	}
	return records[0], nil
}

// Take returns the first n records, or all if there are fewer.
func (r *RDD[T]) Take(ctx context.Context, n int) ([]T, error) {
	return engine.Take(ctx, engine.NewOp("Take"), r.data(), n)
}

// Top returns the n largest records by compare, largest first.
func (r *RDD[T]) Top(ctx context.Context, n int, compare func(a, b T) int) ([]T, error) {
	return r.SortFunc(func(a, b T) int { return compare(b, a) }).Take(ctx, n)
}

// ForeachPartition calls f with each partition, empty or not, several at a time. The first error
// is returned, and cancels the context of every call: one whose records it has cut short, too.
func (r *RDD[T]) ForeachPartition(ctx context.Context, f func(ctx context.Context, records iter.Seq[T]) error) error {
	return engine.ForeachPartition(ctx, engine.NewOp("ForeachPartition"), r.data(), f)
}
