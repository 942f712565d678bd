package graph

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/journal"
)

// Connector is an operator that talks to a system outside the job. Unlike the others, it is kept when a
// replay under another layout ends, so its tables must be shared ones.
type Connector interface {
	// Open is called once the epoch has the right to write.
	Open(outside Outside) error
}

// Committer is told when the state of batch t has been set aside, and when that is durable. Neither may block.
type Committer interface {
	Checkpointed(t Time)
	Committed(t Time)
}

// Publisher has work that must wait until a checkpoint is durable.
type Publisher interface {
	// SetAside is called before the state is encoded, and after the last Publish has returned. It must not block.
	SetAside()
	// Publish is called on the leader once that state is durable, beside later batches. The next checkpoint
	// and the end of a stop wait for it.
	Publish(ctx context.Context) error
}

// Outside is what a connector has beyond its [Context].
type Outside struct {
	// Lifetime ends with the epoch, and Go starts a goroutine that its end waits for.
	Lifetime context.Context
	Go       func(func())
	Plan     *Plan
	Epoch    int64            // 0 without a checkpoint
	Answers  *journal.Answers // nil without a checkpoint
	// Now and Sleep follow the job's clock. Sleep returns early if ctx ends.
	Now   func() time.Time
	Sleep func(ctx context.Context, d time.Duration) error
	// Retry calls try until it succeeds, fails for good or ctx ends, and reports each failure.
	Retry func(ctx context.Context, try func(tries int) error) error
	Lane  Lane
}

// Lane keeps the writes of all outputs in order, while one may go on beside the next batch. It is for the
// job of an output whose spec says Overlaps.
type Lane interface {
	// Clear waits for the write that has been left running, and returns its error. Call it before any effect.
	Clear(ctx context.Context) error
	// WorthLeaving reports whether to leave running a write that is likely to take so long.
	WorthLeaving(write time.Duration) bool
	// Leave starts a write, which the batch's checkpoint will wait for. The write must not touch any table.
	Leave(write func(context.Context) error)
}

// Guard calls f, and puts the operator's name and line on its error or panic.
func Guard(op *engine.Op, f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("dstream: %w", op.Panicked(value))
		}
	}()
	err = f()
	if err == nil {
		return nil
	}
	var blamed *engine.OpError
	if named := errors.As(err, &blamed) && blamed.Op == op; !named {
		err = op.Errorf("%w", err)
	}
	return fmt.Errorf("dstream: %w", err)
}

// Calls lets a source or sink be closed once the epoch has ended and no call of it is under way.
type Calls struct{ open *semaphore.Weighted }

// NewCalls returns the calls of a connector, which is closed after them if it is an io.Closer.
func NewCalls(c *Context, outside Outside, connector any) Calls {
	calls := Calls{semaphore.NewWeighted(math.MaxInt32)}
	closer, ok := connector.(io.Closer)
	if !ok {
		return calls
	}
	outside.Go(func() {
		<-outside.Lifetime.Done()
		_ = calls.open.Acquire(context.Background(), math.MaxInt32) // for good; it fails only with its context
		if err := Guard(c.Op, closer.Close); err != nil {
			c.Logger.Warn("closing failed", "error", err)
		}
	})
	return calls
}

// Begin starts a call, which must end with End, unless ctx has ended.
func (c Calls) Begin(ctx context.Context) error {
	if c.open.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// End ends a call.
func (c Calls) End() { c.open.Release(1) }

// Do makes f one call.
func (c Calls) Do(ctx context.Context, f func() error) error {
	if err := c.Begin(ctx); err != nil {
		return err
	}
	defer c.End()
	return f()
}
