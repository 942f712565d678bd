package dstream

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator/source"
)

// Receiver is a source of your own whose input cannot be read twice, such as a message queue or a
// device. With a checkpoint its records are logged. For input that can, see [Source].
type Receiver[T any] interface {
	// Receive stores records until ctx ends. If it fails or panics, it is called again with backoff,
	// unless the error is [Permanent]. Returning nil ends the input; once all inputs have, the job ends.
	// A restart, or a change of a cluster's members, calls it again in any case.
	Receive(ctx context.Context, out *Collector[T]) error
}

// ReceiverFunc makes a function a [Receiver].
type ReceiverFunc[T any] func(ctx context.Context, out *Collector[T]) error

// Receive calls f.
func (f ReceiverFunc[T]) Receive(ctx context.Context, out *Collector[T]) error { return f(ctx, out) }

// FromReceiver returns the stream of the records that r stores. On a cluster r runs on one node.
func FromReceiver[T any](c *Context, r Receiver[T], options ...SourceOption) *DStream[T] {
	receive := func(ctx context.Context, out source.Collector) error { return r.Receive(ctx, &Collector[T]{out: out}) }
	return wrap[T](source.Receiver(c.builder(), raw.TypeFor[T](), settingsOf(options), r, receive))
}

// Collector takes a [Receiver]'s records. It is safe for concurrent use.
type Collector[T any] struct {
	_   [0]*T
	out source.Collector
}

// Store adds records to the next batch, waiting while the job has no room. They must not change
// afterwards. If the job is asked to stop meanwhile, they still go into its last batch, and Store
// returns the error of Receive's context: return it.
func (c *Collector[T]) Store(records ...T) error { return c.out.Store(raw.Erase(records)) }

// Flush returns once the records stored so far are in the log, or at once without a checkpoint.
// Call it before acknowledging them to where they came from.
func (c *Collector[T]) Flush() error { return c.out.Flush() }

// SetLag says how much input waits where it comes from, in any unit. It is 0 until the first call, and holds until
// the next, also if Receive returns. While it is positive, the source's silence does not make it idle, so
// watermarks wait for it. Set it to 1 while input may be queuing at a server that you cannot reach.
func (c *Collector[T]) SetLag(lag int64) { c.out.SetLag(lag) }
