package monitor

import (
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/dstream"
)

// report is status.json, as docs/monitoring.md describes it. It shares nothing that will change.
type report struct {
	Time         instant          `json:"time"`
	Since        instant          `json:"since"`
	Verdict      verdict          `json:"verdict"`
	Error        string           `json:"error,omitempty"`
	Flowing      bool             `json:"flowing"`
	Holding      string           `json:"holding,omitempty"`
	Interval     float64          `json:"intervalSeconds"`
	Recent       point            `json:"recent"`
	Batches      int64            `json:"batches"`
	Records      int64            `json:"records"`
	Buffered     int64            `json:"bufferedBytes"`
	Budget       int64            `json:"budgetBytes"`
	MissedEvents int64            `json:"missedEvents"`
	Checkpoint   *checkpoint      `json:"checkpoint,omitempty"`
	Restore      *restore         `json:"restore,omitempty"`
	Savepoint    *savepoint       `json:"savepoint,omitempty"`
	HitRate      *float64         `json:"stateHitRate,omitempty"`
	Measures     map[string]int64 `json:"measures,omitempty"`
	Counters     map[string]int64 `json:"counters,omitempty"`
	Nodes        []node           `json:"nodes,omitempty"`
	Operators    []operator       `json:"operators,omitempty"`
	Running      *batch           `json:"runningBatch,omitempty"`
	Latest       []batch          `json:"latestBatches,omitempty"`
	Troubled     []batch          `json:"troubledBatches,omitempty"`
	History      []reportSeries   `json:"history"`
}

type checkpoint struct {
	Batch    instant `json:"batch,omitzero"`
	Duration float64 `json:"durationSeconds"`
	Bytes    int64   `json:"bytes"`
	Restored float64 `json:"restored"`
}

// restore is the last time that the job took up what an earlier run, or epoch, had stored.
type restore struct {
	Time     instant `json:"time"`
	Batch    instant `json:"batch,omitzero"`
	Duration float64 `json:"durationSeconds"`
	Bytes    int64   `json:"bytes"`
	Replayed int64   `json:"replayedRecords"`
}

type savepoint struct {
	Place string  `json:"place,omitempty"`
	Time  instant `json:"time,omitzero"`
	Batch instant `json:"batch,omitzero"`
	Bytes int64   `json:"bytes,omitempty"`
	Error string  `json:"error,omitempty"`
}

type node struct {
	Address string `json:"address"`
	Leader  bool   `json:"leader"`
	Self    bool   `json:"self"`
}

type operator struct {
	Name            string           `json:"name"`
	Kind            string           `json:"kind"`
	Site            string           `json:"site"`
	Parents         []string         `json:"parents,omitempty"`
	Source          bool             `json:"source,omitempty"`
	Output          bool             `json:"output,omitempty"`
	Records         int64            `json:"records"`
	Rate            float64          `json:"recordsPerSecond"`
	Share           float64          `json:"share"`
	StateSize       int64            `json:"stateSize,omitempty"`
	Rejected        int64            `json:"rejected,omitempty"`
	Late            int64            `json:"late,omitempty"`
	Gaps            int64            `json:"gaps,omitempty"`
	Restarts        int64            `json:"restarts,omitempty"`
	Lag             int64            `json:"lag,omitempty"`
	Finished        bool             `json:"finished,omitempty"`
	Failing         bool             `json:"failing,omitempty"`
	Error           string           `json:"error,omitempty"`
	ErrorTime       instant          `json:"errorTime,omitzero"`
	Watermark       instant          `json:"watermark,omitzero"`
	HeldBy          string           `json:"heldBy,omitempty"`
	HeldByPartition string           `json:"heldByPartition,omitempty"`
	Held            float64          `json:"heldSeconds,omitempty"`
	Measures        map[string]int64 `json:"measures,omitempty"`
}

type reportSeries struct {
	Step   float64 `json:"stepSeconds"`
	Span   float64 `json:"spanSeconds"`
	Points []point `json:"points"`
}

// point has the means of some batches.
type point struct {
	Time     instant `json:"time,omitzero"`
	Rate     float32 `json:"recordsPerSecond"`
	Delay    float32 `json:"delaySeconds"`
	Duration float32 `json:"durationSeconds"`
	Longest  float32 `json:"longestSeconds,omitempty"`
}

// instant is written as milliseconds since the Unix epoch, which suits any year that a watermark may have.
type instant time.Time

func (t instant) IsZero() bool { return time.Time(t).IsZero() }

func (t instant) MarshalJSON() ([]byte, error) {
	return strconv.AppendInt(nil, time.Time(t).UnixMilli(), 10), nil
}

func newReport(s dstream.Status, h *history, missed int64) report {
	t := h.trend(s)
	v, recent := judge(s, t), t.point()
	recent.Rate = float32(ratio(float64(t.records), (t.covered + t.overdue).Seconds()))
	if !v.flows(s) {
		t, recent.Rate = halted(s), 0
	}
	r := report{
		Time: instant(s.Time), Since: instant(s.Since), Verdict: v, Error: errorText(s.Err), Interval: s.Interval.Seconds(),
		Flowing: v.flows(s), Holding: s.Holding, Measures: byName(s.Measures), Counters: byName(s.Counters),
		Recent: recent, Batches: s.Batches, Records: s.Records, Buffered: s.Buffered, Budget: s.Budget, MissedEvents: missed,
		Latest: slices.Clone(h.latest), Troubled: slices.Clone(h.troubled), History: []reportSeries{h.fine.report(), h.coarse.report()},
	}
	if s.Durable {
		r.Checkpoint = &checkpoint{instant(s.Checkpoint), h.checkpoint.Duration.Seconds(), h.checkpoint.Bytes, s.Restored}
	}
	if e := h.restore; !e.Time.IsZero() {
		r.Restore = &restore{instant(e.Time), instant(e.Batch), e.Duration.Seconds(), e.Bytes, e.Records}
	}
	if saved := s.Savepoint; !saved.Taken.IsZero() || s.SavepointErr != nil {
		r.Savepoint = &savepoint{saved.Place, instant(saved.Taken), instant(saved.Batch), saved.Bytes, errorText(s.SavepointErr)}
	}
	if keys := t.hits + t.misses; keys > 0 {
		r.HitRate = new(float64(t.hits) / float64(keys))
	}
	for i, address := range s.Nodes {
		r.Nodes = append(r.Nodes, node{address, i == 0, i == s.Node})
	}
	for i, op := range s.Operators {
		r.Operators = append(r.Operators, newOperator(op, t.operators[i]))
	}
	if h.running != nil && time.Time(h.running.Time).Equal(s.Batch) {
		running := *h.running
		running.Duration, running.Outputs, running.Spent = s.Time.Sub(s.BatchStarted).Seconds(), slices.Clone(running.Outputs), nil
		for _, op := range s.Operators {
			if took := op.SpentInBatch.Seconds(); took > running.Duration/20 {
				running.Spent = append(running.Spent, spent{op.Name, took})
			}
		}
		running.sortSpent()
		r.Running = &running
	}
	return r
}

func newOperator(op dstream.OperatorStatus, t operatorTrend) operator {
	return operator{
		Name: op.Name, Kind: op.Kind, Site: op.Site, Parents: op.Parents, Source: op.Source, Output: op.Output,
		Records: op.Records, Rate: t.rate, Share: t.share, StateSize: op.StateSize,
		Rejected: op.Rejected, Late: op.Late, Gaps: op.Gaps, Restarts: op.Restarts, Lag: op.Lag, Finished: op.Finished,
		Failing: op.Failing, Error: errorText(op.Err), ErrorTime: instant(op.ErrTime),
		Watermark: instant(op.Watermark), HeldBy: op.HeldBy, HeldByPartition: op.HeldByPartition, Held: t.held.Seconds(),
		Measures: byName(op.Measures),
	}
}

func byName(measures []dstream.Measure) map[string]int64 {
	values := make(map[string]int64, len(measures))
	for _, m := range measures {
		values[m.Name] = m.Value
	}
	return values
}

func (t totals) point() point {
	return point{Rate: float32(t.rate()), Delay: float32(t.mean(t.delay).Seconds()), Duration: float32(t.mean(t.duration).Seconds())}
}

func (s *series) report() reportSeries {
	r := reportSeries{s.step.Seconds(), keptPoints * s.step.Seconds(), make([]point, len(s.buckets))}
	for i, b := range s.buckets {
		r.Points[i] = b.point()
		r.Points[i].Time, r.Points[i].Longest = instant(b.first), float32(b.longest.Seconds())
	}
	return r
}
