package monitor

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

// script feeds a history the batches of a job with a source and an output.
type script struct {
	*history
	status  dstream.Status
	records int64 // in each batch
}

func newScript(interval time.Duration) *script {
	start := time.Unix(1_800_000_000, 0)
	return &script{newHistory(interval), dstream.Status{
		Time: start, Since: start, Phase: dstream.Running, Interval: interval, Budget: 1 << 20,
		Operators: []dstream.OperatorStatus{{Name: "in", Source: true}, {Name: "out", Output: true}},
	}, 10}
}

// batches runs n batches, one every gap, that each spend took in operator op.
func (s *script) batches(n int, gap, took time.Duration, op int) {
	for range n {
		s.status.Time = s.status.Time.Add(gap)
		s.status.LastBatch = s.status.Time
		s.status.Operators[op].Spent += took
		s.status.Operators[0].Records += s.records
		s.add(dstream.Event{Kind: dstream.BatchCompleted, Time: s.status.Time, Batch: s.status.Time, Records: s.records, Duration: took}, func() dstream.Status {
			return dstream.Status{Operators: append([]dstream.OperatorStatus(nil), s.status.Operators...), Measures: s.status.Measures}
		})
	}
}

func TestVerdictNamesTheCause(t *testing.T) {
	const ms, second = time.Millisecond, time.Second
	lagging := func(step int64) func(*script) {
		return func(s *script) {
			for i := range int64(20) {
				s.status.Operators[0].Lag = 1000 + step*i
				s.batches(1, second, ms, 0)
			}
		}
	}
	// holding has the watermark take a step in each batch, while the leading partition is so far ahead of it.
	holding := func(step, ahead time.Duration) func(*script) {
		return func(s *script) {
			op := &s.status.Operators[1]
			op.Watermark, op.HeldBy, op.HeldByPartition = s.status.Time, "in", "7"
			for range 12 {
				op.Watermark = op.Watermark.Add(step)
				op.Unheld = op.Watermark.Add(ahead)
				s.batches(1, second, ms, 1)
			}
		}
	}
	// losing has the output take so many records in each batch, of which some are late.
	losing := func(late, of int64) func(*script) {
		return func(s *script) {
			for range 5 {
				s.status.Operators[1].Late += late
				s.status.Operators[1].Records += of
				s.batches(1, second, ms, 1)
			}
		}
	}
	for _, c := range []struct {
		want string
		then func(*script)
	}{
		{"Keeping up", func(s *script) { s.batches(1, 2*second, 2*second, 1) }},
		{"Slowed by out", func(s *script) { s.batches(10, 2*second, 2*second, 1) }},
		{"Slowed by in", func(s *script) { s.batches(100, 9*second, 9*second, 1); s.batches(10, 2*second, 2*second, 0) }},
		{"Keeping up", func(s *script) { s.batches(100, 9*second, 9*second, 1); s.batches(12, second, ms, 1) }},
		{"Slowed by the memory budget", func(s *script) { s.status.BudgetLimited = true }},
		{"Slowed by in", lagging(1)},
		{"Keeping up", lagging(0)},
		{"Keeping up", lagging(-1)},
		{"Waiting for in", func(s *script) { s.status.Operators[0].Lag, s.records = 1, 0; s.batches(12, second, ms, 1) }},
		{"Event time waits for partition 7 of in", holding(0, time.Minute)},
		{"Keeping up", holding(second, time.Minute)},
		{"Keeping up", holding(0, 30*ms)},
		{"Most records are late at out", losing(9, 10)},
		{"Keeping up", losing(40, 100)},
		{"Keeping up", losing(1, 1)},
		{"Holding records at out", func(s *script) {
			s.status.Operators[1].Measures = []dstream.Measure{{Name: "waiting_for_table", Value: 1}}
		}},
		{"Running, with input held back", func(s *script) { s.status.Holding = "input waits for room" }},
		{"Slowed between batches", func(s *script) { s.batches(5, 3*second, ms, 1) }},
		{"Slowed by checkpoints", func(s *script) { s.batches(5, 3*second, ms, 1); s.checkpoint.Duration = 3 * second }},
		{"Stalled between batches", func(s *script) { s.status.Time = s.status.Time.Add(6 * second) }},
		{"Stalled on the checkpoint's storage", func(s *script) { s.status.Time, s.status.Durable = s.status.Time.Add(6*second), true }},
		{"Stalled on in, which keeps failing", func(s *script) { s.status.Operators[0].Failing = true }},
		{"Restoring the checkpoint: 40%", func(s *script) { s.status.Phase, s.status.Durable, s.status.Restored = dstream.Restoring, true, 0.4 }},
		{"Replaying the log", func(s *script) { s.status.Replaying = 2 }},
		{"Stopped", func(s *script) { s.status.Phase = dstream.Ended }},
		{"Failed", func(s *script) { s.status.Phase, s.status.Err = dstream.Ended, errors.New("disk full") }},
	} {
		s := newScript(second)
		s.batches(20, second, 100*ms, 1)
		c.then(s)
		assert.Equal(t, c.want, judge(s.status, s.trend(s.status)).Summary)
	}
}

func TestASourceThatHasNamedNoPartitionsIsNotSaidToTrailOthers(t *testing.T) {
	s := newScript(time.Second)
	s.status.Operators[0].Lag = 1
	s.status.Operators[1].HeldBy, s.status.Operators[1].Unheld = "in", s.status.Time
	s.batches(15, time.Second, time.Millisecond, 1)
	v := judge(s.status, s.trend(s.status))
	assert.Equal(t, "Event time waits for in", v.Summary)
	assert.Contains(t, v.Detail, "SetLags")
	assert.NotContains(t, v.Detail, "other partitions")
}

func TestHistoryIsBoundedAndKeepsOneSlowBatchAmongMany(t *testing.T) {
	const interval = 10 * time.Millisecond
	s := newScript(interval)
	s.batches(3*3600*10, 10*interval, time.Millisecond, 1)
	s.batches(10_000, interval, time.Millisecond, 1)
	s.batches(1, interval, 80*time.Millisecond, 1)
	s.batches(10_000, interval, time.Millisecond, 1)

	r := newReport(s.status, s.history, 0)
	assert.Len(t, r.Latest, keptBatches)
	assert.Less(t, len(s.samples), 20)
	assert.InDelta(t, 1000, r.Recent.Rate, 0.01)
	require.Len(t, r.Troubled, 1)
	for _, series := range r.History {
		assert.Len(t, series.Points, keptPoints)
		var longest float32
		for _, p := range series.Points {
			longest = max(longest, p.Longest)
		}
		assert.InDelta(t, 0.08, longest, 1e-6)
	}
}
