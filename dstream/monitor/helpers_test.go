package monitor

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience     = time.Minute
	secretRecord = "4111-1111"
	markup       = `<img src=x onerror="document.title='run'">`
)

// rig is a real job on a manual clock, which counts words into an output that the test adds.
type rig struct {
	*Monitor
	t      *testing.T
	clock  *actortest.Clock
	job    *dstream.Context
	push   *dstream.Pusher[string]
	totals *dstream.DStream[dstream.Pair[string, int]]
}

func newRig(t *testing.T, options ...dstream.Option) *rig {
	r := &rig{t: t, clock: actortest.NewClock(time.Unix(1_800_000_000, 0))}
	r.job = dstream.NewContext(time.Second, append(options, dstream.WithClock(r.clock), dstream.WithLogger(slog.New(slog.DiscardHandler)))...)
	lines, push := dstream.NewPush[string](r.job)
	pairs, _ := dstream.TryMap(dstream.FlatMap(lines.Named("lines"), strings.Fields), func(word string) (dstream.Pair[string, int], error) {
		if word == "bad" {
			return dstream.KV("", 0), errors.New("unusable")
		}
		return dstream.KV(word, 1), nil
	}, dstream.Skip)
	totals, _ := dstream.UpdateStateByKey(pairs, func(ones []int, total int, _ bool) (int, bool) { return total + len(ones), true })
	r.push, r.totals, r.Monitor = push, totals.Named("totals"), New(r.job)
	return r
}

// start runs the job until the test ends.
func (r *rig) start() {
	require.NoError(r.t, r.job.Start())
	r.t.Cleanup(func() {
		r.job.Stop()
		err := r.job.Wait(context.Background())
		if r.report().Verdict.State == stopped {
			assert.NoError(r.t, err)
		}
	})
}

// tick gives the next batch two lines, and makes it due.
func (r *rig) tick() {
	require.NoError(r.t, r.push.Push(r.t.Context(), "a b "+secretRecord, "a bad"))
	r.clock.Advance(r.clock.Now().Truncate(time.Second).Add(time.Second).Sub(r.clock.Now()))
}

// run ticks n times, and waits until the monitor has heard of each batch.
func (r *rig) run(n int) {
	for range n {
		r.tick()
		due := r.clock.Now().Truncate(time.Second)
		r.await(func(s report) bool { return len(s.Latest) > 0 && time.Time(s.Latest[len(s.Latest)-1].Time).Equal(due) })
	}
}

func (r *rig) await(done func(report) bool) report {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return done(r.report()) }, patience, time.Millisecond)
	return r.report()
}

func (r *rig) get(path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

// output adds an output that calls f.
func (r *rig) output(name string, f func() error) {
	r.totals.ForeachRDD(func(context.Context, *rdd.RDD[dstream.Pair[string, int]], time.Time) error { return f() }).Named(name)
}

// healthy has run five batches of 200 ms.
func healthy(t *testing.T) *rig {
	r := newRig(t, dstream.WithCheckpoint(t.TempDir()))
	r.output("store", func() error { r.clock.Advance(200 * time.Millisecond); return nil })
	r.start()
	r.run(5)
	r.await(func(s report) bool { return time.Time(s.Checkpoint.Batch).Equal(time.Time(s.Latest[4].Time)) })
	return r
}

// overloaded has run eight batches of 1.5 s, and is in its ninth.
func overloaded(t *testing.T) *rig {
	r, calls := newRig(t), 0
	r.output("quick", func() error { return nil })
	r.output("store", func() error {
		calls++
		if calls > 8 {
			<-t.Context().Done()
		} else {
			r.clock.Advance(1500 * time.Millisecond)
		}
		return nil
	})
	r.start()
	r.tick()
	r.await(func(s report) bool { return len(s.Latest) == 8 && s.Running != nil && len(s.Running.Outputs) == 1 })
	return r
}

// failing has run two batches, and waits to try the third's sink again. Then that fails for good.
func failing(t *testing.T) *rig {
	r := newRig(t)
	refused := errors.New("postgres://ann:hunter2@db/app refused " + markup)
	r.totals.WriteTo(&scriptedSink{errs: []error{nil, nil, refused, dstream.Permanent(refused)}}).Named("<b>store</b>")
	r.start()
	t.Cleanup(func() { r.fail() })
	r.run(2)
	r.tick()
	r.await(func(s report) bool { return s.Running != nil && len(s.Running.Outputs) == 1 })
	return r
}

// fail lets a failing job's sink be tried again.
func (r *rig) fail() report {
	return r.await(func(s report) bool {
		r.clock.Advance(time.Millisecond)
		return s.Verdict.State == failed && len(s.Troubled) > 0
	})
}

// scriptedSink answers its writes with each of errs in turn.
type scriptedSink struct {
	errs []error
	last dstream.Commit
}

func (s *scriptedSink) Recover(context.Context, dstream.Commit) (dstream.Commit, error) {
	return s.last, nil
}

func (s *scriptedSink) Write(_ context.Context, c dstream.Commit, _ []dstream.Pair[string, int]) (err error) {
	err, s.errs = s.errs[0], s.errs[1:]
	if err == nil {
		s.last = c
	}
	return err
}
