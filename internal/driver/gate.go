package driver

import (
	"context"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/graph"
)

// drainWait is how long a change of members waits for the running batch. After that it is replayed.
const drainWait = 10 * time.Second

// gate brings the leader to a moment at which every batch that has begun is checkpointed, so that a
// planned change of members runs none twice.
//
// Invariant: committed <= encoded <= begun.
type gate struct {
	settled chan struct{} // closed at that moment

	mu                        sync.Mutex
	closed, done              bool
	begun, encoded, committed graph.Time
}

// admit reports whether batch t may begin. State is encoded only between batches, so a closed gate
// lets them pass until the last one's has been.
func (g *gate) admit(t graph.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed && g.encoded == g.begun {
		return false
	}
	g.begun = t
	return true
}

func (g *gate) noteEncoded(t graph.Time)   { g.update(func() { g.encoded = t }) }
func (g *gate) noteCommitted(t graph.Time) { g.update(func() { g.committed = t }) }

// drain closes the gate and waits for the moment.
func (g *gate) drain(ctx context.Context) {
	g.update(func() { g.closed = true })
	select {
	case <-g.settled:
	case <-time.After(drainWait):
	case <-ctx.Done():
	}
}

func (g *gate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if change(); g.closed && !g.done && g.committed == g.begun {
		g.done = true
		close(g.settled)
	}
}
