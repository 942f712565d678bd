package dstream_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/testing/memstore"
)

// keptRows is a sink in memory.
type keptRows[T any] struct {
	last map[string]dstream.Commit
	rows []T
}

func (s *keptRows[T]) Recover(_ context.Context, c dstream.Commit) (dstream.Commit, error) {
	return s.last[c.Output], nil
}

func (s *keptRows[T]) Write(_ context.Context, c dstream.Commit, rows []T) error {
	if !s.last[c.Output].Time.Equal(c.Previous) {
		return errors.New("overtaken")
	}
	if s.last == nil {
		s.last = map[string]dstream.Commit{}
	}
	s.last[c.Output], s.rows = c, append(s.rows, rows...)
	return nil
}

// runningSum writes, to each sink, the sum of 1 to n in batch n.
func runningSum(store dstream.Storage, sinks ...*keptRows[int]) *streamtest.Pipeline {
	p := streamtest.New(time.Second, dstream.WithStorage(store))
	numbers := streamtest.Batches(p, []int{1}, []int{2}, []int{3}, []int{4}, []int{5}, []int{6})
	sums, _ := dstream.MapWithState(dstream.Map(numbers, func(n int) dstream.Pair[int, int] { return dstream.KV(0, n) }),
		func(_, n int, sum *dstream.State[int]) (int, bool) {
			old, _ := sum.Get()
			sum.Update(old + n)
			return old + n, true
		})
	for i, sink := range sinks {
		sums.WriteTo(sink).Named(fmt.Sprint("sink ", i))
	}
	return p
}

func saveOf(t *testing.T, p *streamtest.Pipeline) dstream.Storage {
	saved := &memstore.Store{}
	_, err := p.Context().Savepoint(t.Context(), saved)
	require.NoError(t, err)
	return saved
}

func restoreOf(t *testing.T, saved dstream.Storage, options ...dstream.RestoreOption) dstream.Storage {
	restored := &memstore.Store{}
	require.NoError(t, dstream.Restore(t.Context(), saved, restored, options...))
	return restored
}

func TestSinksAfterARestore(t *testing.T) {
	// The savepoint has the state after batch 2, and batch 3 in its log. The sink has that batch.
	begin := func(t *testing.T) (*streamtest.Pipeline, *keptRows[int], dstream.Storage) {
		sink := &keptRows[int]{}
		p := runningSum(&memstore.Store{}, sink)
		require.NoError(t, p.Advance(2))
		require.NoError(t, p.CrashInBatch())
		return p, sink, saveOf(t, p)
	}
	t.Run("one that stands at the savepoint goes on", func(t *testing.T) {
		_, sink, saved := begin(t)
		p := runningSum(restoreOf(t, saved), sink)
		require.NoError(t, p.Run(1))
		require.NoError(t, p.Run(1))
		assert.Equal(t, []int{1, 3, 6, 10, 15}, sink.rows)
	})
	t.Run("an empty one begins at the savepoint, and may not be emptied later", func(t *testing.T) {
		_, _, saved := begin(t)
		sink := &keptRows[int]{}
		p := runningSum(restoreOf(t, saved), sink)
		require.NoError(t, p.Run(1))
		assert.Equal(t, []int{6, 10}, sink.rows)
		clear(sink.last)
		assert.ErrorIs(t, p.Run(1), dstream.ErrSinkMismatch)
	})
	t.Run("one that has gone further is refused before any other is written", func(t *testing.T) {
		p, sink, saved := begin(t)
		require.NoError(t, p.Run(2))
		sink.last["sink 1"] = sink.last["sink 0"]
		empty := &keptRows[int]{}
		err := runningSum(restoreOf(t, saved), empty, sink).Run(1)
		require.ErrorIs(t, err, dstream.ErrSinkMismatch)
		assert.ErrorContains(t, err, "after 1970-01-01T00:00:02.000Z, up to 1970-01-01T00:00:05.000Z, would come again")
		assert.Empty(t, empty.rows)
	})
	t.Run("with permission it is rewound, and the old job is shut out", func(t *testing.T) {
		old, sink, saved := begin(t)
		require.NoError(t, old.Run(2))
		p := runningSum(restoreOf(t, saved, dstream.RewindSinks()), sink)
		require.NoError(t, p.CrashInBatch())
		require.NoError(t, p.Run(1))
		assert.Equal(t, []int{1, 3, 6, 10, 15, 6, 10, 15}, sink.rows)
		assert.ErrorIs(t, old.Run(1), dstream.ErrSinkMismatch)

		assert.ErrorContains(t, runningSum(restoreOf(t, saved), sink).Run(1), "would come again", "the batches of a sibling count too")
		require.NoError(t, runningSum(restoreOf(t, saved, dstream.RewindSinks()), sink).Run(0))
		assert.ErrorIs(t, p.Run(1), dstream.ErrSinkMismatch, "the permission is used up")
	})
	t.Run("the permission does not cover another job's sink", func(t *testing.T) {
		_, _, saved := begin(t)
		_, foreign, _ := begin(t)
		assert.ErrorContains(t, runningSum(restoreOf(t, saved, dstream.RewindSinks()), foreign).Run(1), "was last written by job")
	})
	t.Run("a restored job is saved and restored before it has run", func(t *testing.T) {
		_, sink, saved := begin(t)
		again := saveOf(t, runningSum(restoreOf(t, saved), sink))
		require.NoError(t, runningSum(restoreOf(t, again), sink).Run(1))
		assert.Equal(t, []int{1, 3, 6, 10}, sink.rows)
	})
	t.Run("no job runs in the savepoint itself", func(t *testing.T) {
		_, sink, saved := begin(t)
		assert.ErrorContains(t, runningSum(saved, sink).Run(1), "is a savepoint")
	})
}

// The numbers come in order, so their count says what the state must be.
func TestHundredSavepointsUnderLoadRestoreToExactState(t *testing.T) {
	const keys = 16
	type tally struct {
		Count, Sum int
		Padding    string // so that full checkpoints come often, and replace every file
	}
	padding := strings.Repeat("x", 8<<10)
	quiet := slog.New(slog.DiscardHandler)
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return quiet }))
	defer system.Shutdown()
	build := func(store dstream.Storage, options ...dstream.Option) (*dstream.Context, *dstream.Pusher[int], *dstream.StateView[int, tally]) {
		c := dstream.NewContext(2*time.Millisecond, append(options, dstream.WithStorage(store), dstream.WithLogger(quiet), dstream.WithActorSystem(system))...)
		numbers, push := dstream.NewPush[int](c)
		_, state := dstream.MapWithState(dstream.Map(numbers, func(n int) dstream.Pair[int, int] { return dstream.KV(n%keys, n) }),
			func(_, n int, s *dstream.State[tally]) (int, bool) {
				old, _ := s.Get()
				s.Update(tally{old.Count + 1, old.Sum + n, padding})
				return 0, false
			})
		return c, push, state.View()
	}
	job, push, _ := build(dstream.Dir(t.TempDir()))
	require.NoError(t, job.Start())
	var sent, acknowledged atomic.Int64
	pushed := make(chan struct{}, 1)
	var load sync.WaitGroup
	load.Go(func() {
		defer close(pushed)
		for n := 0; ; n += 7 {
			sent.Store(int64(n + 7))
			if push.Push(t.Context(), n, n+1, n+2, n+3, n+4, n+5, n+6) != nil {
				return
			}
			acknowledged.Store(int64(n + 7))
			select {
			case pushed <- struct{}{}:
			default:
			}
		}
	})
	defer load.Wait()
	defer func() {
		job.Stop()
		assert.NoError(t, job.Wait(t.Context()))
	}()

	for range 100 {
		<-pushed
		atLeast := acknowledged.Load()
		saved := &memstore.Store{}
		described, err := job.Savepoint(t.Context(), saved)
		require.NoError(t, err)
		atMost := sent.Load()
		require.NoError(t, journal.Verify(t.Context(), saved, nil))

		restored, _, view := build(restoreOf(t, saved), dstream.WithClock(actortest.NewClock(described.Taken)))
		require.NoError(t, restored.Start())
		restored.Stop()
		require.NoError(t, restored.Wait(t.Context()))
		var got, want [keys]tally
		seen := 0
		for key := range got {
			got[key], _ = view.Get(key)
			got[key].Padding = ""
			seen += got[key].Count
		}
		for n := range seen {
			want[n%keys].Count++
			want[n%keys].Sum += n
		}
		require.Equal(t, want, got)
		require.True(t, atLeast <= int64(seen) && int64(seen) <= atMost, "%d numbers, of %d to %d", seen, atLeast, atMost)
	}
}

func TestScheduleKeepsTheLastSavepointsThroughRestartsAndFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, parent := &memstore.Store{}, t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(parent, "19990101T000000.000Z"), 0o700))
		var down atomic.Bool
		run := func(d time.Duration) dstream.Status {
			c := dstream.NewContext(time.Minute, dstream.WithStorage(store), dstream.WithLogger(slog.New(slog.DiscardHandler)),
				dstream.WithSavepoints(10*time.Minute, 2, func(name string) dstream.Storage {
					if down.Load() && name != "" {
						return dstream.Dir(filepath.Join(os.DevNull, name))
					}
					return dstream.Dir(filepath.Join(parent, name))
				}))
			numbers, _ := dstream.NewPush[int](c)
			numbers.WriteTo(&keptRows[int]{})
			listener := c.Listen(nil)
			require.NoError(t, c.Start())
			time.Sleep(d)
			synctest.Wait()
			c.Stop()
			require.NoError(t, c.Wait(t.Context()))
			return listener.Status()
		}
		folders := func() (names []string) {
			entries, err := os.ReadDir(parent)
			require.NoError(t, err)
			for _, entry := range entries {
				if entry.IsDir() {
					names = append(names, entry.Name())
				}
			}
			return names
		}
		for range 5 {
			run(7 * time.Minute)
		}
		assert.Equal(t, []string{"19990101T000000.000Z", "20000101T002000.000Z", "20000101T003000.000Z"}, folders())
		status := run(2 * time.Minute)
		assert.Equal(t, filepath.Join(parent, "20000101T003000.000Z"), status.Savepoint.Place, "an earlier run has taken it")
		assert.NoError(t, status.SavepointErr)

		down.Store(true)
		assert.Error(t, run(5*time.Minute).SavepointErr)
		down.Store(false)
		run(time.Minute)
		assert.Equal(t, []string{"19990101T000000.000Z", "20000101T003000.000Z", "20000101T004200.000Z"}, folders())
		time.Sleep(time.Minute) // for the timers of Proto.Actor's dead letters
	})
}

// runScheduled runs a job that keeps two savepoints in a folder, one for each ten minutes.
func runScheduled(t *testing.T, parent string, d time.Duration) {
	c := dstream.NewContext(time.Minute, dstream.WithStorage(&memstore.Store{}), dstream.WithLogger(slog.New(slog.DiscardHandler)),
		dstream.WithSavepoints(10*time.Minute, 2, func(name string) dstream.Storage { return dstream.Dir(filepath.Join(parent, name)) }))
	numbers, _ := dstream.NewPush[int](c)
	numbers.WriteTo(&keptRows[int]{}).Named("numbers")
	require.NoError(t, c.Start())
	time.Sleep(d)
	synctest.Wait()
	c.Stop()
	require.NoError(t, c.Wait(t.Context()))
	time.Sleep(time.Minute) // for the timers of Proto.Actor's dead letters
}

// The fixture is what runScheduled has left after 25 minutes.
func TestAScheduleOfVersion1IsKeptTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent := t.TempDir()
		require.NoError(t, os.CopyFS(parent, os.DirFS("testdata/schedule/v1")))
		require.NoError(t, dstream.Restore(t.Context(), dstream.Dir(filepath.Join(parent, "20000101T002000.000Z")), &memstore.Store{}))
		time.Sleep(26 * time.Minute)
		runScheduled(t, parent, 5*time.Minute)

		entries, err := filepath.Glob(filepath.Join(parent, "*.scheduled"))
		require.NoError(t, err)
		require.Equal(t, []string{filepath.Join(parent, "20000101T002000.000Z.scheduled"), filepath.Join(parent, "20000101T003000.000Z.scheduled")}, entries)
		assert.NoDirExists(t, filepath.Join(parent, "20000101T001000.000Z"))
		frozen, err := os.ReadFile(entries[0])
		require.NoError(t, err)
		written, err := os.ReadFile(entries[1])
		require.NoError(t, err)
		assert.Equal(t, string(frozen), string(written))
	})
}

func TestSavepointsNeedACheckpointAndASchedule(t *testing.T) {
	c := dstream.NewContext(time.Second, dstream.WithSavepoints(0, 0, nil))
	_, err := c.Savepoint(t.Context(), &memstore.Store{})
	assert.ErrorContains(t, err, "the job has none")
	err = c.Start()
	for _, want := range []string{"the job has none", "keep at least one", "the function is nil"} {
		assert.ErrorContains(t, err, want)
	}
}
