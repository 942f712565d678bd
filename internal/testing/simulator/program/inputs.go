package program

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
)

// Outside is the world around one process. It hides the generic types of sources, so that they are
// compiled in this package alone.
type Outside interface {
	// Read and Reread are a dstream.Source whose positions are offsets.
	Read(ctx context.Context, feed Feed) error
	Reread(ctx context.Context, partition string, from, to int) ([]Row, error)
	// Receive is a dstream.Receiver. store returns nil once the row may be acknowledged.
	Receive(ctx context.Context, store func(Row) error) error
	// Sink returns the sink of an output.
	Sink(output string) dstream.Sink[Row]
	// Place returns where a lake's files go.
	Place() lake.Place
	// Saw gets a whole batch of an output that is no sink, and may get it again.
	Saw(output string, t time.Time, rows []Row)
	// SawSome gets rows of a batch in any order, and may get them again.
	SawSome(output string, t time.Time, rows []Row)
}

// Feed is a dstream.Feed.
type Feed interface {
	Positions() map[string]int
	Node() (index, count int)
	SetLags(lags map[string]int64)
	Emit(ctx context.Context, span dstream.Span[int], rows []Row, lag int64) error
	EmitRange(ctx context.Context, span dstream.Span[int], rows dstream.Range[Row], lag int64) error
}

type source struct{ Outside }

func (s source) Read(ctx context.Context, feed *dstream.Feed[Row, int]) error {
	return s.Outside.Read(ctx, feed)
}

func (s source) Reread(ctx context.Context, span dstream.Span[int]) ([]Row, error) {
	return s.Outside.Reread(ctx, span.Partition, span.From, span.To)
}

// Push is that of the program's dstream.Pusher.
func (p *Program) Push(ctx context.Context, rows ...Row) error { return p.pusher.Push(ctx, rows...) }

// ClosePusher ends the pushed input.
func (p *Program) ClosePusher() { p.pusher.Close() }

// Every program copies its input to the sink Audit. It also keeps state for the key Heartbeat of its
// source, and writes a row with the key TimedOut there if that has no record for HeartbeatTimeout.
const (
	Audit            = "audit"
	Heartbeat        = "heartbeat"
	TimedOut         = "timed out"
	HeartbeatTimeout = 10 * Interval
)

func (b *builder) addInputs() {
	pushed, pusher := dstream.NewPush[Row](b.job)
	b.pusher = pusher
	logged := dstream.FromSource(b.job, source{b.outside})
	received := dstream.FromReceiver(b.job, dstream.ReceiverFunc[Row](func(ctx context.Context, out *dstream.Collector[Row]) error {
		return b.outside.Receive(ctx, func(r Row) error {
			if err := out.Store(r); err != nil {
				return err
			}
			return out.Flush()
		})
	}))

	isHeartbeat := func(r Row) bool { return r.Key == Heartbeat }
	timeouts, _ := dstream.MapWithState(logged.Filter(isHeartbeat), func(_ string, v Value, state *dstream.State[Value]) (Row, bool) {
		state.Update(v)
		return NewRow(TimedOut, 0), state.TimingOut()
	}, dstream.WithStateTimeout(HeartbeatTimeout))
	pushed.Union(logged, received, timeouts.Named(Heartbeat)).WriteTo(b.outside.Sink(Audit)).Named(Audit)

	logged = logged.Filter(func(r Row) bool { return !isHeartbeat(r) })
	b.streams = []*stream{
		{name: "pushed", rows: pushed, read: true},
		{name: "logged", rows: logged, read: true},
		{name: "all", rows: pushed.Union(logged, received), read: true},
	}
	fmt.Fprintf(&b.text, "all = Union(pushed, logged, received); portable: %v\n", b.Portable)
}
