package source

import (
	"context"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/graph"
)

// lastCommitWait is how long the end of an epoch waits for a source to take its final positions.
const lastCommitWait = 5 * time.Second

// progress carries the positions of each checkpoint to a source, or of the latest if that falls behind.
type progress struct {
	mu      sync.Mutex
	encoded map[graph.Time]any
	durable chan any
}

// Checkpointed implements [graph.Committer].
func (f *Feed) Checkpointed(t graph.Time) {
	if p := f.progress; p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.encoded[t] = f.consumedPositions().Interface()
	}
}

// Committed implements [graph.Committer].
func (f *Feed) Committed(t graph.Time) {
	p := f.progress
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.durable:
	default:
	}
	p.durable <- p.encoded[t]
	delete(p.encoded, t)
}

// reportProgress starts the goroutine that tells the source.
func (f *Feed) reportProgress() {
	lifetime := f.outside.Lifetime
	if f.calls.Begin(lifetime) != nil {
		return
	}
	f.progress = &progress{encoded: map[graph.Time]any{}, durable: make(chan any, 1)}
	ctx, cancel := context.WithCancel(context.WithoutCancel(lifetime))
	f.outside.Go(func() {
		<-lifetime.Done()
		select {
		case <-ctx.Done():
		case <-time.After(lastCommitWait):
			cancel()
		}
	})
	f.outside.Go(func() {
		defer f.calls.End()
		defer cancel()
		for lifetime.Err() == nil || len(f.progress.durable) > 0 {
			select {
			case positions := <-f.progress.durable:
				if err := graph.Guard(f.Op, func() error { return f.source.Commit(ctx, positions) }); err != nil {
					f.Logger.Warn("reporting progress failed", "error", err)
				}
			case <-lifetime.Done():
			}
		}
	})
}
