package eventtime

import (
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/event"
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
func (r Result[K, V]) String() string { return resultText(r.Key, r.Start, r.End, r.Value) }

// Withdrawn reports whether r takes back the earlier results of its key and start, because a late record
// has made that session part of one that starts earlier. It has no length and no value. Only sessions
// on a stream [WithLateRecords] give such results, and only with [WithUpdates] or [WithAllowedLateness].
func (r Result[K, V]) Withdrawn() bool { return r.Start.Equal(r.End) }

func resultText(key any, start, end time.Time, value any) string {
	return fmt.Sprintf("(%v,%s,%s,%v)", key, start.Format(time.RFC3339Nano), end.Format(time.RFC3339Nano), value)
}

// WindowOption is a setting of [Count], [Reduce], [Summarize] and [Aggregate].
type WindowOption func(*windowSettings)

type windowSettings struct {
	updates bool
	allowed time.Duration
}

// WithUpdates also puts out an open window's result, after each batch that changed it. Each result replaces
// the earlier one of its key and start, so a session is first shown when the watermark has reached its start.
// A later window counts only the closed results. By default a result comes once, when the watermark
// reaches the window's end.
func WithUpdates() WindowOption { return func(s *windowSettings) { s.updates = true } }

// WithAllowedLateness keeps a window for d after it has closed, and puts out its whole result again after
// each batch that brings it a late record. The stream must be [WithLateRecords], and no later window may
// read the results. A checkpoint stores d, so it cannot be changed. The default is 0.
func WithAllowedLateness(d time.Duration) WindowOption {
	return func(s *windowSettings) { s.allowed = d }
}

// All is the key function for windows with no key. It gives every record the key "all".
func All[T any](T) string { return "all" }

// Count counts each key's records in each window.
func Count[T any, K comparable](s *Stream[T], key func(T) K, windows Windows, options ...WindowOption) *Stream[Result[K, int]] {
	return aggregate[K, int]("Count", s.vertex, event.NewKeyer(key), windows, event.Counter(), options)
}

// Reduce merges each key's records in each window with f, which must be associative and commutative.
func Reduce[T any, K comparable](s *Stream[T], key func(T) K, windows Windows, f func(T, T) T, options ...WindowOption) *Stream[Result[K, T]] {
	return aggregate[K, T]("Reduce", s.vertex, event.NewKeyer(key), windows, event.Reducer(f), options)
}

// Summarize adds each key's records in each window to a summary, which starts as A's zero value and is the
// window's value. A is one of the types of package aggregate, or a struct of several, which are then all
// worked out in one pass. A type of your own serves too if it has a method Merge(other *A); it must keep
// the rules of [Aggregate].
func Summarize[T any, K comparable, A any](s *Stream[T], key func(T) K, windows Windows, add func(summary *A, record T), options ...WindowOption,
) *Stream[Result[K, A]] {
	return aggregate[K, A]("Summarize", s.vertex, event.NewKeyer(key), windows, event.Summarizer(add), options)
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
	return aggregate[K, V]("Aggregate", s.vertex, event.NewKeyer(key), windows, event.NewAggregator(add, merge, result), options)
}

func aggregate[K, V any](kind string, in *graph.Vertex, key event.Keyer, windows Windows, fold event.Aggregator, options []WindowOption) *Stream[Result[K, V]] {
	a := event.Aggregation{Kind: kind, Keyer: key, Aggregator: fold, Windows: event.Windows(windows), Result: raw.TypeFor[Result[K, V]]()}
	return &Stream[Result[K, V]]{vertex: addAggregation(in, a, options)}
}

func addAggregation(in *graph.Vertex, a event.Aggregation, options []WindowOption) *graph.Vertex {
	var settings windowSettings
	for _, option := range options {
		option(&settings)
	}
	a.Updates, a.Allowed = settings.updates, settings.allowed
	return a.Add(in)
}
