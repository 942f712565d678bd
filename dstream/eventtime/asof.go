package eventtime

import (
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator/event"
)

// JoinAsOf pairs each record of s with the row that its key had at the record's time, in the table that changes
// describe, and drops a record whose key had none. A change holds from its own time on, and of two with the same
// time the later one counts. A result has its record's time. For the current row, use table.JoinStream.
//
// A record waits until the watermark of changes has passed its time, or their sources are idle: see
// [WithIdleTimeout]. A change that comes later still holds for the records after it, so the [Assign] of changes must
// have [WithLateRecords]. A version is kept until both watermarks have passed the next one.
func JoinAsOf[T any, K comparable, V any](s *Stream[T], changes *Stream[dstream.Change[K, V]], key func(T) K) *Stream[dstream.Joined[T, V]] {
	return &Stream[dstream.Joined[T, V]]{vertex: event.JoinAsOf("JoinAsOf", raw.TypeFor[dstream.Joined[T, V]](), side(s, key, false), changes.vertex)}
}

// LeftJoinAsOf is [JoinAsOf] that also keeps the records whose key had no row.
func LeftJoinAsOf[T any, K comparable, V any](s *Stream[T], changes *Stream[dstream.Change[K, V]], key func(T) K,
) *Stream[dstream.Joined[T, dstream.Optional[V]]] {
	joined := raw.TypeFor[dstream.Joined[T, dstream.Optional[V]]]()
	return &Stream[dstream.Joined[T, dstream.Optional[V]]]{vertex: event.JoinAsOf("LeftJoinAsOf", joined, side(s, key, true), changes.vertex)}
}
