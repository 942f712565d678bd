package actors

import (
	"sync"
	"time"
)

// Clock is a job's source of time. Its methods are safe for concurrent use.
type Clock interface {
	// Now returns the time, which never goes back.
	Now() time.Time
	// At calls f, which must not block, once Now has reached t, unless cancel is called first.
	At(t time.Time, f func()) (cancel func())
	// Missed returns the time up to which ticks that have not run count as missed, and may be
	// skipped. On a real clock that is Now.
	Missed() time.Time
}

// SystemClock returns a clock that is paced by the monotonic clock. It follows the wall clock
// when that steps forward, and keeps its own pace when that steps back.
func SystemClock() Clock {
	now := time.Now()
	return &systemClock{started: now, origin: now.Round(0)}
}

type systemClock struct {
	started time.Time // carries the monotonic reading

	mu     sync.Mutex
	origin time.Time // the wall time of started; it only moves forward
}

func (c *systemClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	elapsed := now.Sub(c.started)
	if origin := now.Round(0).Add(-elapsed); origin.After(c.origin) {
		c.origin = origin
	}
	return c.origin.Add(elapsed)
}

func (c *systemClock) At(t time.Time, f func()) func() {
	timer := time.AfterFunc(t.Sub(c.Now()), f)
	return func() { timer.Stop() }
}

func (c *systemClock) Missed() time.Time { return c.Now() }
