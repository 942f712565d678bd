package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/messages"
)

const latency = 20 * time.Millisecond

// remote is a storage whose every call takes the latency, on the clock of testing/synctest.
type remote struct {
	beforeDelete func(ctx context.Context, name string) error // may be nil

	mu            sync.Mutex
	held          objects
	running, most int // calls
}

func (r *remote) call(f func()) {
	r.mu.Lock()
	r.running++
	r.most = max(r.most, r.running)
	r.mu.Unlock()
	time.Sleep(latency)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running--
	f()
}

func (r *remote) Get(ctx context.Context, name string, offset, length int64) (data []byte, err error) {
	r.call(func() { data, err = r.held.Get(ctx, name, offset, length) })
	return data, err
}

func (r *remote) Put(ctx context.Context, name string, data ...[]byte) (err error) {
	r.call(func() { err = r.held.Put(ctx, name, data...) })
	return err
}

func (r *remote) Create(ctx context.Context, name string, data ...[]byte) (err error) {
	r.call(func() { err = r.held.Create(ctx, name, data...) })
	return err
}

func (r *remote) List(_ context.Context, prefix string) (names []string, _ error) {
	r.call(func() { names = r.held.names(prefix) })
	return names, nil
}

func (r *remote) Delete(ctx context.Context, name string) (err error) {
	if r.beforeDelete != nil {
		if err := r.beforeDelete(ctx, name); err != nil {
			return err
		}
	}
	r.call(func() { err = r.held.Delete(ctx, name) })
	return err
}

func (r *remote) names(prefix string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.held.names(prefix)
}

// collect runs the log's collector until the test ends or stop is called, which returns what it logged.
func collect(t *testing.T, l *Log) (stop func() string) {
	var text strings.Builder
	var collector sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	collector.Go(func() { l.Collect(ctx, slog.New(slog.NewTextHandler(&text, nil))) })
	t.Cleanup(collector.Wait)
	return func() string {
		cancel()
		collector.Wait()
		return text.String()
	}
}

// logBatch logs batch at, with so many blocks, each in a file and a segment of its own.
func logBatch(t *testing.T, l *Log, at messages.Time, files int) {
	var all []messages.ReceivedBlockInfo
	for i := range files {
		blocks, err := store(l, fmt.Sprint(at, "/", i))
		require.NoError(t, err)
		require.NoError(t, l.Append(ctx, added(blocks...)))
		all = append(all, blocks...)
	}
	require.NoError(t, l.Append(ctx, allocated(at, all...)))
}

func TestCheckpointTakesOneWriteAndItsFilesGoInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &remote{held: objects{}}
		l := claim(t, s)
		logBatch(t, l, 1, 500)
		start := time.Now()
		require.NoError(t, l.Checkpoint(ctx, 1, false, nil))
		require.Equal(t, latency, time.Since(start))
		require.Len(t, s.names("blocks-"), 500)

		stop := collect(t, l)
		time.Sleep(time.Second)
		assert.Equal(t, []string{segmentName(1), segmentName(502), segmentName(503)}, s.names(""))
		assert.Empty(t, stop())
		assert.Equal(t, concurrentDeletes, s.most)
	})
}

func TestMergeReadsItsFilesSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := claim(t, &remote{held: objects{}})
		files := make([]StateFile, mergeWidth)
		for i := range files {
			var err error
			files[i], err = WriteState(ctx, l.store, l.epoch, nil)
			require.NoError(t, err)
		}
		start := time.Now()
		require.NoError(t, l.Checkpoint(ctx, first.Zero, false, files))
		assert.Equal(t, 3*latency, time.Since(start), "the reads, the merged file and the manifest")
	})
}

func TestAnEmptyBatchCostsTwoWrites(t *testing.T) {
	s := objects{}
	l := claim(t, s)
	before := newestSegment(s.names(""))
	runBatch(t, l, 1)
	require.NoError(t, l.Append(ctx, []messages.TrackerEvent{{Cleaned: new(messages.Time(1))}}))
	assert.EqualValues(t, 2, newestSegment(s.names(""))-before)
}

func TestFailedDeletesAreTriedAgainAndHoldUpNothing(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"access denied": func(context.Context) error { return errors.New("access denied") },
		"deadline exceeded": func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stuck, mended := segmentName(2), time.Now().Add(time.Hour)
				s := &remote{held: objects{}, beforeDelete: func(ctx context.Context, name string) error {
					if name == stuck && time.Now().Before(mended) {
						return fail(ctx)
					}
					return nil
				}}
				l := claim(t, s)
				stop := collect(t, l)
				for at := range messages.Time(3) {
					logBatch(t, l, at+1, 2)
					require.NoError(t, l.Checkpoint(ctx, at+1, false, nil))
					time.Sleep(deleteTimeout + retry.MaxDelay + time.Second)
					require.Empty(t, s.names("blocks-"))
					require.Contains(t, s.names("log-"), stuck)
				}
				time.Sleep(time.Until(mended) + deleteTimeout + retry.MaxDelay + time.Second)
				assert.NotContains(t, s.names("log-"), stuck)
				logged := stop()
				assert.Equal(t, 1, strings.Count(logged, "level=WARN"), logged)
				assert.Contains(t, logged, stuck)
				assert.Contains(t, logged, name)
			})
		})
	}
}

func TestDrainFinishesWhatACollectorLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &remote{held: objects{}, beforeDelete: func(ctx context.Context, _ string) error { return ctx.Err() }}
		l := claim(t, s)
		stop := collect(t, l)
		logBatch(t, l, 1, 500)
		require.NoError(t, l.Checkpoint(ctx, 1, false, nil))
		time.Sleep(3 * latency / 2)
		assert.Empty(t, stop())
		require.NotEmpty(t, s.names("blocks-"))
		require.NoError(t, l.Drain(ctx))
		assert.Len(t, s.names(""), 3)
	})
}

func TestFilesPastTheBoundAreLeftToTheNextClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &remote{held: objects{}}
		l := claim(t, s)
		l.dead.limit = 4
		logBatch(t, l, 1, 5)
		require.NoError(t, l.Checkpoint(ctx, 1, false, nil))
		stop := collect(t, l)
		time.Sleep(time.Second)
		assert.Len(t, s.names(""), 3+6)
		assert.Contains(t, stop(), "files=6")

		claim(t, s)
		assert.Len(t, s.names(""), 3+1)
	})
}
