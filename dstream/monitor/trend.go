package monitor

import (
	"slices"
	"time"

	"github.com/millrace/millrace/dstream"
)

// A trend covers the last trendSpan, or the last trendBatches if that is longer.
const (
	trendSpan    = 10 * time.Second
	trendBatches = 3
	sampleEvery  = time.Second
)

// sample is the job's counts after a batch.
type sample struct {
	time      time.Time
	totals    totals
	operators []dstream.OperatorStatus
}

func (h *history) sample(now time.Time, status func() dstream.Status) {
	if len(h.samples) == 0 && h.totals.batches == 1 {
		h.samples = []sample{{time: now.Add(-sampleEvery)}} // all counts begin at zero
	}
	if n := len(h.samples); n > 0 && now.Sub(h.samples[n-1].time) < min(sampleEvery, h.fine.step*3/4) {
		return
	}
	h.samples = append(h.samples, sample{now, h.totals, status().Operators})
	for len(h.samples) > trendBatches+1 && now.Sub(h.samples[1].time) >= trendSpan {
		h.samples = slices.Delete(h.samples, 0, 1)
	}
}

// trend is how the job has done lately.
type trend struct {
	totals
	operators  []operatorTrend // in the order of the status
	checkpoint time.Duration   // how long the last one took
}

type operatorTrend struct {
	rate    float64 // records a second
	share   float64 // of the processing time
	lagging bool    // its lag is growing
}

func (h *history) trend(now dstream.Status) trend {
	t := trend{operators: make([]operatorTrend, len(now.Operators)), checkpoint: h.checkpoint.Duration}
	if len(h.samples) < 2 {
		return t
	}
	first, last := h.samples[0], h.samples[len(h.samples)-1]
	t.totals = last.totals.minus(first.totals)
	var all float64
	for i, op := range last.operators {
		if first.operators != nil {
			op.Records, op.Spent = op.Records-first.operators[i].Records, op.Spent-first.operators[i].Spent
		}
		t.operators[i] = operatorTrend{ratio(float64(op.Records), t.covered.Seconds()), op.Spent.Seconds(), h.lagging(i)}
		all += op.Spent.Seconds()
	}
	for i := range t.operators {
		t.operators[i].share = ratio(t.operators[i].share, all)
	}
	return t
}

// lagging reports whether operator i had a lag throughout, and a greater one in all of the later samples.
func (h *history) lagging(i int) bool {
	if len(h.samples) <= trendBatches || h.samples[0].operators == nil {
		return false
	}
	lags := make([]int64, len(h.samples))
	for at, s := range h.samples {
		lags[at] = s.operators[i].Lag
	}
	earlier, later := lags[:len(lags)/2], lags[len(lags)/2:]
	return slices.Min(earlier) > 0 && slices.Min(later) > slices.Max(earlier)
}
