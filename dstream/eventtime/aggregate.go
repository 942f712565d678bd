package eventtime

import (
	"fmt"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// Result is the value of one key in one window. Its event time is the window's last nanosecond. A window
// in which a key has no record has no result for it. The results of a batch come in no fixed order.
type Result[K, V any] struct {
	Key    K         `json:"key"`
	Start  time.Time `json:"start"` // in UTC, as End is
	End    time.Time `json:"end"`
	Value  V         `json:"value"`
	Closed bool      `json:"closed"` // false for the results that [WithUpdates] adds
}

// String gives the result as (key,start,end,value), with times in RFC 3339.
func (r Result[K, V]) String() string {
	return fmt.Sprintf("(%v,%s,%s,%v)", r.Key, r.Start.Format(time.RFC3339Nano), r.End.Format(time.RFC3339Nano), r.Value)
}

// WindowOption is a setting of [Count], [Reduce] and [Aggregate].
type WindowOption func(*windowSettings)

type windowSettings struct{ updates bool }

// WithUpdates also puts out an open window's result, after each batch that changed it. A session's result
// replaces all earlier ones of its key that it overlaps. By default a result comes once, when the
// watermark reaches the window's end.
func WithUpdates() WindowOption { return func(s *windowSettings) { s.updates = true } }

// Count counts each key's records in each window.
func Count[T any, K comparable](s *Stream[T], key func(T) K, windows Windows, options ...WindowOption) *Stream[Result[K, int]] {
	return aggregate("Count", s, key, windows, func(n *int, _ T) { *n++ }, func(n, other *int) { *n += *other }, func(n *int) int { return *n }, options)
}

// Reduce merges each key's records in each window with f, which must be associative and commutative.
func Reduce[T any, K comparable](s *Stream[T], key func(T) K, windows Windows, f func(T, T) T, options ...WindowOption) *Stream[Result[K, T]] {
	fresh := engine.Copier[T]() // f may change its first argument, which others may read
	add := func(acc *dstream.Optional[T], v T) {
		if acc.Valid {
			acc.Value = f(acc.Value, fresh(v))
		} else {
			acc.Value, acc.Valid = fresh(v), true
		}
	}
	return aggregate("Reduce", s, key, windows, add,
		func(acc, other *dstream.Optional[T]) { acc.Value = f(acc.Value, other.Value) },
		func(acc *dstream.Optional[T]) T { return acc.Value }, options)
}

// Aggregate folds each key's records in each window into an accumulator, which starts as A's zero value.
// add takes in a record, merge takes in another accumulator, and result gives the window's value. They
// are often methods of A: (*stats).add, (*stats).merge, (*stats).summary.
//
// The value must not depend on the order of adds and merges. Only accumulators that hold a record are
// merged. All three functions may change and keep what their accumulators hold, but not the pointers.
func Aggregate[T any, K comparable, A, V any](s *Stream[T], key func(T) K, windows Windows,
	add func(acc *A, record T), merge func(acc, other *A), result func(acc *A) V, options ...WindowOption,
) *Stream[Result[K, V]] {
	return aggregate("Aggregate", s, key, windows, add, merge, result, options)
}

// pane is an accumulator for the time up to End: a session, or a part of fixed windows.
type pane[A any] struct {
	End int64
	Acc A
}

// aggregator is what the partitions of a window operator share.
type aggregator[K comparable, A, V any] struct {
	Windows
	windowSettings
	merge  func(acc, other *A)
	result func(*A) V
	fresh  func(A) A // nil if assignment copies an A
	detach func(A) A // nil if an A can pin no block

	panes  state.Series[K, pane[A]]    // by their start
	closed state.Shared[string, int64] // the highest watermark, short of Forever, that sliding windows have seen
}

const closedKey = "up to"

func aggregate[T any, K comparable, A, V any](kind string, s *Stream[T], key func(T) K, windows Windows,
	add func(*A, T), merge func(acc, other *A), result func(*A) V, options []WindowOption,
) *Stream[Result[K, V]] {
	a := &aggregator[K, A, V]{Windows: windows, merge: merge, result: result, fresh: clone.Mutable[A](), detach: clone.Value[A]()}
	for _, option := range options {
		option(&a.windowSettings)
	}
	o := newOperator(kind, a.open, &s.flow)
	n := o.node
	windows.check(n)
	n.Settings, n.Sends, o.delays = windows.settings(), engine.Shufflable[K, timed[pane[A]]], a.lastEnd
	n.Keep("panes", &a.panes)
	n.Keep("closed", &a.closed)
	o.onFreeze(func() { s.closes(a.lastEnd) })
	n.Complete = func(*graph.Batch) {
		if mark := o.last.after; a.slide < a.size && mark != watermark.Forever && mark > a.closedUpTo() {
			a.closed.Set(closedKey, mark)
		}
	}
	combiners := &combiners[T, K, A]{windows: windows, key: key, add: add}
	o.stream.Compute(func(b *graph.Batch) (*engine.Data[timed[Result[K, V]]], error) {
		return o.run(b, feed(o, combiners.combine(n.Op, s.stream.Data()), (*windowPart[K, A, V]).take)), nil
	})
	return o.Stream
}

// closedUpTo returns the time up to which sliding windows have been put out in earlier batches.
func (a *aggregator[K, A, V]) closedUpTo() int64 {
	if at, ok := a.closed.Get(closedKey); ok {
		return at
	}
	return watermark.Never
}
