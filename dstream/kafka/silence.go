package kafka

import "time"

// A broker that does not answer says nothing about its partitions, and a partition with no lag passes
// for idle. So these bound how long an answer may take beyond the wait that was asked for.
const (
	// overdueAfter is when the lag becomes unknown. That costs nothing if the answer still comes.
	overdueAfter = 250 * time.Millisecond
	// staleAfter is when the answer is too old to show that there is no lag.
	staleAfter = 2 * time.Second
)

// expectAnswer calls unknown if an answer that may take wait is overdue. Call the result when it has
// come or failed: it returns the least lag to report, which is 1 for a stale answer and otherwise 0.
func expectAnswer(wait time.Duration, unknown func()) (answered func() (leastLag int64)) {
	asked, timer := time.Now(), time.AfterFunc(wait+overdueAfter, unknown)
	return func() int64 {
		timer.Stop()
		if time.Since(asked) > wait+staleAfter {
			return 1
		}
		return 0
	}
}
