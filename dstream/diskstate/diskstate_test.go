package diskstate

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// keys is how many the tests have. Their states take twice the least limit.
const keys = 1000

type tally struct {
	Count   int
	Padding string
}

// counter is a job that puts out, for each batch, the sum of its keys' counts.
type counter struct {
	*streamtest.Pipeline
	t     testing.TB
	in    *dstream.Pusher[dstream.Pair[int, int]]
	sums  *streamtest.Recording[int]
	state *dstream.KeyedState[int, tally]
	log   bytes.Buffer
}

func newCounter(t testing.TB, padding int, options ...dstream.Option) *counter {
	c := &counter{t: t}
	c.Pipeline = streamtest.New(time.Second, append([]dstream.Option{
		dstream.WithStorage(&memstore.Store{}), dstream.WithWorkers(2), dstream.WithLogger(slog.New(slog.NewTextHandler(&c.log, nil))),
	}, options...)...)
	t.Cleanup(func() { _ = c.Crash() })
	pairs, in := dstream.NewPush[dstream.Pair[int, int]](c.Context())
	pad := strings.Repeat("x", padding)
	counts, state := dstream.MapWithState(pairs, func(_, n int, state *dstream.State[tally]) (int, bool) {
		old, _ := state.Get()
		state.Update(tally{old.Count + n, pad})
		return old.Count + n, true
	})
	c.in, c.state, c.sums = in, state, streamtest.Record(counts.Named("counts").Reduce(func(a, b int) int { return a + b }))
	return c
}

// count runs a batch with every so manyth key from one up to another.
func (c *counter) count(from, to, step int) error {
	var pairs []dstream.Pair[int, int]
	for key := from; key < to; key += step {
		pairs = append(pairs, dstream.KV(key, 1))
	}
	require.NoError(c.t, c.Start())
	require.NoError(c.t, c.in.Push(context.Background(), pairs...))
	return c.Advance(1)
}

func (c *counter) countAll() error { return c.count(0, keys, 1) }

// requireExact counts all keys once more, and checks that every one of so many batches has counted.
func (c *counter) requireExact(batches int) {
	require.NoError(c.t, c.countAll())
	var want []int
	for n := range batches {
		want = append(want, (n+1)*keys)
	}
	require.Equal(c.t, want, c.sums.Records())
}

// resumed reports whether the last start, of a job that has ended, went on from the directory.
func (c *counter) resumed() bool {
	log := c.log.String()
	return strings.HasPrefix(log[strings.LastIndex(log, "from_state_directory="):], "from_state_directory=true")
}

func glob(t *testing.T, dir, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	return paths
}

func TestARestartUsesTheDirectoryAndCanDoWithoutIt(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o666))
	c := newCounter(t, 2000, With(dir, minMemory))
	view := c.state.View()
	require.NoError(t, c.countAll())
	require.NoError(t, c.countAll())
	require.NoError(t, c.Crash())
	c.requireExact(3)
	require.NoError(t, c.Crash())
	assert.True(t, c.resumed())
	assert.Len(t, glob(t, dir, copyPrefix+"*"), 1)
	assert.Len(t, glob(t, dir, scratchPrefix+"*"), 1)
	assert.FileExists(t, filepath.Join(dir, "notes.txt"))
	for _, key := range []int{0, keys - 1, keys} {
		state, _ := view.Get(key)
		assert.Equal(t, 3*min(keys-key, 1), state.Count, "a view outlasts its job")
	}

	require.NoError(t, os.RemoveAll(dir))
	c.requireExact(4)
	require.NoError(t, c.Crash())
	assert.False(t, c.resumed())
}

func TestTheDirectoryOfAnotherJobIsNotTakenForItsOwn(t *testing.T) {
	dir := t.TempDir()
	first, second := newCounter(t, 2000, With(dir, minMemory)), newCounter(t, 2000, With(dir, minMemory))
	require.NoError(t, first.countAll())
	require.ErrorContains(t, second.Start(), "give each job and each node a directory of its own")
	require.NoError(t, first.Crash())
	second.requireExact(1)
	require.NoError(t, second.Crash())
	first.requireExact(2)
}

func TestDamageIsNamedAndLosesNothing(t *testing.T) {
	for pattern, fails := range map[string]bool{"*.sst": true, "MANIFEST-*": false, notesFile: false} {
		dir := t.TempDir()
		c := newCounter(t, 2000, With(dir, minMemory))
		require.NoError(t, c.countAll())
		require.NoError(t, c.Crash())
		paths := glob(t, dir, filepath.Join(copyPrefix+"*", pattern))
		require.NotEmpty(t, paths)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			data[len(data)/2] ^= 1
			require.NoError(t, os.WriteFile(path, data, 0o666))
		}
		err := c.countAll()
		if fails {
			require.ErrorContains(t, err, "the state directory "+dir+" is damaged")
			require.NotContains(t, err.Error(), "panic")
		} else {
			require.NoError(t, err, pattern)
		}
		c.requireExact(3)
		require.NoError(t, c.Crash())
		assert.False(t, c.resumed(), pattern)
	}
}

func TestAFullDiskEndsTheJobAndLosesNothing(t *testing.T) {
	for _, file := range []string{"incoming", "MANIFEST", notesFile} { // Pebble takes a failure of its manifest to be fatal
		var full atomic.Bool
		fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if full.Load() && op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, file) {
				return syscall.ENOSPC
			}
			return nil
		}))
		c := newCounter(t, 2000, with(fs, "state", minMemory))
		require.NoError(t, c.countAll())
		full.Store(true)
		err := c.countAll()
		require.ErrorContains(t, err, "the disk of the state directory state is full", file)
		require.ErrorIs(t, err, syscall.ENOSPC)
		full.Store(false)
		c.requireExact(3)
		require.NoError(t, c.Crash())
		assert.True(t, c.resumed(), file)
	}
}

func TestBadSettingsAndTypesAreRefusedAtTheStart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o666))
	assert.ErrorContains(t, newCounter(t, 0, With("", minMemory)).Start(), "give a directory")
	assert.ErrorContains(t, newCounter(t, 0, With(t.TempDir(), 64)).Start(), "at least 1048576 bytes")
	assert.ErrorContains(t, newCounter(t, 0, With(file, minMemory)).Start(), "making the directory for state")

	p := streamtest.New(time.Second, With(t.TempDir(), minMemory))
	out, _ := dstream.MapWithState(streamtest.Batches[dstream.Pair[int, int]](p), func(_, n int, _ *dstream.State[chan int]) (int, bool) { return n, true })
	streamtest.Record(out.Named("channels"))
	assert.ErrorContains(t, p.Start(), "cannot store")
}
