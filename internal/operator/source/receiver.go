package source

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
)

// Collector is a dstream.Collector.
type Collector struct {
	in  *input
	ctx context.Context // of the receiver's call
}

// Receiver adds the stream of a user's receiver, whose Receive is called through receive.
func Receiver(b *graph.Builder, typ *raw.Type, s Settings, receiver any, receive func(context.Context, Collector) error) *graph.Vertex {
	spec := graph.Spec{Kind: "FromReceiver", Source: &graph.Source{}}
	spec.Validate(receiver)
	return add(b, spec, intake.Records(typ), s, func(in *input) graph.Operator {
		in.read = func(ctx context.Context) error { return receive(ctx, Collector{in, ctx}) }
		return in
	})
}

// Store adds records, even if the job is asked to stop while it waits for room.
func (c Collector) Store(records raw.Slice) error {
	if records.Len > 0 {
		if err := c.in.buffer.Add(c.ctx, c.in.format.Load(records), intake.Force); err != nil {
			return err
		}
	}
	return c.ctx.Err()
}

// Flush waits until the records so far are logged.
func (c Collector) Flush() error { return c.in.buffer.Sync(c.in.outside.Lifetime) }

// SetLag sets the lag of the receiver's only partition. To the buffer, a negative one would end it.
func (c Collector) SetLag(lag int64) { c.in.buffer.SetLags(map[string]int64{"": max(lag, 0)}) }
