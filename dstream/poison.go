package dstream

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/internal/operator/sink"
)

// OnError says what the stream's operator does with a record on which its function panics, and returns s. By
// default the job ends, with an error that names the record. For [DeadLetter], call [DeadLetters] instead.
//
// While the culprit is sought, a function is called again with the records around it, unless it is that of
// [MapWithState]. What that one has changed in place in its state before a panic stays changed.
//
// A reducer or a reducing window first merges each record with a copy of itself, which calls its function
// about twice as often, and sets aside those on which that panics. A panic that takes two different values still
// ends the job.
// [UpdateStateByKey] is called again without the values that make it panic. [MapPartitions] is called again
// with parts of a partition on which it has panicked, and then without the records that make it panic alone,
// so give it no policy if it panics on a partition for being short.
// [Transform] takes only [Skip], and hands it on to the functions on single records or partitions in its RDDs.
// Start refuses a policy for a source.
func (s *DStream[T]) OnError(policy ErrorPolicy) *DStream[T] {
	vertex(s).OnError(graph.Policy(policy))
	return s
}

// Letter is a record that was set aside, with where it came from.
type Letter[T any] struct {
	Rejected[T]
	// Position is the record's place in its source, such as "line 7 of app.log". Behind a shuffle it is the
	// record's key, and it is empty if there is neither.
	Position string `json:"position"`
}

// DeadLetters gives the operator of out the policy [DeadLetter], and returns the records on which it fails.
// in is the stream that this operator reads. The result must reach an output. See [DStream.OnError].
// For a [TryMap] it is its second stream with positions added.
func DeadLetters[T, U any](in *DStream[T], out *DStream[U]) *DStream[Letter[T]] {
	return wrap[Letter[T]](operator.Letters(vertex(in), vertex(out), raw.TypeFor[Letter[T]]()))
}

// Locator is a [Source] that can say where a record is, for errors and dead letters.
type Locator[T, P any] interface {
	// Locate names the place of a record, which is number index, from 0, of those in span. It may be slow, and is
	// called concurrently. If it returns "", the record is named by index and the span's start.
	Locate(ctx context.Context, span Span[P], index int, record T) string
}

// RowChecker is a [Sink] or [TwoPhaseSink] that can tell which rows it refuses. The sinks of this module all can.
type RowChecker[T any] interface {
	// CheckRows is called when Write or Stage has failed with a [Permanent] error or a panic; a Sink's Recover comes first.
	// It stores nothing, and returns by their indexes the rows without which Write would succeed, each with its
	// reason. It must blame no row for a fault that any row would meet, such as a missing table. It may be slow.
	CheckRows(ctx context.Context, c Commit, rows []T) (refused map[int]error, err error)
}

// OnError says what an output does with a row that its sink, which must be a [RowChecker], refuses. It returns o.
// By default the job ends, with an error that names the row. For [DeadLetter], call [TryWriteTo] instead.
//
// The other outputs take [Skip]. [DStream.Deliver] then gives up a row after a panic or a [Permanent] error,
// or when [WithTries] runs out.
// After a panic, [DStream.ForeachPartition] gets the partition again in parts, so it may see a record several times.
// [DStream.ForeachRDD] hands the policy on as [Transform] does.
func (o *Output) OnError(policy ErrorPolicy) *Output {
	o.vertex.OnError(graph.Policy(policy))
	return o
}

// TryWriteTo is [DStream.WriteTo] that gives the rows which to refuses to a second sink. to must be a [RowChecker].
// The second sink gets each letter once, and files its commits under the output's name followed by " dead letters".
func TryWriteTo[T any](s *DStream[T], to Sink[T], letters Sink[Letter[T]]) *Output {
	target, second := targetOf(to), targetOf(letters)
	second.Type, target.Letters = raw.TypeFor[Letter[T]](), &second
	return &Output{sink.WriteTo(vertex(s), target)}
}
