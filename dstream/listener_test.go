package dstream_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

func ExampleContext_Listen() {
	p := streamtest.New(time.Second)
	streamtest.Record(streamtest.Batches(p, []string{"a", "b"}, []string{"c"}))
	p.Context().Listen(func(e dstream.Event) {
		if e.Kind == dstream.BatchCompleted && e.Records > 0 {
			fmt.Println("batch", e.Batch.Unix(), "records", e.Records)
		}
	})
	if err := errors.Join(p.Advance(2), p.Close()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// batch 1 records 2
	// batch 2 records 1
}

// heardEvents may be read once its job has ended.
type heardEvents []dstream.Event

func (h *heardEvents) add(e dstream.Event) { *h = append(*h, e) }

func (h heardEvents) of(kinds ...dstream.EventKind) heardEvents {
	return slices.DeleteFunc(slices.Clone(h), func(e dstream.Event) bool { return !slices.Contains(kinds, e.Kind) })
}

func statusOf(t *testing.T, l *dstream.Listener, name string) dstream.OperatorStatus {
	t.Helper()
	operators := l.Status().Operators
	at := slices.IndexFunc(operators, func(op dstream.OperatorStatus) bool { return op.Name == name })
	require.GreaterOrEqual(t, at, 0, "no operator is named %q", name)
	return operators[at]
}

func TestListenerHearsDelayAndProcessingTime(t *testing.T) {
	clock := actortest.NewClock(time.UnixMilli(0))
	job := dstream.NewContext(time.Second, dstream.WithClock(clock), dstream.WithBatchLimit(3))
	dstream.Queue(job, []int{1, 2, 3}, []int{4}, []int{5}).ForeachRDD(func(_ context.Context, _ *rdd.RDD[int], at time.Time) error {
		if at.Unix() == 1 {
			clock.Advance(2500 * time.Millisecond)
		}
		return nil
	}).Named("slow")
	var heard heardEvents
	l := job.Listen(heard.add)
	require.NoError(t, job.Start())
	clock.Advance(time.Second)
	require.NoError(t, job.Wait(t.Context()))

	batches := heard.of(dstream.BatchCompleted)
	assert.Equal(t, []any{int64(3), time.Duration(0), 2500 * time.Millisecond}, []any{batches[0].Records, batches[0].Delay, batches[0].Duration})
	assert.Equal(t, []any{int64(1), 1500 * time.Millisecond, time.Duration(0)}, []any{batches[1].Records, batches[1].Delay, batches[1].Duration})
	assert.Equal(t, dstream.Event{
		Kind: dstream.OutputCompleted, Time: time.UnixMilli(3500), Batch: time.UnixMilli(1000), Operator: "slow", Duration: 2500 * time.Millisecond,
	}, heard.of(dstream.OutputCompleted)[0])
	assert.Equal(t, 2500*time.Millisecond, statusOf(t, l, "slow").Spent)
	assert.Equal(t, dstream.JobEnded, heard[len(heard)-1].Kind)
	assert.Equal(t, dstream.Ended, l.Status().Phase)
}

func TestListenerStatusDescribesTheGraph(t *testing.T) {
	p := streamtest.New(time.Second)
	doubled := dstream.Map(streamtest.Batches(p, []int{1, 2, 3}, []int{3}).Named("in"), func(n int) int { return 2 * n })
	pairs := dstream.Map(doubled.Filter(func(n int) bool { return n > 2 }), func(n int) dstream.Pair[int, int] { return dstream.KV(n, 1) })
	totals, _ := dstream.UpdateStateByKey(pairs, func(values []int, total int, _ bool) (int, bool) { return total + len(values), true })
	streamtest.Record(totals.Named("totals"))
	l := p.Context().Listen(nil)
	assert.Equal(t, dstream.Starting, l.Status().Phase)
	require.NoError(t, p.Advance(2))

	assert.Equal(t, dstream.Running, l.Status().Phase)
	assert.EqualValues(t, 4, statusOf(t, l, "in").Records)
	assert.EqualValues(t, 4, statusOf(t, l, "Filter").Records)
	second := statusOf(t, l, "Map#2")
	assert.EqualValues(t, 3, second.Records)
	assert.Equal(t, []string{"Filter"}, second.Parents)
	assert.Contains(t, second.Site, "listener_test.go:")
	assert.EqualValues(t, 2, statusOf(t, l, "totals").StateSize)
	require.NoError(t, p.Close())
}

func TestListenerStatusCountsEachRecordOnce(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithWorkers(2), dstream.WithStdout(io.Discard))
	in := streamtest.Batches(p, []int{1, 2, 3, 4, 5}, []int{6, 7}).Named("in")
	both := in.Union(in.Filter(func(n int) bool { return n%2 == 0 }))
	dstream.Transform(both, func(r *rdd.RDD[int], _ time.Time) *rdd.RDD[int] { return r.SortFunc(cmp.Compare) }).Print(2)
	both.Count().WriteTo(&refusingSink{errs: []error{errors.New("down"), nil, nil}})
	dstream.Map(in, func(n int) int { return n }).ForeachRDD(func(ctx context.Context, r *rdd.RDD[int], _ time.Time) error {
		_, first := r.Count(ctx)
		_, second := r.Collect(ctx)
		return errors.Join(first, second)
	})
	l := p.Context().Listen(nil)
	require.NoError(t, p.Run(2))

	got := map[string]int64{}
	for _, op := range l.Status().Operators {
		got[op.Name] = op.Records
	}
	assert.Equal(t, map[string]int64{
		"in": 7, "Filter": 7, "Union": 10, "Transform": 10, "Count": 10, "WriteTo": 2, "Map": 7, "ForeachRDD": 7,
		"Print": 6, // it reads one more than it prints, to tell whether there are more
	}, got)
}

func TestListenerStatusShowsWhereABatchIsStuck(t *testing.T) {
	builds := map[string]func(s *dstream.DStream[int], block func(int) int){
		"Map": func(s *dstream.DStream[int], block func(int) int) { streamtest.Record(dstream.Map(s, block)) },
		"Transform": func(s *dstream.DStream[int], block func(int) int) {
			streamtest.Record(dstream.Transform(s, func(r *rdd.RDD[int], _ time.Time) *rdd.RDD[int] { return rdd.Map(r, block) }))
		},
		"ForeachRDD": func(s *dstream.DStream[int], block func(int) int) {
			s.ForeachRDD(func(context.Context, *rdd.RDD[int], time.Time) error { block(0); return nil })
		},
	}
	for want, build := range builds {
		t.Run(want, func(t *testing.T) {
			p := streamtest.New(time.Second, dstream.WithWorkers(1))
			var l *dstream.Listener
			var seen dstream.Status
			look := sync.OnceFunc(func() { seen = l.Status() })
			build(streamtest.Batches(p, []int{1}), func(n int) int { look(); return n })
			l = p.Context().Listen(nil)
			require.NoError(t, errors.Join(p.Advance(1), p.Close()))

			assert.Equal(t, time.UnixMilli(1000), seen.Batch)
			for _, op := range seen.Operators {
				assert.Equal(t, op.Name == want, op.Running, op.Name)
			}
		})
	}
}

func TestSlowListenerDelaysNoBatchAndItsMissesAreCounted(t *testing.T) {
	p := streamtest.New(time.Second)
	input := streamtest.Batches(p, []int{1})
	for range 100 {
		streamtest.Record(input)
	}
	var slow, all heardEvents
	release := make(chan struct{})
	l := p.Context().Listen(func(e dstream.Event) { <-release; slow.add(e) })
	other := p.Context().Listen(all.add)
	require.NoError(t, p.Advance(50))
	assert.Positive(t, l.Missed())
	close(release)
	require.NoError(t, p.Close())

	assert.Equal(t, int64(len(all))+other.Missed(), int64(len(slow))+l.Missed())
	assert.Equal(t, dstream.JobEnded, slow[len(slow)-1].Kind, "it is the oldest that are missed")
}

func TestListenerThatNeverReturnsDoesNotKeepTheJobAlive(t *testing.T) {
	p := streamtest.New(time.Second)
	streamtest.Record(streamtest.Batches(p, []int{1}))
	l := p.Context().Listen(func(dstream.Event) { <-t.Context().Done() })
	require.NoError(t, errors.Join(p.Advance(1), p.Close()))
	assert.Positive(t, l.Missed())
}

func TestListenerThatPanicsHearsTheRest(t *testing.T) {
	for _, quit := range []func(){func() { panic("oops") }, runtime.Goexit} {
		p := streamtest.New(time.Second)
		streamtest.Record(streamtest.Batches(p, []int{1}))
		var heard heardEvents
		l := p.Context().Listen(func(e dstream.Event) {
			if e.Kind == dstream.BatchStarted {
				quit()
			}
			heard.add(e)
		})
		require.NoError(t, errors.Join(p.Advance(2), p.Close()))
		assert.Len(t, heard.of(dstream.BatchCompleted), 3)
		assert.EqualValues(t, 3, l.Missed())
	}
}

func TestListenAfterStartIsAnError(t *testing.T) {
	p := streamtest.New(time.Second)
	streamtest.Record(streamtest.Batches(p, []int{1}))
	require.NoError(t, p.Start())
	p.Context().Listen(nil)
	require.ErrorContains(t, p.Advance(1), "a listener was added after Start")
}

func TestListenerHearsCheckpointsAndRestore(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	totals, _ := dstream.UpdateStateByKey(streamtest.Batches(p, []dstream.Pair[string, int]{dstream.KV("a", 1)}),
		func(values []int, total int, _ bool) (int, bool) { return total + len(values), true })
	streamtest.Record(totals.Named("totals"))
	var heard heardEvents
	l := p.Context().Listen(heard.add)
	require.NoError(t, errors.Join(p.Advance(1), p.CrashInBatch()))
	assert.Equal(t, time.UnixMilli(1000), l.Status().Checkpoint)
	require.NoError(t, errors.Join(p.Start(), p.Close()))

	written, restores := heard.of(dstream.CheckpointWritten), heard.of(dstream.RestoreCompleted)
	require.Len(t, written, 3)
	require.Len(t, restores, 2)
	assert.Positive(t, written[0].Bytes)
	assert.Equal(t, written[0].Bytes, restores[1].Bytes)
	assert.Equal(t, time.UnixMilli(3000), l.Status().Checkpoint)
	assert.NoError(t, l.Status().Err)
}

func TestListenerIsToldWhichOperatorFailed(t *testing.T) {
	p := streamtest.New(time.Second)
	parsed, _ := dstream.TryMap(streamtest.Batches(p, []int{1}), func(int) (int, error) { return 0, errors.New("bad") }, dstream.Fail)
	streamtest.Record(parsed.Named("parse"))
	var heard heardEvents
	p.Context().Listen(heard.add)
	require.Error(t, p.Advance(1))

	failures := heard.of(dstream.BatchCompleted, dstream.JobEnded)
	require.Len(t, failures, 2)
	for _, e := range failures {
		assert.Equal(t, "parse", e.Operator)
		assert.ErrorContains(t, e.Err, "bad")
	}
}

// refusingSink fails its writes with each of errs in turn, where nil is a success.
type refusingSink struct {
	errs []error
	last dstream.Commit
}

func (s *refusingSink) Recover(context.Context, dstream.Commit) (dstream.Commit, error) {
	return s.last, nil
}

func (s *refusingSink) Write(_ context.Context, c dstream.Commit, _ []int) (err error) {
	if err, s.errs = s.errs[0], s.errs[1:]; err == nil {
		s.last = c
	}
	return err
}

func TestCredentialsReachNeitherListenerNorLogNorError(t *testing.T) {
	var logged strings.Builder
	p := streamtest.New(time.Second, dstream.WithLogger(slog.New(slog.NewTextHandler(&logged, nil))))
	refused := errors.New("postgres://ann:hunter2@db/app is down")
	streamtest.Batches(p, []int{1}, []int{2}).WriteTo(&refusingSink{errs: []error{refused, nil, dstream.Permanent(refused)}})
	var heard heardEvents
	l := p.Context().Listen(heard.add)
	require.NoError(t, p.Advance(1))
	sink := statusOf(t, l, "WriteTo")
	assert.False(t, sink.Failing)
	err := p.Advance(1)
	require.ErrorIs(t, err, refused)

	for _, text := range []string{logged.String(), err.Error(), sink.Err.Error(), heard.of(dstream.Retrying)[0].Err.Error()} {
		assert.Contains(t, text, "postgres://ann:xxxxx@db/app is down")
		assert.NotContains(t, text, "hunter2")
	}
}

func TestListenerFollowsAReceiverThroughFailure(t *testing.T) {
	p := streamtest.New(time.Second)
	failed := false
	streamtest.Record(dstream.FromReceiver(p.Context(), dstream.ReceiverFunc[int](func(ctx context.Context, _ *dstream.Collector[int]) error {
		if !failed {
			failed = true
			return errors.New("refused")
		}
		<-ctx.Done()
		return ctx.Err()
	})).Named("in"))
	events := make(chan dstream.Event, 4)
	l := p.Context().Listen(func(e dstream.Event) {
		if e.Kind == dstream.ReceiverStarted || e.Kind == dstream.ReceiverStopped {
			events <- e
		}
	})
	require.NoError(t, p.Start())
	assert.Equal(t, dstream.ReceiverStarted, (<-events).Kind)
	require.ErrorContains(t, (<-events).Err, "refused")
	assert.True(t, statusOf(t, l, "in").Failing)

	for len(events) == 0 {
		require.NoError(t, p.Advance(1))
	}
	require.NoError(t, p.Advance(5))
	source := statusOf(t, l, "in")
	assert.False(t, source.Failing)
	assert.EqualValues(t, 1, source.Restarts)
	require.ErrorContains(t, source.Err, "refused")
	require.NoError(t, p.Close())
}
