package intake

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
)

// limiter is a Controller, or the baseline that it has to match.
type limiter interface {
	Quota() int64
	Observe(bytes int64, took, delay time.Duration) bool
}

// pipeline says how long batch n takes over so many bytes.
type pipeline func(n int, bytes int64) time.Duration

func steady(perSecond float64, fixed time.Duration) pipeline {
	return func(_ int, bytes int64) time.Duration {
		return fixed + time.Duration(float64(bytes)/perSecond*float64(time.Second))
	}
}

const backlog = 256 << 20 // what the byte budget lets in without a quota

// simulate runs one-second batches of what is offered. As in a job, a batch fills while the one before
// it runs, so a new quota binds the batch after next.
func simulate(l limiter, p pipeline, batches int, offered func(n int) int64) (run []sample) {
	var tick, elapsed time.Duration
	filled := min(l.Quota(), offered(0))
	for n := range batches {
		tick = max(tick+time.Second, elapsed.Truncate(time.Second))
		start := max(tick, elapsed)
		s := sample{filled, p(n, filled)}
		before := l.Quota()
		l.Observe(s.bytes, s.took, start-tick)
		filled = min(max(before, l.Quota()), offered(n+1))
		run, elapsed = append(run, s), start+s.took
	}
	return run
}

func flood(int) int64 { return backlog }

func longest(run []sample) time.Duration {
	return slices.MaxFunc(run, func(a, b sample) int { return int(a.took - b.took) }).took
}

func bytesOf(run []sample) (total float64) {
	for _, s := range run {
		total += float64(s.bytes)
	}
	return total
}

func TestFloodedPipelineStaysNearItsIntervalAndBusy(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		rate := math.Pow(10, rapid.Float64Range(1, 8).Draw(t, "digits of the rate"))
		run := simulate(NewController(time.Second), steady(rate, 0), 60, flood)
		assert.Less(t, longest(run[3:]), 1500*time.Millisecond)
		assert.Greater(t, bytesOf(run[10:])/50, 0.9*rate)
	})
}

func TestFirstBatchDoesNotSwallowABacklog(t *testing.T) {
	ours := simulate(NewController(time.Second), steady(1<<20, 0), 1, flood)
	sparks := simulate(newPID(), steady(1<<20, 0), 1, flood)
	assert.Equal(t, time.Second, ours[0].took)
	assert.Equal(t, 256*time.Second, sparks[0].took)
}

func TestRecoversFromATenfoldSlowdownNoLaterThanSpark(t *testing.T) {
	const slowdown = 30
	p := func(n int, bytes int64) time.Duration {
		if n >= slowdown {
			bytes *= 10
		}
		return steady(1e7, time.Millisecond)(n, bytes)
	}
	recovered := func(l limiter) (batches int, rate float64) {
		run := simulate(l, p, 100, flood)
		for run = run[slowdown:]; longest(run[batches:]) >= 2*time.Second; {
			batches++
		}
		return batches, bytesOf(run[batches:][:20]) / 20
	}
	ours, ourRate := recovered(NewController(time.Second))
	sparks, sparksRate := recovered(newPID())
	assert.Equal(t, 2, ours, "the batch that shows the slowdown, and the one that filled meanwhile")
	assert.LessOrEqual(t, ours, sparks)
	assert.GreaterOrEqual(t, ourRate, sparksRate)
}

func TestJobThatKeepsUpIsNeverHeldBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		// The first batches tell it what the pipeline can do; after that, bursts within that pass whole.
		sizes := append([]int64{1 << 20}, rapid.SliceOfN(rapid.Int64Range(0, 40e6), 30, 30).Draw(t, "sizes")...)
		run := simulate(NewController(time.Second), steady(1e8, 5*time.Millisecond), 30, func(n int) int64 { return sizes[n] })
		for n, s := range run {
			require.Equal(t, sizes[n], s.bytes, "batch %d", n)
		}
	})
}

func TestTinyRateIsNotUnlimited(t *testing.T) {
	c := NewController(time.Second)
	c.Observe(10, time.Hour, 0)
	assert.EqualValues(t, 1, c.Quota())
}

func TestFixedCostAboveTheIntervalDoesNotStarveTheJob(t *testing.T) {
	run := simulate(NewController(time.Second), steady(1e7, 3*time.Second), 60, flood)
	last := run[len(run)-1]
	assert.Greater(t, float64(last.bytes)/last.took.Seconds(), 0.4*1e7)
	assert.Less(t, last.took, 7*time.Second)
}

// pid is the baseline: the rate estimator that Spark's recorded answers describe.
type pid struct {
	BatchMs      float64 `json:"batch_ms"`
	Proportional float64
	Integral     float64
	Derivative   float64
	MinRate      float64 `json:"min_rate"`

	samples           int
	now, rate, missed float64
}

func newPID() *pid { return &pid{BatchMs: 1000, Proportional: 1, Integral: 0.2, MinRate: 100} }

func (p *pid) estimate(nowMs, elements, tookMs, delayMs float64) *float64 {
	if elements <= 0 || tookMs <= 0 || p.samples > 0 && nowMs <= p.now {
		return nil
	}
	done, seconds := elements/tookMs*1000, (nowMs-p.now)/1000
	p.now = nowMs
	if p.samples++; p.samples == 1 {
		p.rate = done
		return nil
	}
	missed := p.rate - done
	p.rate = max(p.MinRate, p.rate-p.Proportional*missed-p.Integral*done*delayMs/p.BatchMs-p.Derivative*(missed-p.missed)/seconds)
	p.missed = missed
	return &p.rate
}

func (p *pid) Quota() int64 {
	if p.samples < 2 {
		return Unlimited
	}
	return int64(p.rate * p.BatchMs / 1000)
}

func (p *pid) Observe(bytes int64, took, delay time.Duration) bool {
	p.estimate(p.now+p.BatchMs, float64(bytes), took.Seconds()*1000, delay.Seconds()*1000)
	return false
}

func TestBaselineGivesSparksRates(t *testing.T) {
	file, err := os.Open("../../dstream/testdata/conformance/pid.jsonl")
	require.NoError(t, err)
	defer file.Close()
	cases := json.NewDecoder(file)
	require.True(t, cases.More(), "the file has no cases")
	for cases.More() {
		var c struct {
			pid
			Name  string
			Steps []struct {
				Time     float64 `json:"time_ms"`
				Elements float64 `json:"num_elements"`
				Took     float64 `json:"processing_delay_ms"`
				Delay    float64 `json:"scheduling_delay_ms"`
				Rate     *float64
			}
		}
		require.NoError(t, cases.Decode(&c))
		require.NotEmpty(t, c.Steps, c.Name)
		for i, s := range c.Steps {
			got := c.estimate(s.Time, s.Elements, s.Took, s.Delay)
			require.Equal(t, s.Rate == nil, got == nil, "%s, step %d", c.Name, i)
			if got != nil {
				require.InEpsilon(t, *s.Rate, *got, 1e-9, "%s, step %d", c.Name, i)
			}
		}
	}
}
