package dstream_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

// stoppedClockJob returns a job that runs no batch but its last.
func stoppedClockJob(options ...dstream.Option) *dstream.Context {
	return dstream.NewContext(time.Second, append(options, dstream.WithClock(actortest.NewClock(time.UnixMilli(0))))...)
}

// storeThenWait is a receiver that says when it has stored its records, and then waits for the stop.
func storeThenWait[T any](stored *sync.WaitGroup, records ...T) dstream.Receiver[T] {
	stored.Add(1)
	return dstream.ReceiverFunc[T](func(ctx context.Context, out *dstream.Collector[T]) error {
		err := out.Store(records...)
		stored.Done()
		<-ctx.Done()
		return errors.Join(err, ctx.Err())
	})
}

func TestStopWorksDuringStartAndTwiceAtOnce(t *testing.T) {
	for range 100 {
		job := stoppedClockJob()
		in, push := dstream.NewPush[int](job)
		got := streamtest.Record(in)
		var calls sync.WaitGroup
		var pushed error
		calls.Go(job.Stop)
		calls.Go(job.Stop)
		calls.Go(func() { assert.NoError(t, job.Start()) })
		calls.Go(func() { pushed = push.Push(t.Context(), 7) })
		require.NoError(t, job.Run(t.Context()))
		calls.Wait()
		if pushed == nil {
			require.Equal(t, []int{7}, got.Records(), "an accepted record is in the last batch")
		} else {
			require.ErrorIs(t, pushed, dstream.ErrNotRunning)
			require.Empty(t, got.Records())
		}
	}
}

func TestStopWorksFromACallback(t *testing.T) {
	p := streamtest.New(time.Second)
	var batches int
	streamtest.Batches(p, []int{1}).ForeachRDD(func(context.Context, *rdd.RDD[int], time.Time) error {
		batches++
		p.Context().Stop()
		return nil
	})
	require.NoError(t, p.Advance(1))
	require.NoError(t, p.Wait())
	assert.Equal(t, 2, batches, "the tick's batch and the stop's")
}

func TestRunStopsCleanlyWhenItsContextHasEnded(t *testing.T) {
	job := stoppedClockJob()
	got := streamtest.Record(dstream.Queue(job, []int{1}))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, job.Run(ctx))
	assert.Equal(t, []int{1}, got.Records())
}

func TestWaitObeysItsContextAndLeavesTheJobRunning(t *testing.T) {
	p := streamtest.New(time.Second)
	got := streamtest.Record(streamtest.Batches(p, []int{1}))
	require.NoError(t, p.Start())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, p.Context().Wait(ctx), context.Canceled)
	require.NoError(t, p.Advance(1))
	assert.Equal(t, []int{1}, got.Records())
	require.NoError(t, p.Close())
}

func TestStopThatOverrunsItsTimeoutCutsTheJobOff(t *testing.T) {
	job := stoppedClockJob(dstream.WithStopTimeout(time.Millisecond))
	dstream.Queue(job, []int{1}).ForeachRDD(func(ctx context.Context, _ *rdd.RDD[int], _ time.Time) error {
		<-ctx.Done()
		return ctx.Err()
	})
	require.NoError(t, job.Start())
	job.Stop()
	require.ErrorIs(t, job.Wait(t.Context()), context.DeadlineExceeded)
}

func TestTwoJobsShareTheUsersActorSystem(t *testing.T) {
	probe := actortest.NewProbe(t)
	var pipelines []*streamtest.Pipeline
	var got []*streamtest.Recording[int]
	for i := range 2 {
		p := streamtest.New(time.Second, dstream.WithActorSystem(probe.System()))
		pipelines, got = append(pipelines, p), append(got, streamtest.Record(streamtest.Batches(p, []int{i}, []int{10 + i})))
		require.NoError(t, p.Advance(1))
	}
	require.NoError(t, pipelines[0].Close())
	require.NoError(t, pipelines[1].Advance(1))
	require.NoError(t, pipelines[1].Close())
	assert.Equal(t, []int{0, 10}, got[0].Records())
	assert.Equal(t, []int{1, 11}, got[1].Records())

	echo := probe.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if m, ok := ctx.Message().(string); ok {
			ctx.Respond(m)
		}
	}))
	probe.Send(echo, "still running")
	probe.Expect("still running")
}

func TestOneWorkerServesTenReceivers(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithWorkers(1))
	var stored sync.WaitGroup
	all := dstream.FromReceiver(p.Context(), storeThenWait(&stored, 0))
	for i := 1; i < 10; i++ {
		all = all.Union(dstream.FromReceiver(p.Context(), storeThenWait(&stored, i)))
	}
	got := streamtest.Record(all)
	require.NoError(t, p.Start())
	stored.Wait()
	require.NoError(t, p.Advance(1))
	assert.Equal(t, [][]int{{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}, got.Batches())
	require.NoError(t, p.Close())
}

func TestReceiverThatPanicsIsRunAgainAndKeepsWhatItStored(t *testing.T) {
	p := streamtest.New(time.Second)
	var runs atomic.Int64
	got := streamtest.Record(dstream.FromReceiver(p.Context(), dstream.ReceiverFunc[int64](
		func(_ context.Context, out *dstream.Collector[int64]) error {
			run := runs.Add(1)
			if err := out.Store(run); err != nil || run == 3 {
				return err
			}
			panic("lost the device")
		})))
	for runs.Load() < 3 {
		require.NoError(t, p.Advance(1))
	}
	require.NoError(t, p.Wait())
	assert.Equal(t, []int64{1, 2, 3}, got.Records())
	assert.EqualValues(t, 2, p.Context().Stats().Restarts)
}

func TestPanicInUserCodeIsAnErrorThatNamesTheOperator(t *testing.T) {
	p := streamtest.New(time.Second)
	streamtest.Record(dstream.Map(streamtest.Batches(p, []int{0}), func(n int) int { return 1 / n }))
	err := p.Advance(1)
	var panicked *dstream.PanicError
	require.ErrorAs(t, err, &panicked)
	assert.Regexp(t, `^Map at .*context_test\.go:\d+`, panicked.Operator)
	assert.ErrorContains(t, err, "divide by zero")
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	for want, job := range map[string]*dstream.Context{
		"interval is 0s":       dstream.NewContext(0),
		"interval is -1s":      dstream.NewContext(-time.Second),
		"interval is 1.5ms":    dstream.NewContext(1500 * time.Microsecond),
		"WithWorkers(0)":       dstream.NewContext(time.Second, dstream.WithWorkers(0)),
		"WithMemory(-1)":       dstream.NewContext(time.Second, dstream.WithMemory(-1)),
		"WithBatchLimit(-1)":   dstream.NewContext(time.Second, dstream.WithBatchLimit(-1)),
		"the logger is nil":    dstream.NewContext(time.Second, dstream.WithLogger((*slog.Logger)(nil))),
		"directory's name is ": dstream.NewContext(time.Second, dstream.WithCheckpoint("")),
	} {
		dstream.Queue(job, []int{1}).Print(1)
		require.ErrorContains(t, job.Start(), want)
		require.ErrorContains(t, job.Run(t.Context()), want, "a second start says the same")
	}
	job := dstream.NewContext(time.Second)
	dstream.Queue(job, []int{1})
	require.ErrorContains(t, job.Start(), "no output")
}

func TestBlockIsFreedOnceItsBatchIsDone(t *testing.T) {
	p := streamtest.New(time.Second)
	in, push := dstream.NewPush[*[1024]byte](p.Context())
	counts := streamtest.Record(dstream.Map(in, func(b *[1024]byte) int { return len(b) }))
	require.NoError(t, p.Start())
	record := new([1024]byte)
	held := weak.Make(record)
	require.NoError(t, push.Push(t.Context(), record))
	runtime.GC()
	require.NotNil(t, held.Value(), "the record waits for its batch")

	require.NoError(t, p.Advance(1))
	require.Eventually(t, func() bool { runtime.GC(); return held.Value() == nil }, time.Minute, time.Millisecond)
	assert.Equal(t, []int{1024}, counts.Records())
	require.NoError(t, p.Close())
}

func TestMaxRateHoldsASourceToItsCap(t *testing.T) {
	p := streamtest.New(time.Second)
	in, push := dstream.NewPush[int](p.Context(), dstream.WithMaxRate(3))
	got := streamtest.Record(in)
	require.NoError(t, p.Start())
	for next := 0; len(got.Batches()) < 3; {
		if err := push.TryPush(t.Context(), next); err == nil {
			next++
		} else {
			require.ErrorIs(t, err, dstream.ErrFull)
			require.NoError(t, p.Advance(1))
		}
	}
	assert.Equal(t, [][]int{{0, 1, 2}, {3, 4, 5}, {6, 7, 8}}, got.Batches())
	require.NoError(t, p.Close())
}
