package intake

import "time"

// Controller works out how many bytes the next batch may take in so that it runs for about one interval.
//
// It aims a little over the interval, so that a saturated job never idles, and lower the further the
// job is behind, so that it catches up. A small batch that was on time says little, as fixed costs
// dominate it, and cannot lower the quota.
type Controller struct {
	interval time.Duration
	quota    int64
	// overhead is the part of a batch's time that less input would not save, such as a sink's round
	// trip. Without it, the quota of such a job would shrink to nothing.
	overhead time.Duration
	slow     sample // the batch that began the current run of overruns
}

type sample struct {
	bytes int64
	took  time.Duration
}

const (
	// firstRate, in bytes a second, is the guess before any batch has been timed.
	firstRate = 1 << 20
	// headroom is the aim, in intervals, of a job that is on time.
	headroom = 1.25
)

// NewController returns a controller that starts cautiously.
func NewController(interval time.Duration) *Controller {
	return &Controller{interval: interval, quota: max(int64(firstRate*interval.Seconds()), 4<<10)}
}

// Quota returns the bytes allowed for the next batch, which are at least 1.
func (c *Controller) Quota() int64 { return c.quota }

// Observe takes in a batch's size, the time it took and how late it started. It reports whether the
// batch overran the interval.
func (c *Controller) Observe(bytes int64, took, delay time.Duration) (overran bool) {
	overran = took > c.interval
	c.overhead = min(c.overhead, took)
	if bytes == 0 {
		return overran
	}
	c.learnOverhead(sample{bytes, took})
	behind := min(max(delay.Seconds()/c.interval.Seconds(), 0), 3)
	aim := max(c.interval.Seconds()*(headroom-behind/4), 2*c.overhead.Seconds())
	fits := int64(min(float64(bytes)*aim/max(took.Seconds(), 1e-6), Unlimited))
	if took.Seconds() > aim {
		c.quota = max(fits, 1)
	} else if bytes >= c.quota/2 || fits > c.quota {
		c.quota = fits
	}
	return overran
}

// learnOverhead draws a line through two overruns of very different sizes, and takes its intercept.
func (c *Controller) learnOverhead(s sample) {
	switch {
	case s.took.Seconds() <= headroom*c.interval.Seconds():
		c.slow = sample{}
	case s.bytes > c.slow.bytes:
		c.slow = s
	case s.bytes <= c.slow.bytes/2:
		perByte := max(float64(c.slow.took-s.took)/float64(c.slow.bytes-s.bytes), 0)
		c.overhead, c.slow = max(s.took-time.Duration(perByte*float64(s.bytes)), 0), s
	}
}
