package dstream

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator"
)

// ErrorPolicy says what an operator does with a record on which its function fails or panics.
//
// An operator whose function returns an error, such as [TryMap] or [Call], takes the policy as an argument, and
// returns its dead letters too. For any other, skip records with [DStream.OnError] or [Output.OnError], and
// read them with [DeadLetters] or [TryWriteTo].
type ErrorPolicy int

// The policies.
const (
	Fail       ErrorPolicy = iota // end the job with the error
	Skip                          // drop the record, and count it in Stats.Rejected
	DeadLetter                    // count it, and put it in the second stream, which must reach an output
)

// Rejected is a record that [TryMap] set aside. It holds the error as text, so that it can be stored.
type Rejected[T any] struct {
	Record T      `json:"record"`
	Reason string `json:"reason"`
}

// TryMap is [Map] for a function that can fail. The second stream is empty unless the policy is [DeadLetter].
func TryMap[T, U any](s *DStream[T], f func(T) (U, error), policy ErrorPolicy) (*DStream[U], *DStream[Rejected[T]]) {
	good, bad := operator.TryMap(vertex(s), operator.NewTryLoop(f), operator.Policy(policy), raw.TypeFor[Rejected[T]](), f)
	return wrap[U](good), wrap[Rejected[T]](bad)
}
