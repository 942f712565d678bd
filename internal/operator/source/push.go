package source

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
)

// Pusher is a dstream.Pusher.
type Pusher struct {
	format intake.Format
	// ended returns a channel that is closed when the job has ended. If the job has several epochs, one
	// that takes no more input may be followed by another.
	ended   func() <-chan struct{}
	several bool

	closed context.Context
	close  context.CancelFunc

	mu     sync.Mutex
	buffer *intake.Buffer // of the latest epoch; nil before the first
	opened chan struct{}  // closed when buffer is replaced

	refused atomic.Pointer[atomic.Int64] // nil before the first epoch
}

// Push adds a stream that the host program feeds.
func Push(b *graph.Builder, typ *raw.Type, s Settings, ended func() <-chan struct{}) (*graph.Vertex, *Pusher) {
	p := &Pusher{format: intake.Records(typ), ended: ended, several: b.Clustered, opened: make(chan struct{})}
	p.closed, p.close = context.WithCancel(context.Background())
	return add(b, graph.Spec{Kind: "Push", Source: &graph.Source{Everywhere: true}}, p.format, s, func(in *input) graph.Operator {
		p.refused.Store(in.Counters.Counter("refused_pushes"))
		in.read, in.opened = p.await, func() error {
			p.mu.Lock()
			defer p.mu.Unlock()
			close(p.opened)
			p.buffer, p.opened = in.buffer, make(chan struct{})
			return nil
		}
		return in
	}), p
}

// await is the source's loop, which has nothing to do until the input ends.
func (p *Pusher) await(ctx context.Context) error {
	select {
	case <-p.closed.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close ends the input.
func (p *Pusher) Close() { p.close() }

// Push adds records and waits until they are logged. Without wait, it waits for nothing else.
func (p *Pusher) Push(ctx context.Context, records raw.Slice, wait bool) error {
	err := p.push(ctx, records, wait)
	if refused := p.refused.Load(); refused != nil && (errors.Is(err, intake.ErrFull) || errors.Is(err, intake.ErrNotRunning)) {
		refused.Add(1)
	}
	return err
}

func (p *Pusher) push(ctx context.Context, records raw.Slice, wait bool) error {
	for ctx.Err() == nil {
		p.mu.Lock()
		buffer, opened := p.buffer, p.opened
		p.mu.Unlock()
		if p.closed.Err() != nil {
			return intake.ErrNotRunning
		}
		if buffer != nil {
			err := p.add(ctx, buffer, records, wait)
			if !errors.Is(err, intake.ErrNotRunning) || !p.several {
				return err
			}
		}
		if !wait {
			return intake.ErrNotRunning
		}
		select {
		case <-opened:
		case <-p.closed.Done():
		case <-ctx.Done():
		case <-p.ended():
			return intake.ErrNotRunning
		}
	}
	return context.Cause(ctx)
}

func (p *Pusher) add(ctx context.Context, buffer *intake.Buffer, records raw.Slice, wait bool) error {
	if records.Len == 0 {
		return nil
	}
	how := intake.Refuse
	if wait {
		how = intake.Wait
	}
	if err := buffer.Add(ctx, p.format.Load(records), how); err != nil {
		return err
	}
	return buffer.Sync(ctx)
}
