package memnet

import (
	"sync/atomic"
	"time"
)

// Clock is one machine's actors.Clock: the time of package time, which a synctest bubble fakes,
// plus a skew. The zero value has none.
type Clock struct{ skew atomic.Int64 }

// NewClock returns a clock that is ahead by skew.
func NewClock(skew time.Duration) *Clock {
	c := &Clock{}
	c.skew.Store(int64(skew))
	return c
}

// Step sets the clock forward. As on a real machine, timers that are running keep their length.
func (c *Clock) Step(d time.Duration) { c.skew.Add(int64(max(d, 0))) }

// Now returns the machine's time.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

// Missed returns Now, as a real clock does.
func (c *Clock) Missed() time.Time { return c.Now() }

// At calls f once the clock has reached t.
func (c *Clock) At(t time.Time, f func()) (cancel func()) {
	timer := time.AfterFunc(t.Sub(c.Now()), f)
	return func() { timer.Stop() }
}
