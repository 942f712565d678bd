package dstream

import (
	"context"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator/sink"
)

// TwoPhaseSink is a destination that takes each row exactly once, from the worker that has it. Where a
// [Sink] gets whole batches on the leader, here only tickets of type S travel. They are stored like
// state, so they should be small, their fields must be exported, and they must not change.
//
// A worker stages its rows, durably but unseen. The ticket goes into the checkpoint, and once that is
// written the leader commits it. What was staged for a batch that was never checkpointed is never
// committed: the replay stages it again.
//
// The methods are called concurrently. An error is tried again with backoff unless it is [Permanent].
// The sink may also be a [Roller], a [RowChecker], a [Validator] and an io.Closer, which is closed on every node when
// the job ends or a cluster changes.
type TwoPhaseSink[T, S any] interface {
	// Recover is called on the leader at each start, before any other method, with every ticket in the
	// checkpoint and that checkpoint's time. It may discard whatever else was staged up to turn.Epoch.
	Recover(ctx context.Context, turn Turn, tickets []S) error
	// Stage stores some of a batch's rows, and returns their ticket. It must not overwrite what any other
	// call has staged. There is at least one row, and the slice is not the sink's to change or keep.
	Stage(ctx context.Context, turn Turn, rows []T) (S, error)
	// Commit makes visible what the tickets of one batch stand for. Batches are committed one at a time,
	// in order. After a failure or a restart it gets tickets again, and must then repeat nothing.
	Commit(ctx context.Context, turn Turn, tickets []S) error
}

// Roller is a [TwoPhaseSink] whose transactions span batches. The tickets from its Stage stay open, and
// are never committed themselves.
//
// If it also has the method Measure(open []S) (files, bytes int64), that is asked after every batch what
// each worker's open tickets stand for. The job's status shows a node's sums as open_files and open_bytes.
type Roller[S any] interface {
	// Roll is called on each worker that has open tickets, after every batch, with the oldest first. After
	// a restart they may be those that other workers staged. If it returns any ready tickets, those are
	// committed after the checkpoint, and kept replaces open. Otherwise nothing changes.
	Roll(ctx context.Context, turn Turn, open []S) (ready, kept []S, err error)
}

// Turn tells a [TwoPhaseSink] where in a job it is called.
type Turn struct {
	Job    string    // random, and made with the checkpoint; without one, made at each start
	Output string    // the output's name
	Epoch  int64     // rises with each start and each change of a cluster; 0 without a checkpoint
	Time   time.Time // the batch's, in whole milliseconds

	// Last says, to Stage and Roll, that the job is stopping cleanly, so a Roller should finish what is open.
	Last bool
	// Again says that a Commit's tickets may have been committed, by an earlier try or before a restart.
	Again bool
	// Restored says to Recover that the job was made by [Restore], and has yet to run a batch of its own. The
	// tickets are then those of the job that was saved, whose Job is the same up to the first dot.
	// Rewind says that it was made with [RewindSinks].
	Restored, Rewind bool

	// EventTime says that the rows come from streams of package eventtime, and only from those.
	EventTime bool
	// Watermark is then, for Stage and Roll, the event time that no row still to be staged is behind. It
	// is zero while that is not known, and in the year 2262 once no input follows.
	Watermark time.Time
}

// WriteInTwoPhases writes each record of s to a sink once, across crashes too if the job has a checkpoint.
// While Stage or Roll fails, the batch waits. While Commit fails, the next checkpoint waits, and after 64
// batches so does the job.
func WriteInTwoPhases[T, S any](s *DStream[T], to TwoPhaseSink[T, S]) *Output {
	return &Output{sink.WriteInTwoPhases(vertex(s), phasesOf(to))}
}

// TryWriteInTwoPhases is [WriteInTwoPhases] that gives the rows which to refuses to a second sink, each once.
// to must be a [RowChecker]. It returns the outputs of both sinks.
func TryWriteInTwoPhases[T, S any](s *DStream[T], to TwoPhaseSink[T, S], letters Sink[Letter[T]]) (rows, refused *Output) {
	first, second := sink.TryWriteInTwoPhases(vertex(s), phasesOf(to), raw.TypeFor[Letter[T]](), targetOf(letters))
	return &Output{first}, &Output{second}
}

//go:noinline
func phasesOf[T, S any](to TwoPhaseSink[T, S]) sink.Phases {
	phases := sink.Phases{
		Sink: to, Ticket: raw.TypeFor[S](),
		Recover: func(ctx context.Context, turn sink.Turn, tickets raw.Slice) error {
			return to.Recover(ctx, Turn(turn), raw.As[S](tickets))
		},
		Stage: func(ctx context.Context, turn sink.Turn, rows raw.Slice) (raw.Ref, error) {
			ticket, err := to.Stage(ctx, Turn(turn), raw.As[T](rows))
			return raw.RefOf(&ticket), err
		},
		Commit: func(ctx context.Context, turn sink.Turn, tickets raw.Slice) error {
			return to.Commit(ctx, Turn(turn), raw.As[S](tickets))
		},
	}
	if roller, ok := to.(Roller[S]); ok {
		phases.Roll = func(ctx context.Context, turn sink.Turn, open raw.Slice) (raw.Slice, raw.Slice, error) {
			ready, kept, err := roller.Roll(ctx, Turn(turn), raw.As[S](open))
			return raw.Erase(ready), raw.Erase(kept), err
		}
	}
	if measurer, ok := to.(interface{ Measure([]S) (int64, int64) }); ok {
		phases.Measure = func(open raw.Slice) (int64, int64) { return measurer.Measure(raw.As[S](open)) }
	}
	phases.CheckRows = checkerOf[T](to)
	return phases
}
