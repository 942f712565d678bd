package event

import (
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
)

// Timed is a record with its event time in Unix nanoseconds.
type Timed[T any] struct {
	_     struct{} `cbor:",toarray"`
	At    int64
	Value T
}

// timedOf returns a type with the layout of a Timed, whose time is at offset 0.
func timedOf(value *raw.Type) *raw.Type {
	return raw.TupleOf(raw.Field{Name: "At", Type: raw.TypeFor[int64]()}, raw.Field{Name: "Value", Type: value})
}

// Event times lie within 146 years of 1970, and lengths of time are at most maxLength, so that sums of
// them fit in 64 bits of nanoseconds.
const (
	maxSeconds = 1 << 62 / int64(time.Second)
	maxLength  = 10 * 366 * 24 * time.Hour
)

// nanos returns t as an event time, and whether it can be one.
func nanos(t time.Time) (int64, bool) {
	seconds := t.Unix()
	return seconds*int64(time.Second) + int64(t.Nanosecond()), uint64(seconds+maxSeconds) <= uint64(2*maxSeconds)
}

func instant(at int64) time.Time { return time.Unix(0, at).UTC() }

// length returns d in nanoseconds, or records a fault if it is less than least or too long.
func length(spec *graph.Spec, what string, d, least time.Duration) int64 {
	if d < least || d > maxLength {
		spec.Faultf("%s is %v; use at least %v and at most ten years", what, d, least)
	}
	return int64(d)
}
