package eventtime

import (
	"time"

	"github.com/millrace/millrace/internal/operator/event"
)

// Deduplicate passes on, at once, the first record to arrive with each id. It drops the others, unless
// they are at least horizon later in event time; such a record counts as a first one again. Only ids
// and times are held, each until the watermark is horizon past it.
func Deduplicate[T any, K comparable](s *Stream[T], id func(T) K, horizon time.Duration) *Stream[T] {
	return &Stream[T]{vertex: event.Deduplicate(s.vertex, event.NewKeyer(id), horizon)}
}
