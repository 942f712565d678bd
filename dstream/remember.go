package dstream

import (
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/rdd"
)

// Remembered is a stream's recent batches. It is safe for concurrent use.
type Remembered[T any] struct{ past *operator.Past }

// Remember keeps the batches of s for d. They count toward [WithRetention]. To remember two streams
// with a checkpoint, call Named on them first.
func Remember[T any](s *DStream[T], d time.Duration) *Remembered[T] {
	return &Remembered[T]{operator.Remember(vertex(s), d)}
}

// Slice returns the batches from one time to another, oldest first. Both times are rounded down to
// the slide and included. In an output it sees the batch that is running.
func (r *Remembered[T]) Slice(from, to time.Time) (batches []Pair[time.Time, *rdd.RDD[T]]) {
	for _, b := range r.past.Slice(from, to) {
		batches = append(batches, KV(time.UnixMilli(int64(b.Time)), rdd.FromSlice(raw.As[T](b.Records))))
	}
	return batches
}
