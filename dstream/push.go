package dstream

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator/source"
)

// Pusher feeds a stream from the host program. It is safe for concurrent use.
type Pusher[T any] struct {
	_      [0]*T
	pusher *source.Pusher
}

// NewPush returns a stream and the Pusher that feeds it. On a cluster every node's feeds it.
func NewPush[T any](c *Context, options ...SourceOption) (*DStream[T], *Pusher[T]) {
	out, pusher := source.Push(c.builder(), raw.TypeFor[T](), settingsOf(options), c.job().Done)
	return wrap[T](out), &Pusher[T]{pusher: pusher}
}

// Push adds records to the next batch, all or none, waiting while the job has no room, has not started,
// or is changing its cluster's members. The slice may be used again, but what the records point to must
// not change. With a checkpoint it returns once they are in the log, and concurrent calls share one write.
//
// After a stop it returns [ErrNotRunning]. That and [ErrFull] say that nothing was taken, as does the
// error for a record that cannot be encoded. After any other error the records may still be counted.
func (p *Pusher[T]) Push(ctx context.Context, records ...T) error {
	return p.pusher.Push(ctx, raw.Erase(records), true)
}

// TryPush is Push that waits only for the log, within ctx. Otherwise it returns [ErrFull] or
// [ErrNotRunning] at once.
func (p *Pusher[T]) TryPush(ctx context.Context, records ...T) error {
	return p.pusher.Push(ctx, raw.Erase(records), false)
}

// Close ends the input. Once all its inputs have ended, a job runs a last batch and ends.
func (p *Pusher[T]) Close() { p.pusher.Close() }
