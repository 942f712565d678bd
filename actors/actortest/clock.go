package actortest

import (
	"slices"
	"sync"
	"time"
)

// Clock is an [actors.Clock] that moves only when told to. It is safe for concurrent use.
type Clock struct {
	mu          sync.Mutex
	now, missed time.Time
	timers      []*timer
}

type timer struct {
	at time.Time
	f  func()
}

// NewClock returns a clock that stands at start.
func NewClock(start time.Time) *Clock { return &Clock{now: start, missed: start} }

// Now returns the clock's time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Missed returns the time that the last Jump went to, or else the start.
func (c *Clock) Missed() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.missed
}

// At calls f when the clock reaches t, and at once if it has.
func (c *Clock) At(t time.Time, f func()) (cancel func()) {
	set := &timer{t, f}
	c.move(func() { c.timers = append(c.timers, set) })
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.timers = slices.DeleteFunc(c.timers, func(other *timer) bool { return other == set })
	}
}

// Advance moves the clock on by d and fires the timers that are due, earliest first. A job runs
// a batch for every tick on the way.
func (c *Clock) Advance(d time.Duration) {
	c.move(func() { c.now = c.now.Add(max(d, 0)) })
}

// Jump is like Advance, but as if the process had slept: a job skips the ticks that it can.
func (c *Clock) Jump(d time.Duration) {
	c.move(func() {
		c.now = c.now.Add(max(d, 0))
		c.missed = c.now
	})
}

// move makes a change under the lock, then fires what is due outside it.
func (c *Clock) move(change func()) {
	c.mu.Lock()
	change()
	slices.SortStableFunc(c.timers, func(a, b *timer) int { return a.at.Compare(b.at) })
	n := 0
	for n < len(c.timers) && !c.timers[n].at.After(c.now) {
		n++
	}
	due := slices.Clone(c.timers[:n])
	c.timers = slices.Delete(c.timers, 0, n)
	c.mu.Unlock()
	for _, t := range due {
		t.f()
	}
}
