package eventtime

import (
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator/event"
)

// Join pairs each left record with each right record of the same key whose time is from `from` to `to`
// after the left one's, both included. Either may be negative. A pair comes as soon as both have
// arrived, and has the later of their times.
//
// The join's watermark is the lower of the two, and a record is held until that shows that no partner
// can come. A stream whose partitions are all idle follows the other's watermark. On a stream
// [WithLateRecords], a record that is behind the join's watermark is too late.
func Join[L, R any, K comparable](left *Stream[L], right *Stream[R], leftKey func(L) K, rightKey func(R) K, from, to time.Duration,
) *Stream[dstream.Joined[L, R]] {
	return join[dstream.Joined[L, R]]("Join", side(left, leftKey, false), side(right, rightKey, false), from, to)
}

// LeftOuterJoin is [Join] that also puts out each left record with no partner, once none can come. Its
// time is then the latest that a pair with it could have had.
func LeftOuterJoin[L, R any, K comparable](left *Stream[L], right *Stream[R], leftKey func(L) K, rightKey func(R) K, from, to time.Duration,
) *Stream[dstream.Joined[L, dstream.Optional[R]]] {
	return join[dstream.Joined[L, dstream.Optional[R]]]("LeftOuterJoin", side(left, leftKey, true), side(right, rightKey, false), from, to)
}

// RightOuterJoin is [LeftOuterJoin] for the right records with no partner.
func RightOuterJoin[L, R any, K comparable](left *Stream[L], right *Stream[R], leftKey func(L) K, rightKey func(R) K, from, to time.Duration,
) *Stream[dstream.Joined[dstream.Optional[L], R]] {
	return join[dstream.Joined[dstream.Optional[L], R]]("RightOuterJoin", side(left, leftKey, false), side(right, rightKey, true), from, to)
}

// FullOuterJoin is [LeftOuterJoin] for the records of either side with no partner.
func FullOuterJoin[L, R any, K comparable](left *Stream[L], right *Stream[R], leftKey func(L) K, rightKey func(R) K, from, to time.Duration,
) *Stream[dstream.Joined[dstream.Optional[L], dstream.Optional[R]]] {
	return join[dstream.Joined[dstream.Optional[L], dstream.Optional[R]]]("FullOuterJoin", side(left, leftKey, true), side(right, rightKey, true), from, to)
}

// side returns one input of a join. If it is outer, its records are put out when they find no partner.
func side[T any, K comparable](s *Stream[T], key func(T) K, outer bool) event.JoinInput {
	return event.JoinInput{From: s.vertex, Keyer: event.NewKeyer(key), Outer: outer}
}

func join[J any](kind string, left, right event.JoinInput, from, to time.Duration) *Stream[J] {
	return &Stream[J]{vertex: event.Join(kind, raw.TypeFor[J](), left, right, from, to)}
}
