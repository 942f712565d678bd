package driver

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/engine"
)

const (
	defaultStopTimeout = time.Minute
	// By default a stop gives up after shortStop if waiting longer could save nothing: the job has yet to
	// start, or its input is logged and a sink has kept a batch waiting for downAfter.
	shortStop, downAfter = 7 * time.Second, 5 * time.Second
	// abortGrace is how long an aborted job waits for user code that ignores its context.
	abortGrace = time.Second
)

// await returns the job's result, and holds a stop to its deadline.
func (j *Job) await(l *life, result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-l.stopping.Done():
	}
	timeout := cmp.Or(j.cfg.StopTimeout, defaultStopTimeout)
	deadline, look := time.After(timeout), (<-chan time.Time)(nil)
	if j.cfg.StopTimeout == 0 {
		look = time.After(shortStop)
	}
	var reason error
	for reason == nil {
		select {
		case err := <-result:
			return err
		case <-deadline:
			reason = l.overdue(timeout)
		case <-look:
			reason, look = j.hopeless(l), time.After(time.Second/4)
		}
	}
	l.abort(reason)
	select {
	case err := <-result:
		return err
	case <-time.After(abortGrace):
		return context.Cause(l.alive)
	}
}

// overdue returns the error of a stop that has run out of time, which names what it was waiting for.
func (l *life) overdue(timeout time.Duration) error {
	const format = "dstream: the job did not finish its input within %v of the stop%s; see WithStopTimeout: %w"
	var busy []*engine.Op
	if w := l.worker.Load(); w != nil {
		busy = w.Busy(!l.inputLogged.Load())
	}
	if len(busy) == 0 {
		return fmt.Errorf(format, timeout, "", context.DeadlineExceeded)
	}
	return &engine.OpError{Op: busy[0], Err: fmt.Errorf(format, timeout, fmt.Sprintf(", as %v had not returned", busy[0]), context.DeadlineExceeded)}
}

// hopeless returns why a stop need not wait any longer, or nil.
func (j *Job) hopeless(l *life) error {
	if !l.hasStarted() {
		return fmt.Errorf("dstream: the job was still starting %v after the stop, and has taken no input: %w", shortStop, context.DeadlineExceeded)
	}
	if j.cfg.Storage == nil || !l.inputLogged.Load() {
		return nil
	}
	op, failure := l.worker.Load().Down(downAfter)
	if op == nil {
		return nil
	}
	state := "does not answer"
	if failure != nil {
		state = fmt.Sprintf("is failing (%v)", failure)
	}
	return &engine.OpError{Op: op, Err: fmt.Errorf("dstream: the stop gave up, as %v %s; all input is logged, and the next start goes on with it: %w",
		op, state, context.DeadlineExceeded)}
}
