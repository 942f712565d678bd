package faultcases

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/testing/memstore"
)

// promptly is how long a job may take to end when waiting would gain nothing.
const promptly = 10 * time.Second

func TestAReceiverThatIgnoresItsContextHidesNoPanic(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.deploy(time.Second)
		records := dstream.FromReceiver(p.Context, dstream.ReceiverFunc[count](func(_ context.Context, to *dstream.Collector[count]) error {
			err := to.Store(dstream.KV("a", 1))
			<-l.over
			return err
		}))
		dstream.Map(records, func(count) count { panic("a bad record") }).WriteTo(&table{})
		p.start()
		var panicked *dstream.PanicError
		require.ErrorAs(l, p.waitFor(time.Second+promptly), &panicked)
		require.Equal(l, "a bad record", panicked.Value)
	})
}

// cancelRun calls Run, and cancels it once meanwhile has returned. It returns how much longer Run took.
func cancelRun(p *process, meanwhile func()) time.Duration {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- p.Run(ctx) }()
	meanwhile()
	require.Empty(p.lab, done, "the job has ended by itself")
	cancel()
	cancelled := time.Now()
	<-done
	return time.Since(cancelled)
}

func TestCancellingRunEndsAStartThatHangs(t *testing.T) {
	for name, hang := range map[string]func(ctx context.Context, l *lab){
		"a store that heeds its context":   func(ctx context.Context, _ *lab) { <-ctx.Done() },
		"a store that ignores its context": func(_ context.Context, l *lab) { <-l.over },
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p := l.deploy(time.Second, dstream.WithStorage(memstore.Link{Store: &l.store, Around: func(ctx context.Context, _ memstore.Call, _ func() error) error {
					hang(ctx, l)
					return context.Canceled
				}}))
				records, _ := dstream.NewPush[count](p.Context)
				records.WriteTo(&table{})
				require.LessOrEqual(l, cancelRun(p, func() { pass(5 * time.Second) }), promptly)
			})
		})
	}
}

func TestCancellingRunDoesNotWaitForASinkOnceTheInputIsLogged(t *testing.T) {
	inLab(t, func(l *lab) {
		var out table
		deploy := func() (*process, *dstream.Pusher[count]) {
			p := l.deploy(time.Second)
			records, in := dstream.NewPush[count](p.Context)
			records.WriteTo(&out)
			return p, in
		}
		out.down.Store(true)
		p, in := deploy()
		require.LessOrEqual(l, cancelRun(p, func() {
			l.push(in, dstream.KV("a", 1))
			pass(5 * time.Second)
			l.push(in, dstream.KV("b", 2))
		}), promptly)

		out.down.Store(false)
		p, _ = deploy()
		p.start()
		pass(3 * time.Second)
		require.Equal(l, []string{"a=1", "b=2"}, out.rows())
	})
}

func TestAStopWaitsForASinkIfTheInputWouldBeLost(t *testing.T) {
	inLab(t, func(l *lab) {
		var out table
		p := &process{Context: dstream.NewContext(time.Second, quiet), lab: l}
		l.processes = append(l.processes, p)
		records, in := dstream.NewPush[count](p.Context)
		records.WriteTo(&out)
		out.down.Store(true)
		cancelRun(p, func() {
			l.push(in, dstream.KV("a", 1))
			time.AfterFunc(40*time.Second, func() { out.down.Store(false) })
		})
		require.NoError(l, p.waitFor(time.Second))
		require.Equal(l, []string{"a=1"}, out.rows())
	})
}

func TestAStopThatTimesOutNamesTheOperator(t *testing.T) {
	for name, build := range map[string]func(l *lab, s *stream){
		"stuck map": func(l *lab, s *stream) {
			dstream.Map(s, func(c count) count { <-l.over; return c }).Named("stuck map").WriteTo(&table{})
		},
		"stuck sink": func(_ *lab, s *stream) {
			var out table
			out.down.Store(true)
			s.WriteTo(&out).Named("stuck sink")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p := &process{Context: dstream.NewContext(time.Second, quiet, dstream.WithStopTimeout(3*time.Second)), lab: l}
				l.processes = append(l.processes, p)
				records, in := dstream.NewPush[count](p.Context)
				build(l, records)
				p.start()
				l.push(in, dstream.KV("a", 1))
				p.Stop()
				err := p.waitFor(promptly)
				require.ErrorIs(l, err, context.DeadlineExceeded)
				require.ErrorContains(l, err, name)
			})
		})
	}
}

func TestAPanicInTheStorageEndsOnlyTheJob(t *testing.T) {
	// Each try lets one more call go by, of a restart and its first batches.
	for spared := range int64(30) {
		inLab(t, func(l *lab) {
			var out table
			run := func(options ...dstream.Option) *process {
				p := l.deploy(time.Second, options...)
				records, in := dstream.NewPush[count](p.Context)
				totals(records).WriteTo(&out)
				for err := p.Start(); err == nil && p.Stats().Batches < 5; pass(time.Second) {
					err = in.Push(l.Context(), dstream.KV("a", 1))
				}
				return p
			}
			run().crash()
			var calls atomic.Int64
			p := run(dstream.WithStorage(memstore.Link{Store: &l.store, Around: func(_ context.Context, _ memstore.Call, do func() error) error {
				if calls.Add(1) > spared {
					panic("a bad store")
				}
				return do()
			}}))
			require.ErrorContains(l, p.waitFor(promptly), "a bad store")
		})
	}
}

// fussy is a record that refuses to be encoded if it is negative.
type fussy struct{ N int8 }

var errNegative = errors.New("a negative number")

func (f fussy) MarshalBinary() ([]byte, error) {
	if f.N < 0 {
		return nil, errNegative
	}
	return []byte{byte(f.N)}, nil
}

func (f *fussy) UnmarshalBinary(data []byte) error {
	f.N = int8(data[0])
	return nil
}

func TestARecordThatCannotBeEncodedFailsOnlyItsPush(t *testing.T) {
	inLab(t, func(l *lab) {
		p, out := l.deploy(time.Second), &table{}
		records, in := dstream.NewPush[fussy](p.Context)
		dstream.Map(records, func(f fussy) count { return dstream.KV("n", int(f.N)) }).WriteTo(out)
		p.start()
		ctx := l.within(promptly)
		require.NoError(l, in.Push(ctx, fussy{1}))
		require.ErrorContains(l, in.Push(ctx, fussy{2}, fussy{-1}), errNegative.Error())
		require.NoError(l, in.Push(ctx, fussy{3}))
		p.Stop()
		require.NoError(l, p.waitFor(promptly))
		require.Equal(l, []string{"n=1", "n=3"}, out.rows())
	})
}
