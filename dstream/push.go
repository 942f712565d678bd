package dstream

import (
	"context"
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
	buffer *intake.Buffer[T] // nil between runs
	opened chan struct{}     // closed when buffer is set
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

func (p *Pusher[T]) open(r *graph.Run, buffer *intake.Buffer[T]) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.buffer = buffer
	close(p.opened)
	r.Go(func() {
		<-r.Lifetime.Done()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.buffer, p.opened = nil, make(chan struct{})
	})
	return nil
}

// Push adds records to the next batch, all or none, waiting while the job has no room or has not
// started. The slice may be used again, but what the records point to must not change. With a
// checkpoint it returns once they are in the log, and concurrent calls share one write; if it fails
// during that wait, they may still be counted. After a stop it returns [ErrNotRunning].
func (p *Pusher[T]) Push(ctx context.Context, records ...T) error {
	return p.push(ctx, records, intake.Wait)
}

// TryPush is Push that never waits for room: it returns [ErrFull] at once, or [ErrNotRunning] before
// Start. ctx bounds the wait for the log.
func (p *Pusher[T]) TryPush(ctx context.Context, records ...T) error {
	return p.push(ctx, records, intake.Refuse)
}

// Close ends the input. Once all its inputs have ended, a job runs a last batch and ends.
func (p *Pusher[T]) Close() { p.close() }

func (p *Pusher[T]) push(ctx context.Context, records []T, how intake.Admission) error {
	buffer, err := p.await(ctx, how == intake.Wait)
	if err != nil || len(records) == 0 {
		return err
	}
	if err := buffer.Add(ctx, p.load(records), how); err != nil {
		return err
	}
	return buffer.Sync(ctx)
}

// await returns the running job's buffer.
func (p *Pusher[T]) await(ctx context.Context, wait bool) (*intake.Buffer[T], error) {
	for ctx.Err() == nil {
		p.mu.Lock()
		buffer, opened := p.buffer, p.opened
		p.mu.Unlock()
		if p.closed.Err() != nil || buffer == nil && !wait {
			return nil, ErrNotRunning
		}
		if buffer != nil {
			return buffer, nil
		}
		select {
		case <-opened:
		case <-p.closed.Done():
		case <-ctx.Done():
		case <-p.job.job().Done():
			return nil, ErrNotRunning
		}
	}
	return nil, context.Cause(ctx)
}
