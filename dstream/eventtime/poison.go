package eventtime

import (
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
)

// OnError says what the stream's operator does with a record on which its function panics, and returns s. See
// [dstream.DStream.OnError].
//
// What a function of [Process] has done before a panic stays done. A timer that panics is set aside too: its dead
// letter has a zero record, and a position that names the timer. An aggregate tries each record on a scratch
// accumulator first, which about doubles its work. A panic that no single record causes, as in a merge, still ends the job.
func (s *Stream[T]) OnError(policy dstream.ErrorPolicy) *Stream[T] {
	s.vertex.OnError(graph.Policy(policy))
	return s
}

// DeadLetters gives the operator of out the policy dstream.DeadLetter, and returns the records on which it fails.
// in is the stream that this operator reads. The result must reach an output.
func DeadLetters[T, U any](in *Stream[T], out *Stream[U]) *dstream.DStream[dstream.Letter[T]] {
	return plain[dstream.Letter[T]](operator.Letters(in.vertex, out.vertex, raw.TypeFor[dstream.Letter[T]]()))
}
