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
	measures  []dstream.Measure
}

func (h *history) sample(now time.Time, status func() dstream.Status) {
	if len(h.samples) == 0 && h.totals.batches == 1 {
		h.samples = []sample{{time: now.Add(-sampleEvery)}} // all counts begin at zero
	}
	if n := len(h.samples); n > 0 && now.Sub(h.samples[n-1].time) < min(sampleEvery, h.fine.step*3/4) {
		return
	}
	s := status()
	h.samples = append(h.samples, sample{now, h.totals, s.Operators, s.Measures})
	h.followWatermarks(now, s.Operators)
	for len(h.samples) > trendBatches+1 && now.Sub(h.samples[1].time) >= trendSpan {
		h.samples = slices.Delete(h.samples, 0, 1)
	}
}

// mark is a watermark, with the time since when it has stood there while a partition was well ahead of it.
type mark struct{ at, since time.Time }

func (h *history) followWatermarks(now time.Time, operators []dstream.OperatorStatus) {
	for _, op := range operators {
		last, known := h.marks[op.Name]
		// The partitions of a quiet topic end a little apart, and none of them is stuck.
		if op.Unheld.IsZero() || op.Unheld.Sub(op.Watermark) < trendSpan/2 {
			delete(h.marks, op.Name)
		} else if !known || !last.at.Equal(op.Watermark) {
			h.marks[op.Name] = mark{op.Watermark, now}
		}
	}
}

// trend is how the job has done lately.
type trend struct {
	totals
	operators  []operatorTrend // in the order of the status
	checkpoint time.Duration   // how long the last one took
	// hits and misses are the keys that batches found in memory, and looked for on disk.
	hits, misses int64
	// overdue is for how long the running batch has run, if that is longer than both the interval and usual.
	overdue time.Duration
	// slowest is the longest of the batches that ran past the interval, or else the last that ever did.
	slowest batch
}

type operatorTrend struct {
	rate    float64       // records a second
	share   float64       // of the processing time
	lagging bool          // its lag is growing
	silent  bool          // it has had a lag throughout, and delivered nothing
	refused int64         // pushes
	late    int64         // records, if they are most of what it took in
	held    time.Duration // for how long its watermark has stood still behind a partition
}

func (h *history) trend(now dstream.Status) trend {
	t := trend{operators: make([]operatorTrend, len(now.Operators)), checkpoint: h.checkpoint.Duration}
	if len(h.samples) < 2 {
		return t
	}
	first, last := h.samples[0], h.samples[len(h.samples)-1]
	t.totals, t.slowest = last.totals.minus(first.totals), h.slowest(first.time)
	t.hits, t.misses = growth(first.measures, last.measures, "state_hits"), growth(first.measures, last.measures, "state_misses")
	if took := now.Time.Sub(now.BatchStarted); !now.BatchStarted.IsZero() && took > max(h.interval, 2*t.mean(t.duration)) {
		t.overdue = took
	}
	for i, op := range last.operators {
		var before dstream.OperatorStatus
		if first.operators != nil {
			before = first.operators[i]
		}
		records, own := op.Records-before.Records, &t.operators[i]
		own.rate = ratio(float64(records), (t.covered + t.overdue).Seconds())
		own.share = (op.Spent - before.Spent).Seconds()
		if t.overdue > 0 {
			own.share += now.Operators[i].SpentInBatch.Seconds()
		}
		own.lagging, own.refused = h.lagging(i), growth(before.Measures, now.Operators[i].Measures, "refused_pushes")
		// On a cluster the lag is that of all nodes, so only the input of all says that nothing came.
		own.silent = h.behindThroughout(i) && (t.records == 0 || records == 0 && len(now.Nodes) <= 1)
		if late := op.Late - before.Late; late > records/2 {
			own.late = late
		}
		if mark, ok := h.marks[op.Name]; ok {
			own.held = last.time.Sub(mark.since)
		}
	}
	t.normalize()
	return t
}

// halted returns the trend of a job through which nothing flows, whatever its last batches did.
func halted(now dstream.Status) trend {
	t := trend{operators: make([]operatorTrend, len(now.Operators))}
	for i, op := range now.Operators {
		t.operators[i].share = op.SpentInBatch.Seconds()
	}
	t.normalize()
	return t
}

// normalize turns the shares from seconds into fractions.
func (t trend) normalize() {
	var all float64
	for _, op := range t.operators {
		all += op.share
	}
	for i := range t.operators {
		t.operators[i].share = ratio(t.operators[i].share, all)
	}
}

// busiest returns the index of the operator with the largest share.
func (t trend) busiest() (most int) {
	for i, op := range t.operators {
		if op.share > t.operators[most].share {
			most = i
		}
	}
	return most
}

// growth returns by how much a measure has risen.
func growth(before, after []dstream.Measure, name string) int64 {
	from, _ := find(before, name)
	to, _ := find(after, name)
	return to - from
}

func (h *history) slowest(since time.Time) (slowest batch) {
	for _, b := range h.troubled {
		if b.Duration > h.interval.Seconds() && (b.Duration >= slowest.Duration || time.Time(slowest.Time).Before(since)) {
			slowest = b
		}
	}
	return slowest
}

// behindThroughout reports whether operator i had a lag in every sample of a whole trendSpan.
func (h *history) behindThroughout(i int) bool {
	return h.samples[len(h.samples)-1].time.Sub(h.samples[0].time) >= trendSpan &&
		!slices.ContainsFunc(h.samples, func(s sample) bool { return s.operators == nil || s.operators[i].Lag == 0 })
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
