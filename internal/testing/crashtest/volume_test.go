package crashtest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/journal/storage"
)

func TestBytesWrittenFollowTheChanges(t *testing.T) {
	const keys, batches = 1_000_000 / thinning, 20
	m := newMachine(t)
	in, out := manyKeys(m.deploy())
	batch(m, in, every(1, 0, keys)...)
	m.awaitCount("blocks-", 0)
	whole, before := m.disk.BytesHeld(), m.disk.BytesWritten()
	for i := range batches {
		batch(m, in, every(100, i, keys)...)
	}
	share := float64(m.disk.BytesWritten()-before) / batches / float64(whole)
	t.Logf("the state takes %d bytes, and a batch writes %.2f%% of that, its input included", whole, 100*share)
	require.InDelta(t, 0.0125, share, 0.0025)

	before = m.disk.BytesWritten()
	m.advance(1)
	require.Less(t, m.disk.BytesWritten()-before, int64(4<<10), "a batch that changes nothing writes no state")

	m.cutPower()
	batch(m, in, every(1, 0, keys)...)
	require.Equal(t, 2*keys+batches*keys/100, out.Batches()[batches+2][0])
}

func TestDiskUseLevelsOff(t *testing.T) {
	const batches = 10_000 / thinning
	m, out := newMachine(t), newTable()
	words, in := dstream.NewPush[string](m.deploy())
	// Keys come and go, and are long so that even the thinned test sees several rewrites.
	text(totals(words, dstream.WithStateTimeout(20*time.Second)).Count()).WriteTo(out).Named("totals")
	text(dstream.Window(words, 10*time.Second, time.Second).Count()).WriteTo(newTable()).Named("window")
	var bytes, files [2]int64 // the most in each half
	for i := range batches {
		batch(m, in, fmt.Sprint(i, strings.Repeat("x", 2000)))
		if i%500 == 250 {
			m.cutPower()
			m.start()
		}
		m.awaitCount("blocks-", 0)
		names, err := m.disk.ReadDir(checkpointDir)
		require.NoError(t, err)
		half := 2 * i / batches
		bytes[half], files[half] = max(bytes[half], m.disk.BytesHeld()), max(files[half], int64(len(names)))
	}
	t.Logf("at most %v bytes in %v files, of %d bytes written", bytes, files, m.disk.BytesWritten())
	require.Len(t, out.rows, batches)
	require.InEpsilon(t, bytes[0], bytes[1], 0.15)
	require.Less(t, bytes[1], int64(3<<19))
	require.Less(t, files[1], int64(80))
}

// stalled is a storage on which the first write of a file with the prefix waits until it is released.
type stalled struct {
	dstream.Storage
	prefix           string
	reached, release chan struct{}
	once             sync.Once
}

func (m *machine) stalling(prefix string) *stalled {
	return &stalled{Storage: storage.Dir(m.disk, checkpointDir), prefix: prefix, reached: make(chan struct{}), release: make(chan struct{})}
}

func (s *stalled) Put(ctx context.Context, name string, data ...[]byte) error {
	if strings.HasPrefix(name, s.prefix) {
		s.once.Do(func() {
			close(s.reached)
			<-s.release
		})
	}
	return s.Storage.Put(ctx, name, data...)
}

func TestBatchesGoOnDuringACheckpointAndNothingIsDeletedBeforeItEnds(t *testing.T) {
	m, out, clock := newMachine(t), newTable(), actortest.NewClock(time.Unix(0, 0))
	slow, written := m.stalling("state-"), make(chan struct{})
	out.after = func() error {
		written <- struct{}{}
		return nil
	}
	job := dstream.NewContext(time.Second, dstream.WithClock(clock), dstream.WithStorage(slow))
	words, in := dstream.NewPush[string](job)
	text(totals(words)).WriteTo(out)
	require.NoError(t, job.Start())
	for range 5 {
		require.NoError(t, in.Push(ctx, "mill"))
		clock.Advance(time.Second)
		<-written
	}
	<-slow.reached
	killed := m.files()
	require.Equal(t, 5, m.count("blocks-"))
	close(slow.release)
	job.Stop()
	require.NoError(t, job.Wait(ctx))
	require.Zero(t, m.count("blocks-"))

	// A kill at that moment would have left five committed batches to replay.
	m.restore(killed)
	out.after = nil
	require.NoError(t, m.Jump(5*time.Second))
	batch(m, m.counter(out), "mill")
	require.Equal(t, []string{"(mill,1)", "(mill,2)", "(mill,3)", "(mill,4)", "(mill,5)", "(mill,6)"}, out.rows.all())
}

func TestBlocksThatArriveDuringAWriteShareTheNext(t *testing.T) {
	const senders = 50
	m, out := newMachine(t), newTable()
	slow := m.stalling("blocks-")
	words, in := dstream.NewPush[string](m.deploy(dstream.WithStorage(slow)))
	words.WriteTo(out)
	m.start()
	var pushes sync.WaitGroup
	push := func() { assert.NoError(t, in.Push(ctx, "mill")) }
	pushes.Go(push)
	<-slow.reached
	one := m.Context().Stats().Buffered
	for range senders {
		pushes.Go(push)
	}
	require.Eventually(t, func() bool { return m.Context().Stats().Buffered == one*(senders+1) }, time.Minute, time.Millisecond)
	close(slow.release)
	pushes.Wait()
	require.Less(t, m.count("blocks-"), senders/2)
	m.cutPower()
	m.advance(1)
	require.Equal(t, slices.Repeat([]string{"mill"}, senders+1), out.rows.all())
}
