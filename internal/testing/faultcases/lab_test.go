package faultcases

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/testing/memnet"
	"github.com/millrace/millrace/internal/testing/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	errCrashed = errors.New("the process has crashed")
	errDown    = errors.New("the sink is down")
)

// count is the record of most tests.
type count = dstream.Pair[string, int]

// lab is a checkpoint, a network and the processes that have used them, in a bubble.
type lab struct {
	*testing.T
	store     memstore.Store
	net       memnet.Net
	processes []*process
	over      chan struct{} // closed at the test's end, for code that ignores its context
}

func inLab(t *testing.T, test func(l *lab)) {
	synctest.Test(t, func(t *testing.T) {
		l := &lab{T: t, over: make(chan struct{})}
		defer func() {
			close(l.over)
			for _, p := range l.processes {
				p.kill()
			}
			time.Sleep(2 * time.Minute) // a bubble must not end before its goroutines
		}()
		test(l)
	})
}

type process struct {
	*dstream.Context
	lab  *lab
	node *memnet.Node
	dead atomic.Bool
}

// deploy returns a job on the lab's checkpoint, to build on.
func (l *lab) deploy(interval time.Duration, options ...dstream.Option) *process {
	p := &process{lab: l}
	link := memstore.Link{Store: &l.store, Around: func(_ context.Context, _ memstore.Call, do func() error) error {
		if p.dead.Load() {
			return errCrashed
		}
		return do()
	}}
	p.Context = dstream.NewContext(interval, append([]dstream.Option{dstream.WithStorage(link), quiet}, options...)...)
	l.processes = append(l.processes, p)
	return p
}

var quiet = dstream.WithLogger(slog.New(slog.DiscardHandler))

// deployNode is deploy for a node of the lab's cluster.
func (l *lab) deployNode(interval time.Duration, options ...dstream.Option) *process {
	node := l.net.Node()
	p := l.deploy(interval, append(options, dstream.WithCluster(node))...)
	p.node = node
	return p
}

func (p *process) start() { require.NoError(p.lab, p.Start()) }

func (p *process) kill() {
	p.dead.Store(true)
	if p.node != nil {
		p.node.Kill(true)
	}
	memnet.Abort(p.Context, errCrashed)
}

func (p *process) crash() {
	p.kill()
	require.ErrorIs(p.lab, p.waitFor(time.Minute), errCrashed)
}

// waitFor returns the job's error, and fails the test if it has not ended within d.
func (p *process) waitFor(d time.Duration) error {
	ctx := p.lab.within(d)
	err := p.Wait(ctx)
	require.NoError(p.lab, ctx.Err(), "the job has not ended within %v", d)
	return err
}

func (l *lab) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	l.Cleanup(cancel)
	return ctx
}

func (l *lab) push(in *dstream.Pusher[count], records ...count) {
	l.Helper()
	require.NoError(l, in.Push(l.within(5*time.Second), records...), "the job takes no input")
}

// pass lets d go by, and the jobs come to rest.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// table is a sink that keeps its rows as text.
type table struct {
	down atomic.Bool

	mu      sync.Mutex
	written []string
	commits map[string]dstream.Commit
}

func (s *table) Recover(_ context.Context, c dstream.Commit) (dstream.Commit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.commits[c.Output], nil
}

func (s *table) Write(_ context.Context, c dstream.Commit, rows []count) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down.Load() {
		return errDown
	}
	if last := s.commits[c.Output].Time; !last.Equal(c.Previous) {
		return fmt.Errorf("the last commit is of %v, and not of %v", last, c.Previous)
	}
	if s.commits == nil {
		s.commits = map[string]dstream.Commit{}
	}
	s.commits[c.Output] = c
	for _, row := range rows {
		s.written = append(s.written, fmt.Sprint(row.Key, "=", row.Value))
	}
	return nil
}

func (s *table) rows() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.written)
}

// totals puts out each key with its running total, and with -1 when that times out.
func totals(s *dstream.DStream[count], options ...dstream.StateOption) *dstream.DStream[count] {
	out, _ := dstream.MapWithState(s, func(key string, n int, state *dstream.State[int]) (count, bool) {
		if state.TimingOut() {
			return dstream.KV(key, -1), true
		}
		total, _ := state.Get()
		state.Update(total + n)
		return dstream.KV(key, total+n), true
	}, options...)
	return out
}

func key(c count) string { return c.Key }
func add(a, b int) int   { return a + b }

// second takes a record's value for its event time, in seconds from the start of a bubble.
func second(c count) time.Time { return time.Date(2000, 1, 1, 0, 0, c.Value, 0, time.UTC) }

// topic is a replayable source that is polled ten times in each period.
type topic struct {
	period  time.Duration
	connect time.Duration // how long a Read takes to learn its lags

	mu         sync.Mutex
	partitions map[string][]count
}

func (s *topic) append(partition string, records ...count) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.partitions == nil {
		s.partitions = map[string][]count{}
	}
	s.partitions[partition] = append(s.partitions[partition], records...)
}

func (s *topic) lags(at map[string]int) map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	lags := map[string]int64{}
	for partition, records := range s.partitions {
		lags[partition] = int64(len(records) - at[partition])
	}
	return lags
}

// Read emits one record of each partition at each poll.
func (s *topic) Read(ctx context.Context, feed *dstream.Feed[count, int]) error {
	for wait := s.connect; ; wait = s.period / 10 {
		if err := memstore.Sleep(ctx, wait); err != nil {
			return err
		}
		at := feed.Positions()
		lags := s.lags(at)
		feed.SetLags(lags)
		for partition, lag := range lags {
			if lag == 0 {
				continue
			}
			span := dstream.Span[int]{Partition: partition, From: at[partition], To: at[partition] + 1}
			records, _ := s.Reread(ctx, span)
			if err := feed.Emit(ctx, span, records, lag-1); err != nil {
				return err
			}
		}
	}
}

func (s *topic) Reread(_ context.Context, span dstream.Span[int]) ([]count, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.partitions[span.Partition][span.From:span.To]), nil
}
