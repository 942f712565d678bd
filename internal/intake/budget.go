// Package intake is the way from a source to a batch: the limits that hold a source back, the
// buffer in which its records become blocks, and the store that keeps the blocks.
package intake

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// Budget hands out credits for the bytes of blocks that no batch has consumed yet, first come first served.
type Budget struct {
	limit   int64
	credits *semaphore.Weighted
	used    atomic.Int64
	starved atomic.Bool
	waiting atomic.Int64 // callers, for credits or for the quota

	// Quota is the bytes that may still be taken in before the next batch starts.
	Quota Gate
	// filling counts the quotas that have been set, and so names the batch that is taking input.
	filling atomic.Int64
	// reach is a second such allowance, which binds only ranges. They are asked for if ranges is set.
	reach      Gate
	ranges     bool
	outOfReach atomic.Bool
	// Overloaded says that the quota is known to be needed, so that it also binds callers who cannot wait.
	Overloaded atomic.Bool
	// Stuck, if set, is called when someone has waited for longWait.
	Stuck func()
}

// NewBudget returns a budget of limit bytes with no quota.
func NewBudget(limit int64) *Budget {
	b := &Budget{limit: limit, credits: semaphore.NewWeighted(limit)}
	b.Quota.Set(Unlimited)
	return b
}

// Limit returns the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Used returns the credits that are handed out.
func (b *Budget) Used() int64 { return b.used.Load() }

// Starved reports whether anyone has found the budget used up since the last call.
func (b *Budget) Starved() bool { return b.starved.Swap(false) }

// Holding reports whether a source is waiting for room.
func (b *Budget) Holding() bool { return b.waiting.Load() > 0 }

const longWait = 5 * time.Second

func (b *Budget) beginWait() (end func()) {
	b.waiting.Add(1)
	timer := time.AfterFunc(longWait, func() {
		if b.Stuck != nil {
			b.Stuck()
		}
	})
	return func() {
		timer.Stop()
		b.waiting.Add(-1)
	}
}

// quota returns what is left of the quota, once that is positive. served is the last batch that the caller's source
// has added to. Each source may add to each batch once in any case, or the others could starve it of a small quota.
func (b *Budget) quota(ctx context.Context, wait bool, served *atomic.Int64) (int64, error) {
	owed := func() bool { return served.Load() != b.filling.Load() }
	left, err := b.Quota.passOr(ctx, false, owed)
	if err == nil || !wait {
		return left, err
	}
	defer b.beginWait()()
	return b.Quota.passOr(ctx, true, owed)
}

// withinReach returns once the next batch may have another range.
func (b *Budget) withinReach(ctx context.Context, wait bool) error {
	_, err := b.reach.pass(ctx, false)
	if err == nil || !wait {
		return err
	}
	b.outOfReach.Store(true)
	defer b.beginWait()()
	_, err = b.reach.pass(ctx, true)
	return err
}

// acquire takes credits for size bytes and returns them. Anything larger than the budget takes all
// of it, so a record of any size gets through in the end.
func (b *Budget) acquire(ctx context.Context, size int64, wait bool) (int64, error) {
	n := min(size, b.limit)
	if !b.credits.TryAcquire(n) {
		b.starved.Store(true)
		if !wait {
			return 0, ErrFull
		}
		defer b.beginWait()()
		if err := b.credits.Acquire(ctx, n); err != nil {
			return 0, err
		}
	}
	b.used.Add(n)
	return n, nil
}

func (b *Budget) release(credits int64) {
	b.used.Add(-credits)
	b.credits.Release(credits)
}

// Unlimited is an allowance that never runs out.
const Unlimited = math.MaxInt64 / 2

// Gate is an allowance that may be overdrawn, and is open while it is positive.
type Gate struct {
	mu     sync.Mutex
	left   int64
	opened chan struct{} // made by a waiter
}

// Set replaces the allowance.
func (g *Gate) Set(allowance int64) { g.update(func(int64) int64 { return allowance }) }

// Refill adds n to the allowance, up to most. A debt is paid off first.
func (g *Gate) Refill(n, most int64) { g.update(func(left int64) int64 { return min(left+n, most) }) }

func (g *Gate) spend(n int64) { g.update(func(left int64) int64 { return left - n }) }

func (g *Gate) update(f func(int64) int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.left = f(g.left)
	if g.left > 0 && g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

// pass returns the allowance once it is positive.
func (g *Gate) pass(ctx context.Context, wait bool) (int64, error) {
	return g.passOr(ctx, wait, func() bool { return false })
}

// passOr is pass, but gives at least 1 to a caller that is exempt. It asks that each time the gate opens.
func (g *Gate) passOr(ctx context.Context, wait bool, exempt func() bool) (int64, error) {
	for {
		g.mu.Lock()
		if g.left <= 0 && g.opened == nil {
			g.opened = make(chan struct{})
		}
		left, opened := g.left, g.opened
		g.mu.Unlock()
		switch {
		case left > 0 || exempt():
			return max(left, 1), nil
		case !wait:
			return 0, ErrFull
		}
		select {
		case <-opened:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}
