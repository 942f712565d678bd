package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/dstream"
)

// event is a message, or else the news of a connection. A checkpoint's log stores it, so its fields and
// those of Message are part of that format.
type event struct {
	Message
	Session session
}

// receiver is a [dstream.Receiver] that makes one connection in each call.
type receiver struct{ cfg SourceConfig }

// Validate implements [dstream.Validator].
func (r receiver) Validate() error {
	if err := r.cfg.check(); err != nil {
		return fmt.Errorf("mqtt: %w", err)
	}
	return nil
}

// Receive implements [dstream.Receiver].
func (r receiver) Receive(ctx context.Context, out *dstream.Collector[event]) error {
	err := r.receive(ctx, out)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("mqtt: %s: %w", r.cfg.URL, err)
}

func (r receiver) receive(ctx context.Context, out *dstream.Collector[event]) error {
	out.SetLag(outOfTouch)
	c, found, err := connect(ctx, r.cfg)
	if err != nil {
		return err
	}
	defer c.close()
	if err := logEvents(out, event{Session: found}); err != nil {
		return err
	}
	// A session's queue may come before the answer to the subscription, so both are awaited at once.
	ctx, fail := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	defer func() { <-watched }()
	defer fail(nil)
	go func() {
		defer close(watched)
		if err := c.subscribe(ctx, r.cfg.Topics); err != nil {
			fail(err)
		} else if err := c.reportLag(ctx, out.SetLag); err != nil {
			fail(fmt.Errorf("pinging: %w", err))
		}
	}()
	for {
		if err := r.relay(ctx, c, out); err != nil {
			return cmp.Or(context.Cause(ctx), err) // a broker may hang up on a subscription that it has refused
		}
	}
}

// relay waits for a message, logs it with those that are ready after it, and acknowledges them.
func (r receiver) relay(ctx context.Context, c *connection, out *dstream.Collector[event]) error {
	arrivals, err := c.next(ctx)
	if err != nil {
		return err
	}
	events := make([]event, 0, len(arrivals))
	for _, a := range arrivals {
		// A session keeps the subscriptions of earlier programs too.
		if slices.ContainsFunc(r.cfg.Topics, func(filter string) bool { return matches(filter, a.Topic) }) {
			events = append(events, event{Message: a.Message})
		}
	}
	if err := logEvents(out, events...); err != nil {
		return err
	}
	return c.acknowledge(arrivals)
}

// logEvents returns nil once the events are in the log. A job that is stopping still takes them.
func logEvents(out *dstream.Collector[event], events ...event) error {
	err := out.Store(events...)
	if err != nil && !errors.Is(err, context.Canceled) {
		return err
	}
	return out.Flush()
}
