package event

import (
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/internal/record"
	"github.com/millrace/millrace/internal/watermark"
)

// This file holds the package's generic code, on the terms of the engine's loops.go.

// AssignLoop gives each record its time, or Never if that cannot be one.
//
//go:noinline
func AssignLoop[T any](eventTime func(T) time.Time) engine.Loop {
	return engine.Loop{Type: raw.TypeFor[Timed[T]](), Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		in := raw.As[T](chunk)
		out := raw.As[Timed[T]](dst)[:len(in)]
		for i := range in {
			at, ok := nanos(eventTime(in[i]))
			if !ok {
				at = watermark.Never
			}
			out[i].At, out[i].Value = at, in[i]
		}
		dst.Len = len(in)
		return dst, len(in)
	}}
}

// FilterLoop keeps the records for which keep is true.
//
//go:noinline
func FilterLoop[T any](keep func(T) bool) engine.Loop {
	return engine.Loop{Type: raw.TypeFor[Timed[T]](), Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		in := raw.As[Timed[T]](chunk)
		out := raw.As[Timed[T]](dst)[:len(in)]
		for i := range in {
			if keep(in[i].Value) {
				out[dst.Len] = in[i]
				dst.Len++
			}
		}
		return dst, len(in)
	}}
}

// MapLoop applies f to each record.
//
//go:noinline
func MapLoop[T, U any](f func(T) U) engine.Loop {
	return engine.Loop{Type: raw.TypeFor[Timed[U]](), Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		in := raw.As[Timed[T]](chunk)
		out := raw.As[Timed[U]](dst)[:len(in)]
		for i := range in {
			out[i].At, out[i].Value = in[i].At, f(in[i].Value)
		}
		dst.Len = len(in)
		return dst, len(in)
	}}
}

// FlatMapLoop replaces each record by those that f returns.
func FlatMapLoop[T, U any](f func(T) []U) engine.Loop {
	return engine.AppendLoop(func(dst []Timed[U], r Timed[T]) []Timed[U] {
		for _, u := range f(r.Value) {
			dst = append(dst, Timed[U]{At: r.At, Value: u})
		}
		return dst
	})
}

// TryLoop applies a function that can fail to each record.
func TryLoop[T, U any](f func(T) (U, error)) operator.TryLoop {
	return operator.NewTryLoop(func(r Timed[T]) (Timed[U], error) {
		u, err := f(r.Value)
		return Timed[U]{At: r.At, Value: u}, err
	})
}

// Keyer finds the keys of records.
type Keyer struct {
	key  *table.Key
	find func(keys raw.Column, chunk raw.Slice)
}

// NewKeyer returns the keyer of key.
//
//go:noinline
func NewKeyer[T any, K comparable](key func(T) K) Keyer {
	return Keyer{table.KeyFor[K](), func(keys raw.Column, chunk raw.Slice) {
		in := raw.As[Timed[T]](chunk)
		for i := range in {
			*raw.At[K](keys.At(i)) = key(in[i].Value)
		}
	}}
}

// Aggregator folds records into accumulators.
type Aggregator struct {
	acc *raw.Type
	// add adds each record of a chunk to the accumulator that panes has the index of.
	add    func(accs raw.Column, panes []int32, chunk raw.Slice)
	merge  func(acc, other raw.Ref)
	result func(acc, into raw.Ref)
	fault  error // for Start to report
	// pairwise says that the user's function is first called for an accumulator's second record.
	pairwise bool
}

// NewAggregator returns the aggregator of the three functions.
//
//go:noinline
func NewAggregator[T, A, V any](add func(*A, T), merge func(acc, other *A), result func(*A) V) Aggregator {
	return Aggregator{
		acc:    raw.TypeFor[A](),
		add:    addLoop(add),
		merge:  func(acc, other raw.Ref) { merge(raw.At[A](acc), raw.At[A](other)) },
		result: func(acc, into raw.Ref) { *raw.At[V](into) = result(raw.At[A](acc)) },
	}
}

//go:noinline
func addLoop[T, A any](add func(*A, T)) func(accs raw.Column, panes []int32, chunk raw.Slice) {
	return func(accs raw.Column, panes []int32, chunk raw.Slice) {
		in := raw.As[Timed[T]](chunk)
		for i, pane := range panes {
			add(raw.At[A](accs.At(int(pane))), in[i].Value)
		}
	}
}

// Summarizer returns the aggregator whose accumulator is its result, and is merged by its own methods.
func Summarizer[T, A any](add func(*A, T)) Aggregator {
	return Aggregator{acc: raw.TypeFor[A](), add: addLoop(add)}.selfMerging()
}

// Counter returns the aggregator that counts records.
func Counter() Aggregator {
	counter := NewAggregator[struct{}](nil, func(n, other *int) { *n += *other }, func(n *int) int { return *n })
	counter.add = func(accs raw.Column, panes []int32, _ raw.Slice) {
		for _, pane := range panes {
			*raw.At[int](accs.At(int(pane)))++
		}
	}
	return counter
}

// Reducer returns the aggregator that merges records with f.
//
//go:noinline
func Reducer[T any](f func(T, T) T) Aggregator {
	fresh := clone.Mutable(raw.TypeFor[T]()) // f may change its first argument, which others may read
	add := func(acc *record.Optional[T], v T) {
		earlier := *acc
		if fresh != nil || !earlier.Valid {
			acc.Value, acc.Valid = v, true
			fresh.One(raw.RefOf(acc))
			v = acc.Value
		}
		if earlier.Valid {
			acc.Value = f(earlier.Value, v)
		}
	}
	reducer := NewAggregator(add,
		func(acc, other *record.Optional[T]) { acc.Value = f(acc.Value, other.Value) },
		func(acc *record.Optional[T]) T { return acc.Value })
	reducer.pairwise = true
	return reducer
}
