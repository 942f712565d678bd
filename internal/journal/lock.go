package journal

import (
	"context"
	"fmt"
)

// lock is a mutex that may be held across a call to the storage. Unlike a sync.Mutex, it lets a
// waiter give up, and it lets the clock of testing/synctest advance while someone waits.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

// acquire fails only if ctx ends while someone else holds the lock.
func (l lock) acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	default:
	}
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("journal: waiting for an earlier call of the storage: %w", context.Cause(ctx))
	}
}

func (l lock) release() { <-l }
