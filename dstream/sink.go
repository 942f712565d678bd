package dstream

import (
	"context"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator/sink"
)

// Sink is a destination that takes each batch exactly once. It does so by storing, with a batch's
// rows and in the same transaction, the [Commit] that they came under. The job decides from the last
// one what to skip, and tries every error again with backoff unless it is [Permanent].
//
// A sink gets one call at a time, and serves one output. If it is an io.Closer, it is closed when the
// job ends or, on a cluster, its node stops leading; Recover may follow. It may also be a [RowChecker].
type Sink[T any] interface {
	// Recover returns the last commit stored for c.Output, by any job, or the zero Commit if there is
	// none. It is called before the first Write and after each one that fails, and must finish or undo
	// what that left half done. c has no times.
	Recover(ctx context.Context, c Commit) (last Commit, err error)
	// Write stores rows and c, both or neither. It must fail unless the last stored commit has the
	// time c.Previous. There is at least one row, and the slice is not the sink's to change or keep.
	Write(ctx context.Context, c Commit, rows []T) error
}

// Commit identifies one batch of one output. A sink has to store Job and Time, under Output.
type Commit struct {
	Job      string    // random, and made with the checkpoint; without one, made at each start
	Output   string    // the output's name
	Time     time.Time // the batch's, in whole milliseconds
	Previous time.Time // the Time of the sink's last commit; zero if it has none
	Epoch    int64     // rises with each start and each change of a cluster; 0 without a checkpoint
}

// ErrSinkMismatch says that a sink's last commit and the checkpoint do not belong together, so that
// going on would lose or repeat output.
var ErrSinkMismatch = sink.ErrMismatch

// WriteTo writes each batch that has records to a sink, once, across crashes too if the job has a
// checkpoint. While the sink fails, the batch waits and input is held back.
//
// If a job is behind and would otherwise idle, the next batch is computed while the sink writes. Later
// outputs and the batch's checkpoint still wait for the write, and the event [BatchCompleted] does not.
func (s *DStream[T]) WriteTo(to Sink[T]) *Output {
	return &Output{sink.WriteTo(vertex(s), targetOf(to))}
}

//go:noinline
func targetOf[T any](s Sink[T]) sink.Target {
	target := recoveringTarget(s)
	target.Write = func(ctx context.Context, c sink.Commit, rows raw.Slice) error {
		return s.Write(ctx, Commit(c), raw.As[T](rows))
	}
	target.CheckRows = checkerOf[T](s)
	return target
}

// checkerOf returns nil unless s is a RowChecker.
func checkerOf[T any](s any) func(context.Context, sink.Commit, raw.Slice) (map[int]error, error) {
	checker, ok := s.(RowChecker[T])
	if !ok {
		return nil
	}
	return func(ctx context.Context, c sink.Commit, rows raw.Slice) (map[int]error, error) {
		return checker.CheckRows(ctx, Commit(c), raw.As[T](rows))
	}
}

// recoverer is the part of a Sink that does not depend on its rows.
type recoverer interface {
	Recover(ctx context.Context, c Commit) (last Commit, err error)
}

//go:noinline
func recoveringTarget(s recoverer) sink.Target {
	return sink.Target{Sink: s, Recover: func(ctx context.Context, c sink.Commit) (sink.Commit, error) {
		last, err := s.Recover(ctx, Commit(c))
		return sink.Commit(last), err
	}}
}
