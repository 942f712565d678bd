package dstream

import (
	"fmt"
	"sync/atomic"
)

// Counter is a count of your own, such as of orders that were refused. The dashboard, the metrics and
// [Status] show it. It counts in this process, from zero: no checkpoint holds it, and a batch that is
// replayed counts again. For a figure that must be exact, use state. It is safe for concurrent use.
type Counter struct{ value *atomic.Int64 }

// Counter returns the job's counter of that name, which it makes the first time. Get it once, and not for
// each record. An empty name is an error that ends the job, and so are more than 1,000 names.
func (c *Context) Counter(name string) *Counter { return &Counter{c.job().Counter(name)} }

// Add adds n, and panics if that is negative. Workers that add to one counter at once slow each other,
// so count what is rare, or add once for many records.
func (c *Counter) Add(n int) {
	if n < 0 {
		panic(fmt.Sprintf("dstream: Counter.Add(%d): a counter only rises", n))
	}
	c.value.Add(int64(n))
}

// Value returns the count so far.
func (c *Counter) Value() int64 { return c.value.Load() }
