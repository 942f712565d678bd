package eventtime

import (
	"time"

	"github.com/millrace/millrace/internal/operator/event"
)

// Deduplicate passes on, at once, the first record to arrive with each id. It drops the others, unless
// they are at least horizon later in event time; such a record counts as a first one again. Only ids
// and times are held, each until the watermark is horizon past it.
//
// On a stream [WithLateRecords], a record is too late once it is horizon behind the watermark, and ids
// are held for twice as long.
func Deduplicate[T any, K comparable](s *Stream[T], id func(T) K, horizon time.Duration) *Stream[T] {
	return &Stream[T]{vertex: event.Deduplicate(s.vertex, event.NewKeyer(id), horizon)}
}

// DeduplicateInOrder is [Deduplicate] that takes the records in order of event time, so that which of them
// pass does not depend on how they arrive. Each waits, and is stored, until the watermark has passed it.
func DeduplicateInOrder[T any, K comparable](s *Stream[T], id func(T) K, horizon time.Duration) *Stream[T] {
	return &Stream[T]{vertex: event.DeduplicateInOrder(s.vertex, event.NewKeyer(id), horizon)}
}
