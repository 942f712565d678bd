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
	g := c.graph()
	stats := Stats{Batches: g.Batches.Load(), Records: g.Records.Load()}
	for _, n := range g.Nodes() {
		stats.Rejected += n.Counters.Rejected.Load()
		stats.Late += n.Counters.Late.Load()
		stats.Gaps += n.Counters.Gaps.Load()
		stats.Restarts += n.Counters.Restarts.Load()
	}
	if run := c.job().Run(); run != nil {
		stats.Buffered = run.Store.Budget.Used()
	}
	return stats
}
