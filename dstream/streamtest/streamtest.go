// Package streamtest runs a pipeline on the real actors and a manual clock, so that a test needs no sleep.
//
// Begin with [New]. Build streams on the pipeline's Context, with [Batches] or dstream.NewPush as input
// and [Record] or [Print] as output. Then call [Pipeline.Run]; or, to look and push between batches,
// [Pipeline.Advance] and at the end Close. Each returns once its batches have committed. The clock
// starts at the Unix epoch, so batch n has the time n intervals. Use a pipeline from one goroutine.
package streamtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/driver"
	"github.com/millrace/millrace/internal/graph"
)

const (
	// patience is how long, in real time, a pipeline waits for one batch.
	patience = time.Minute
	// maxTries is how often a failing sink is tried, with no wait between, before the job fails.
	maxTries = 100
)

var errCrash = errors.New("streamtest: crashed on purpose")

// Pipeline is a job under test.
type Pipeline struct {
	interval time.Duration
	options  []dstream.Option
	clock    *actortest.Clock
	context  *dstream.Context
	job      *driver.Job

	running   bool // started, and not seen to end
	committed atomic.Int64
	commits   chan struct{} // signalled when committed rises
	crashAt   atomic.Int64  // the batch whose checkpoint is not to happen; 0 for none
}

// New returns a pipeline with the given batch interval. It logs nothing unless it has
// dstream.WithLogger. To crash and restart it, give it dstream.WithCheckpoint.
func New(interval time.Duration, options ...dstream.Option) *Pipeline {
	return newPipeline(interval, actortest.NewClock(time.UnixMilli(0)), options)
}

func newPipeline(interval time.Duration, clock *actortest.Clock, options []dstream.Option) *Pipeline {
	p := &Pipeline{interval: interval, options: options, clock: clock, commits: make(chan struct{}, 1)}
	p.context = dstream.NewContext(interval, slices.Concat(
		[]dstream.Option{dstream.WithLogger(slog.New(slog.DiscardHandler))},
		options,
		[]dstream.Option{dstream.WithClock(clock), p.hook},
	)...)
	p.job = (*driver.Job)(p.context)
	return p
}

func (p *Pipeline) hook(cfg *driver.Config) {
	cfg.OnCommit = func(t graph.Time) {
		p.committed.Store(int64(t))
		select {
		case p.commits <- struct{}{}:
		default:
		}
	}
	cfg.BeforeCheckpoint = func(t graph.Time) error {
		if at := p.crashAt.Load(); at != 0 && int64(t) >= at {
			return errCrash
		}
		return nil
	}
	cfg.SkipBackoff = func(tries int, err error) error {
		if tries < maxTries {
			return nil
		}
		return fmt.Errorf("streamtest: giving up after %d tries: %w", tries, err)
	}
}

// Context returns the job, to build streams on.
func (p *Pipeline) Context() *dstream.Context { return p.context }

// Now returns the clock's time.
func (p *Pipeline) Now() time.Time { return p.clock.Now() }

// Start starts the job if it is not running, and returns once it has replayed its log and caught up
// with the clock. After a crash or a Close it begins from the checkpoint, as a new process would.
// Advance calls it, so it is needed only before a push.
func (p *Pipeline) Start() error {
	if p.running {
		return nil
	}
	select {
	case <-p.job.Done():
		p.job.Reset()
	default:
	}
	p.committed.Store(0)
	if err := p.context.Start(); err != nil {
		return err
	}
	p.running = true
	return p.settle()
}

// Advance moves the clock on by n intervals, one at a time, and returns once each batch has committed,
// or the job has ended. The error is the job's.
func (p *Pipeline) Advance(n int) error {
	err := p.Start()
	for ; err == nil && p.running && n > 0; n-- {
		p.clock.Advance(p.interval)
		err = p.settle()
	}
	return err
}

// Run is Advance that then ends the job, without the further batch that Close would run.
func (p *Pipeline) Run(n int) error { return errors.Join(p.Advance(n), p.Crash()) }

// Jump moves the clock on by d, as if the process had been down or stalled for that long, so that ticks
// at which nothing is due are skipped. If the job is running, Jump returns once it has caught up.
func (p *Pipeline) Jump(d time.Duration) error {
	p.clock.Jump(d)
	if !p.running {
		return nil
	}
	return p.settle()
}

// latestTick returns the time of the last batch that the job owes.
func (p *Pipeline) latestTick() int64 {
	worker := p.job.Worker()
	now := worker.Clock.Now().UnixMilli()
	return max(now-now%p.interval.Milliseconds(), int64(worker.Plan.Logged()))
}

// settle waits until the job has committed every batch that it owes, or has ended.
func (p *Pipeline) settle() error {
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for due := p.latestTick(); max(p.committed.Load(), int64(p.job.Worker().Plan.Manifest.Time)) < due; {
		select {
		case <-p.commits:
			timeout.Reset(patience)
		case <-p.job.Done():
			return p.Wait()
		case <-timeout.C:
			return fmt.Errorf("streamtest: the batch of %v did not commit within %v", time.Duration(due)*time.Millisecond, patience)
		}
	}
	return nil
}

// Wait returns the job's error once it has ended, as it does by itself when all its input has.
func (p *Pipeline) Wait() error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), patience, fmt.Errorf("streamtest: the job did not end within %v", patience))
	defer cancel()
	p.running = false
	return p.context.Wait(ctx)
}

// Close stops a running job cleanly, which runs one more batch, and returns its error.
func (p *Pipeline) Close() error {
	if !p.running {
		return nil
	}
	p.context.Stop()
	return p.Wait()
}

// Crash ends a running job at once, as kill -9 would. The next Start or Advance restarts it.
func (p *Pipeline) Crash() error {
	if !p.running {
		return nil
	}
	p.job.Abort(errCrash)
	return survived(p.Wait())
}

// CrashInBatch advances by one batch, and crashes after its outputs and before its checkpoint. The
// restart replays that batch.
func (p *Pipeline) CrashInBatch() error {
	if err := p.Start(); err != nil {
		return err
	}
	p.crashAt.Store(p.latestTick() + 1)
	defer p.crashAt.Store(0)
	return errors.Join(survived(p.Advance(1)), p.Crash())
}

// survived drops the error that stands for the crash.
func survived(err error) error {
	if errors.Is(err, errCrash) {
		return nil
	}
	return err
}

// Redeploy returns a pipeline with an empty graph, the same clock, and the same options followed by
// the given ones. Build the next version of the program on it, once p has crashed or been closed.
func (p *Pipeline) Redeploy(options ...dstream.Option) *Pipeline {
	return newPipeline(p.interval, p.clock, slices.Concat(p.options, options))
}
