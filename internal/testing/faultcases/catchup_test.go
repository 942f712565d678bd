package faultcases

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/internal/testing/memnet"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/rdd"
)

type stream = dstream.DStream[count]

// ticks has one record in every batch, with or without input.
func ticks(s *stream) *stream {
	return dstream.Map(s.Count(), func(n int) count { return dstream.KV("records", n) })
}

// alarms sets a timer for each record, puts out a row when it fires, and with repeat sets it again.
func alarms(s *stream, after time.Duration, repeat bool) *stream {
	type keyed = eventtime.Keyed[string, int, count]
	events, _ := eventtime.Assign(s, second)
	set := func(k *keyed, _ count) { k.SetBatchTimer("alarm", k.BatchTime().Add(after)) }
	return eventtime.Process(events, key, set, func(k *keyed, _ eventtime.Timer) {
		k.Emit(dstream.KV(k.Key(), 1))
		if repeat {
			set(k, count{})
		}
	}).Records()
}

func countsInBatchTime(s *stream, length time.Duration) *stream {
	counts := eventtime.Count(eventtime.AssignBatchTime(s), key, eventtime.Tumbling(length)).Records()
	return dstream.Map(counts, func(r eventtime.Result[string, int]) count { return dstream.KV(r.Key, r.Value) })
}

// restless has programs that, in every batch, make a later tick due.
var restless = map[string]func(s *stream, interval time.Duration) *stream{
	"a window of counts": func(s *stream, d time.Duration) *stream { return dstream.Window(ticks(s), 5*d, d) },
	"a reducing window of counts": func(s *stream, d time.Duration) *stream {
		return dstream.ReduceByKeyAndWindow(ticks(s), add, 5*d, d)
	},
	"a window of state": func(s *stream, d time.Duration) *stream {
		state, _ := dstream.UpdateStateByKey(s, func(values []int, n int, _ bool) (int, bool) { return n + len(values), true })
		return dstream.Window(state, 5*d, d)
	},
	"a window of windows in batch time": func(s *stream, d time.Duration) *stream {
		return dstream.Window(countsInBatchTime(s, d), 5*d, d)
	},
	"a time-out of counts": func(s *stream, d time.Duration) *stream { return totals(ticks(s), dstream.WithStateTimeout(2*d)) },
	"a timer that repeats": func(s *stream, d time.Duration) *stream { return alarms(s, d, true) },
}

func slowOutput(s *stream, takes time.Duration) {
	s.ForeachRDD(func(ctx context.Context, _ *rdd.RDD[count], _ time.Time) error { return memstore.Sleep(ctx, takes) })
}

func TestASlowJobGoesOnTakingInput(t *testing.T) {
	const interval = 10 * time.Millisecond
	for name, compute := range restless {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p, out := l.deploy(interval), &table{}
				records, in := dstream.NewPush[count](p.Context)
				slowOutput(compute(records, interval), 4*interval)
				records.WriteTo(out)
				p.start()
				for range 6 {
					l.push(in, dstream.KV("a", 1))
					pass(5 * time.Second)
				}
				require.Len(l, out.rows(), 6)
			})
		})
	}
}

func TestCatchingUpDoesNotCostWhatTheDowntimeWas(t *testing.T) {
	for name, compute := range restless {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				run := func() *process {
					p := l.deploy(time.Second)
					records, in := dstream.NewPush[count](p.Context)
					slowOutput(compute(records, time.Second), 0)
					p.start()
					l.push(in, dstream.KV("a", 1))
					pass(3 * time.Second)
					return p
				}
				run().crash()
				pass(time.Hour)
				require.Less(l, run().Stats().Batches, int64(20))
			})
		})
	}
}

// acrossDowntime returns what a program puts out for one record, if it is then down for an hour.
func acrossDowntime(l *lab, compute func(*stream) *stream) []string {
	var out table
	run := func() (*process, *dstream.Pusher[count]) {
		p := l.deploy(time.Second)
		records, in := dstream.NewPush[count](p.Context)
		compute(records).WriteTo(&out)
		p.start()
		return p, in
	}
	p, in := run()
	l.push(in, dstream.KV("a", 1))
	pass(2 * time.Second)
	p.crash()
	require.Empty(l, out.rows())
	pass(time.Hour)
	p, _ = run()
	pass(3 * time.Second)
	require.Less(l, p.Stats().Batches, int64(20))
	return out.rows()
}

func TestAWindowReportsItsInputAfterDowntime(t *testing.T) {
	inLab(t, func(l *lab) {
		rows := acrossDowntime(l, func(s *stream) *stream { return dstream.Window(s, 2*time.Minute, time.Minute) })
		require.Equal(l, []string{"a=1", "a=1"}, rows, "the record lies in two windows")
	})
}

func TestAWindowReportsACountOfItsInputAfterDowntime(t *testing.T) {
	inLab(t, func(l *lab) {
		rows := acrossDowntime(l, func(s *stream) *stream {
			return dstream.ReduceByKeyAndWindow(ticks(s), add, time.Minute, time.Minute).Filter(func(c count) bool { return c.Value > 0 })
		})
		require.Equal(l, []string{"records=1"}, rows)
	})
}

func TestAWindowThatClosesInDowntimeReachesTheWindowBehindIt(t *testing.T) {
	inLab(t, func(l *lab) {
		rows := acrossDowntime(l, func(s *stream) *stream {
			slowOutput(dstream.Window(s, time.Minute, time.Minute).Named("other"), 0) // makes a missed tick due
			return dstream.Window(countsInBatchTime(s, 30*time.Second), time.Second, time.Second)
		})
		require.Equal(l, []string{"a=1"}, rows)
	})
}

func TestAnOverdueTimerFiresOnce(t *testing.T) {
	inLab(t, func(l *lab) {
		require.Equal(l, []string{"a=1"}, acrossDowntime(l, func(s *stream) *stream { return alarms(s, time.Minute, false) }))
	})
}

func TestAReceiverWithRoomIsNotBlockedByASinkThatIsDown(t *testing.T) {
	inLab(t, func(l *lab) {
		var out table
		var acknowledged atomic.Int64
		mail := make(chan count, 1)
		run := func() *process {
			p := l.deploy(time.Second)
			dstream.FromReceiver(p.Context, dstream.ReceiverFunc[count](func(ctx context.Context, to *dstream.Collector[count]) error {
				for {
					select {
					case <-ctx.Done():
						return ctx.Err()
					case record := <-mail:
						if to.Store(record) == nil && to.Flush() == nil {
							acknowledged.Add(1)
						}
					}
				}
			})).WriteTo(&out)
			p.start()
			return p
		}
		out.down.Store(true)
		p := run()
		mail <- dstream.KV("a", 1)
		pass(3 * time.Second)
		p.crash()
		pass(time.Minute)

		run()
		pass(time.Second)
		mail <- dstream.KV("b", 2)
		pass(3 * time.Second)
		require.EqualValues(l, 2, acknowledged.Load())
		out.down.Store(false)
		pass(10 * time.Second)
		require.Equal(l, []string{"a=1", "b=2"}, out.rows())
	})
}

// logbook keeps what a job logs.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logbook) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logbook) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func TestHeldInputShowsInTheLogAndTheStatus(t *testing.T) {
	inLab(t, func(l *lab) {
		var out table
		var log logbook
		p := l.deploy(time.Second, dstream.WithMemory(64<<10), dstream.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		records, in := dstream.NewPush[count](p.Context)
		records.WriteTo(&out)
		listener := p.Listen(nil)
		p.start()
		out.down.Store(true)
		go func() {
			for ctx := l.Context(); in.Push(ctx, distinct(1)...) == nil && out.down.Load(); {
				time.Sleep(time.Second)
			}
		}()
		pass(time.Minute)
		require.ErrorIs(l, in.TryPush(l.Context(), distinct(1)...), dstream.ErrFull)
		require.Contains(l, log.String(), "input waits for room")
		require.NotEmpty(l, listener.Status().Holding)

		out.down.Store(false)
		pass(time.Minute)
		l.push(in, dstream.KV("a", 1))
		require.Empty(l, listener.Status().Holding)
	})
}

func TestOnlyTheLeadersClockDecides(t *testing.T) {
	for _, skew := range []time.Duration{15 * time.Second, time.Hour, -time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			inLab(t, func(l *lab) {
				var out table
				var in *dstream.Pusher[count]
				for _, clock := range []*memnet.Clock{memnet.NewClock(0), memnet.NewClock(skew)} {
					p := l.deployNode(time.Second, dstream.WithClock(clock), dstream.WithRateControl(true))
					var records *stream
					records, in = dstream.NewPush[count](p.Context)
					totals(records).WriteTo(&out)
					p.start()
				}
				for range 3 {
					pass(10 * time.Second)
					l.push(in, dstream.KV("a", 1))
				}
				pass(2 * time.Second)
				require.Equal(l, []string{"a=1", "a=2", "a=3"}, out.rows())
			})
		})
	}
}
