package dstream

// Stats counts what a job has done in this process. A replayed batch counts again.
type Stats struct {
	Batches  int64 // completed
	Records  int64 // the input of those batches
	Rejected int64 // records set aside as unusable, such as by TryMap, and lines over the limit
	Late     int64 // records that came after the watermark had passed them
	Gaps     int64 // stretches of input that were gone before they could be read
	Restarts int64 // failures of sources and sinks that were tried again
	Buffered int64 // the bytes of the budget that are in use now
}

// Stats returns the job's counts so far.
func (c *Context) Stats() Stats {
	meters := c.job().Meters()
	if meters == nil {
		return Stats{}
	}
	stats := Stats{Batches: meters.Batches.Load(), Records: meters.Records.Load()}
	for i := range meters.Operators {
		counters := &meters.Operators[i]
		stats.Rejected += counters.Rejected.Load()
		stats.Late += counters.Late.Load()
		stats.Gaps += counters.Gaps.Load()
		stats.Restarts += counters.Restarts.Load()
	}
	if w := c.job().Worker(); w != nil {
		stats.Buffered = w.Store.Budget.Used()
	}
	return stats
}
