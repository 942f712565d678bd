package dstream

import (
	"context"
	"errors"
	"sync"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
)

// Pusher feeds a stream from the host program. It is safe for concurrent use.
type Pusher[T any] struct {
	job  *Context
	load func([]T) intake.Load[T]

	closed context.Context
	close  context.CancelFunc

	mu     sync.Mutex
	buffer *intake.Buffer[T] // of the latest run; nil before the first
	opened chan struct{}     // closed when buffer is replaced
}

// NewPush returns a stream and the Pusher that feeds it. On a cluster every node's feeds it.
func NewPush[T any](c *Context, options ...SourceOption) (*DStream[T], *Pusher[T]) {
	return newPush(c, "Push", graph.Records[T](), newSourceSettings(options))
}

func newPush[T any](c *Context, kind string, format graph.Format[T], settings sourceSettings) (*DStream[T], *Pusher[T]) {
	p := &Pusher[T]{job: c, load: format.Load, opened: make(chan struct{})}
	p.closed, p.close = context.WithCancel(context.Background())
	return newInput(c, graph.InputSpec[T]{
		Kind: kind, Format: format, Everywhere: true, Opened: p.open,
		Read: func(ctx context.Context, _ *graph.Run, _ *intake.Buffer[T]) error {
			select {
			case <-p.closed.Done():
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		},
	}, settings), p
}

func (p *Pusher[T]) open(_ *graph.Run, buffer *intake.Buffer[T]) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.opened)
	p.buffer, p.opened = buffer, make(chan struct{})
	return nil
}

// Push adds records to the next batch, all or none, waiting while the job has no room, has not started,
// or is changing its cluster's members. The slice may be used again, but what the records point to must
// not change. With a checkpoint it returns once they are in the log, and concurrent calls share one write.
//
// After a stop it returns [ErrNotRunning]. That and [ErrFull] say that nothing was taken. After any
// other error the records may still be counted.
func (p *Pusher[T]) Push(ctx context.Context, records ...T) error {
	return p.push(ctx, records, intake.Wait)
}

// TryPush is Push that waits only for the log, within ctx. Otherwise it returns [ErrFull] or
// [ErrNotRunning] at once.
func (p *Pusher[T]) TryPush(ctx context.Context, records ...T) error {
	return p.push(ctx, records, intake.Refuse)
}

// Close ends the input. Once all its inputs have ended, a job runs a last batch and ends.
func (p *Pusher[T]) Close() { p.close() }

func (p *Pusher[T]) push(ctx context.Context, records []T, how intake.Admission) error {
	for ctx.Err() == nil {
		p.mu.Lock()
		buffer, opened := p.buffer, p.opened
		p.mu.Unlock()
		if p.closed.Err() != nil {
			return ErrNotRunning
		}
		if buffer != nil {
			// On a cluster, a run that takes no more input may be followed by another.
			if err := p.add(ctx, buffer, records, how); !errors.Is(err, ErrNotRunning) || !p.job.graph().Clustered {
				return err
			}
		}
		if how != intake.Wait {
			return ErrNotRunning
		}
		select {
		case <-opened:
		case <-p.closed.Done():
		case <-ctx.Done():
		case <-p.job.job().Done():
			return ErrNotRunning
		}
	}
	return context.Cause(ctx)
}

func (p *Pusher[T]) add(ctx context.Context, buffer *intake.Buffer[T], records []T, how intake.Admission) error {
	if len(records) == 0 {
		return nil
	}
	if err := buffer.Add(ctx, p.load(records), how); err != nil {
		return err
	}
	return buffer.Sync(ctx)
}
