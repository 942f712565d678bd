package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

// enriching runs, in a bubble, a job whose Map sleeps for as long as delay says at each call. It gets a
// record every second.
func enriching(t *testing.T, delay func(call int) time.Duration) *Monitor {
	job := dstream.NewContext(time.Second, dstream.WithWorkers(1), dstream.WithRateControl(false), dstream.WithLogger(slog.New(slog.DiscardHandler)))
	ticks := dstream.FromReceiver(job, dstream.ReceiverFunc[int](func(ctx context.Context, out *dstream.Collector[int]) error {
		for wait := 500 * time.Millisecond; ; wait = time.Second {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(wait):
			}
			if err := out.Store(1); err != nil {
				return err
			}
		}
	}))
	calls := 0
	enriched := dstream.Map(ticks.Named("ticks"), func(n int) int {
		calls++
		select {
		case <-time.After(delay(calls)):
		case <-t.Context().Done():
		}
		return n
	})
	enriched.Named("enrich").ForeachRDD(func(ctx context.Context, r *rdd.RDD[int], _ time.Time) error {
		_, err := r.Collect(ctx)
		time.Sleep(20 * time.Millisecond)
		return err
	}).Named("sink")
	m := New(job)
	require.NoError(t, job.Start())
	t.Cleanup(func() {
		job.Stop()
		assert.NoError(t, job.Wait(context.Background()))
	})
	return m
}

func TestABatchGivesItsTimeToTheOperatorThatSpentIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := enriching(t, func(int) time.Duration { return 180 * time.Millisecond })
		time.Sleep(5500 * time.Millisecond)
		s := m.report()
		assert.Equal(t, []spent{{"enrich", 0.18}, {"sink", 0.02}}, s.Latest[len(s.Latest)-1].Spent)
		assert.InDelta(t, 0.9, s.Operators[1].Share, 0.001)
	})
}

func TestAnOperatorThatIsSlowNowAndThenIsBlamedAllTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := enriching(t, func(call int) time.Duration {
			if call%8 == 0 {
				return 4500 * time.Millisecond
			}
			return 0
		})
		time.Sleep(13 * time.Second)
		for range 400 {
			time.Sleep(130 * time.Millisecond)
			v := m.report().Verdict
			require.Equal(t, "Slowed by enrich", v.Summary, "%s at %v", v.Detail, time.Now())
		}
	})
}

func TestNothingSeemsToFlowWhileABatchHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := enriching(t, func(call int) time.Duration {
			if call == 12 {
				return time.Minute
			}
			return 0
		})
		time.Sleep(11500 * time.Millisecond)
		s := m.report()
		assert.True(t, s.Flowing)
		assert.InDelta(t, 1, s.Operators[1].Rate, 0.01)
		assert.Zero(t, s.Operators[1].Share)

		time.Sleep(4500 * time.Millisecond)
		s = m.report()
		assert.Equal(t, verdict{slowed, "Slowed by enrich", "One batch has run for 4s, against an interval of 1s.", "enrich"}, s.Verdict)
		assert.Greater(t, s.Operators[1].Share, 0.9)

		time.Sleep(2 * time.Second)
		s = m.report()
		assert.Equal(t, "Stalled on enrich", s.Verdict.Summary)
		assertHalted(t, s)
		assert.InDelta(t, 1, s.Operators[1].Share, 0)

		time.Sleep(2 * time.Minute)
		assert.Equal(t, "Keeping up", m.report().Verdict.Summary)
	})
}

func assertHalted(t *testing.T, s report) {
	t.Helper()
	assert.False(t, s.Flowing)
	assert.Zero(t, s.Recent.Rate)
	for _, op := range s.Operators {
		assert.Zero(t, op.Rate, op.Name)
	}
}

func TestNothingSeemsToFlowOnceAJobHasEnded(t *testing.T) {
	assertHalted(t, failing(t).fail())
	r := healthy(t)
	r.job.Stop()
	assertHalted(t, r.await(func(s report) bool { return s.Verdict.State == stopped }))
}

func TestOneFailingSourceOfTwoLeavesTheJobReady(t *testing.T) {
	r := newRig(t)
	r.output("store", func() error { return nil })
	dstream.FromReceiver(r.job, dstream.ReceiverFunc[int](func(context.Context, *dstream.Collector[int]) error {
		return errors.New("refused")
	})).Named("other")
	r.start()
	r.run(3)
	s := r.await(func(s report) bool { return s.Verdict.Operator == "other" })
	assert.Equal(t, "Running without other, which keeps failing", s.Verdict.Summary)
	assert.InDelta(t, 2, s.Recent.Rate, 0)
	assert.Equal(t, [2]int{200, 200}, r.probes())
	assert.Contains(t, r.get("/metrics").Body.String(), `millrace_job_state{state="slowed"} 1`)
}

func TestRefusedPushesAreCounted(t *testing.T) {
	r := newRig(t, dstream.WithMemory(1<<20))
	r.output("store", func() error { return nil })
	r.start()
	r.run(3)
	big, refused := strings.Repeat("x", 100<<10), 0
	for range 20 {
		if errors.Is(r.push.TryPush(t.Context(), big), dstream.ErrFull) {
			refused++
		}
	}
	require.Positive(t, refused)
	assert.Contains(t, r.get("/metrics").Body.String(), fmt.Sprintf("\nmillrace_refused_pushes_total{operator=\"lines\"} %d\n", refused))
	assert.Equal(t, "Refusing input at lines", r.report().Verdict.Summary)
}

func TestAQuickRestoreLeavesASign(t *testing.T) {
	dir := t.TempDir()
	first := newRig(t, dstream.WithCheckpoint(dir))
	first.output("store", func() error { return nil })
	first.start()
	first.run(2)
	assert.Nil(t, first.report().Restore, "there was nothing to restore")
	first.job.Stop()
	require.NoError(t, first.job.Wait(t.Context()))

	second := newRig(t, dstream.WithCheckpoint(dir))
	second.output("store", func() error { return nil })
	second.start()
	restored := second.await(func(s report) bool { return s.Restore != nil }).Restore
	assert.Equal(t, first.report().Checkpoint.Batch, restored.Batch)
	assert.Positive(t, restored.Bytes)
	assert.Contains(t, second.get("/metrics").Body.String(), "\nmillrace_restore_duration_seconds_count 1\n")
}

func TestSavepointsShowWithoutCredentials(t *testing.T) {
	r := healthy(t)
	assert.Nil(t, r.report().Savepoint)
	dest := dstream.Dir(filepath.Join(t.TempDir(), "ann:hunter2@host"))
	saved, err := r.job.Savepoint(t.Context(), dest)
	require.NoError(t, err)
	_, err = r.job.Savepoint(t.Context(), dest)
	require.Error(t, err)

	shown, metrics := r.report().Savepoint, r.get("/metrics").Body.String()
	assert.Equal(t, saved.Bytes, shown.Bytes)
	assert.Contains(t, shown.Place, "ann:xxxxx@host")
	assert.NotEmpty(t, shown.Error)
	assert.NotContains(t, r.get("/status.json").Body.String(), "hunter2")
	assert.Contains(t, metrics, fmt.Sprintf("\nmillrace_savepoint_bytes %d\n", saved.Bytes))
	assert.Contains(t, metrics, "\nmillrace_savepoint_failing 1\n")
}

func TestHeldInputShowsAndDoesNotFlicker(t *testing.T) {
	r := newRig(t, dstream.WithMemory(1<<20))
	r.output("store", func() error { return nil })
	r.start()
	ctx, giveUp := context.WithCancel(t.Context())
	var pushing sync.WaitGroup
	pushing.Go(func() {
		for ctx.Err() == nil {
			_ = r.push.Push(ctx, strings.Repeat("x", 100<<10)) // it fails once the test gives up
		}
	})
	s := r.await(func(s report) bool { return s.Holding != "" })
	assert.Contains(t, s.Holding, "input waits for room")
	giveUp()
	pushing.Wait()
	assert.Contains(t, r.get("/metrics").Body.String(), "\nmillrace_input_held 1\n")
	r.run(4)
	assert.Empty(t, r.report().Holding)
}
