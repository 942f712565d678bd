package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace/millrace/dstream"
)

const (
	keptBatches = 20  // of the latest, and of the troubled
	keptPoints  = 300 // in each series
	coarseSteps = 24  // of the fine series, in a step of the coarse one
)

// history is what a monitor remembers of the events. Its size does not depend on their number.
type history struct {
	interval         time.Duration
	fine, coarse     series
	running          *batch
	latest, troubled []batch // oldest first
	lastBatch        time.Time
	lastEnd          time.Time     // when that batch completed
	checkpoint       dstream.Event // the last CheckpointWritten
	restore          dstream.Event // the last RestoreCompleted that found something
	totals           totals
	samples          []sample        // oldest first
	marks            map[string]mark // by operator
}

type batch struct {
	Time     instant  `json:"time"`
	Records  int64    `json:"records"`
	Bytes    int64    `json:"bytes"`
	Delay    float64  `json:"delaySeconds"`
	Duration float64  `json:"durationSeconds"`
	Outputs  []output `json:"outputs,omitempty"`
	Spent    []spent  `json:"operators,omitempty"` // the most first
	Error    string   `json:"error,omitempty"`
}

// spent is an operator's own time in a batch.
type spent struct {
	Name     string  `json:"name"`
	Duration float64 `json:"durationSeconds"`
}

// output is an output's job in a batch, with the work that it set off, or another operator's retries.
type output struct {
	Name     string  `json:"name"`
	Duration float64 `json:"durationSeconds"`
	Retries  int     `json:"retries"`
	Error    string  `json:"error,omitempty"` // the last one
}

func newHistory(interval time.Duration) *history {
	step := max(interval, time.Second)
	return &history{interval: interval, fine: series{step: step}, coarse: series{step: coarseSteps * step}, marks: map[string]mark{}}
}

// add takes in an event. It calls status about once a second at most.
func (h *history) add(e dstream.Event, status func() dstream.Status) {
	switch e.Kind {
	case dstream.BatchStarted:
		h.running = &batch{Time: instant(e.Batch), Records: e.Records, Bytes: e.Bytes, Delay: e.Delay.Seconds()}
	case dstream.Retrying:
		o := h.batchOf(e).output(e.Operator)
		o.Retries, o.Error = o.Retries+1, errorText(e.Err)
	case dstream.OutputCompleted:
		o := h.batchOf(e).output(e.Operator)
		o.Duration, o.Error = o.Duration+e.Duration.Seconds(), cmp.Or(errorText(e.Err), o.Error)
	case dstream.TimeSpent:
		b := h.batchOf(e)
		b.Spent = append(b.Spent, spent{e.Operator, e.Duration.Seconds()})
	case dstream.BatchCompleted:
		h.list(e)
		if e.Err == nil {
			h.measure(e, status)
		}
	case dstream.CheckpointWritten:
		h.checkpoint = e
	case dstream.RestoreCompleted:
		h.lastBatch, h.samples = time.Time{}, nil // the time that the job was down says nothing of its pace
		clear(h.marks)
		if !e.Batch.IsZero() || e.Records > 0 {
			h.restore = e
		}
	}
}

// batchOf returns the batch of e, whose start may have been missed.
func (h *history) batchOf(e dstream.Event) *batch {
	if h.running == nil || !time.Time(h.running.Time).Equal(e.Batch) {
		h.running = &batch{Time: instant(e.Batch)}
	}
	return h.running
}

func (b *batch) output(name string) *output {
	at := slices.IndexFunc(b.Outputs, func(o output) bool { return o.Name == name })
	if at < 0 {
		at, b.Outputs = len(b.Outputs), append(b.Outputs, output{Name: name})
	}
	return &b.Outputs[at]
}

func (b *batch) sortSpent() {
	slices.SortStableFunc(b.Spent, func(x, y spent) int { return cmp.Compare(y.Duration, x.Duration) })
}

func (h *history) list(e dstream.Event) {
	b := *h.batchOf(e)
	b.Records, b.Bytes, b.Delay, b.Duration, b.Error = e.Records, e.Bytes, e.Delay.Seconds(), e.Duration.Seconds(), errorText(e.Err)
	b.sortSpent()
	h.running, h.latest = nil, push(h.latest, b, keptBatches)
	if e.Err != nil || e.Duration > h.interval || slices.ContainsFunc(b.Outputs, func(o output) bool { return o.Error != "" }) {
		h.troubled = push(h.troubled, b, keptBatches)
	}
}

func (h *history) measure(e dstream.Event, status func() dstream.Status) {
	one := totals{batches: 1, records: e.Records, covered: h.interval, delay: e.Delay, duration: e.Duration}
	one.overrun = max(e.Duration-h.interval, 0)
	if !h.lastBatch.IsZero() {
		one.covered = max(e.Batch.Sub(h.lastBatch), h.interval)
		began, due := e.Time.Add(-e.Duration), h.lastBatch.Add(h.interval)
		one.between = max(min(began.Sub(due), began.Sub(h.lastEnd)), 0)
	}
	h.lastBatch, h.lastEnd = e.Batch, e.Time
	h.fine.add(e.Batch, one)
	h.coarse.add(e.Batch, one)
	h.totals = h.totals.plus(one)
	h.sample(e.Time, status)
}

// push appends v, and drops the oldest value past limit.
func push[T any](values []T, v T, limit int) []T {
	if len(values) == limit {
		values = slices.Delete(values, 0, 1)
	}
	return append(values, v)
}

// totals are sums over some batches.
type totals struct {
	batches, records int64
	covered          time.Duration // the batch time that they took their input from, skipped ticks included
	delay, duration  time.Duration
	overrun          time.Duration // the part of duration that was past the interval
	between          time.Duration // in which a batch was due and none ran
}

func (t totals) plus(u totals) totals {
	return totals{
		t.batches + u.batches, t.records + u.records, t.covered + u.covered,
		t.delay + u.delay, t.duration + u.duration, t.overrun + u.overrun, t.between + u.between,
	}
}

func (t totals) minus(u totals) totals {
	return totals{
		t.batches - u.batches, t.records - u.records, t.covered - u.covered,
		t.delay - u.delay, t.duration - u.duration, t.overrun - u.overrun, t.between - u.between,
	}
}

// rate returns the records a second.
func (t totals) rate() float64 { return ratio(float64(t.records), t.covered.Seconds()) }

// mean returns a sum's share of one batch.
func (t totals) mean(sum time.Duration) time.Duration { return sum / time.Duration(max(t.batches, 1)) }

func ratio(a, b float64) float64 {
	if b <= 0 {
		return 0
	}
	return a / b
}

// series sums the batches of each step of batch time that has any.
type series struct {
	step    time.Duration
	buckets []bucket // oldest first
}

type bucket struct {
	totals
	first   time.Time
	longest time.Duration
}

func (s *series) add(at time.Time, one totals) {
	if n := len(s.buckets); n == 0 || at.Truncate(s.step).After(s.buckets[n-1].first) {
		s.buckets = push(s.buckets, bucket{first: at}, keptPoints)
	}
	last := &s.buckets[len(s.buckets)-1]
	last.totals, last.longest = last.plus(one), max(last.longest, one.duration)
}
