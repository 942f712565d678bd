package crashtest

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/journal/vfs"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const checkpointDir = "checkpoint"

var ctx = context.Background()

// tester is a *testing.T, a *rapid.T or a *verdict.
type tester interface {
	require.TestingT
	Cleanup(func())
}

// machine is a disk and a clock, which outlive the processes that run on them one at a time.
// The embedded pipeline is the latest process.
type machine struct {
	*streamtest.Pipeline
	t    tester
	disk *vfstest.Mem
	fs   vfs.FS               // the disk as the job sees it
	base *streamtest.Pipeline // never started: it hands on the clock
}

func newMachine(t tester) *machine {
	m := &machine{t: t, disk: vfstest.NewMem(), base: streamtest.New(time.Second)}
	m.Pipeline, m.fs = m.base, m.disk
	t.Cleanup(m.kill)
	return m
}

// deploy returns the job of a new process, to build on.
func (m *machine) deploy(options ...dstream.Option) *dstream.Context {
	m.Pipeline = m.base.Redeploy(slices.Concat([]dstream.Option{dstream.WithStorage(storage.Dir(m.fs, checkpointDir))}, options)...)
	return m.Context()
}

// kill ends the process, whatever it has met, and leaves the disk as it is.
func (m *machine) kill() { _ = m.Crash() }

// cutPower ends the process and loses all that it has not synced.
func (m *machine) cutPower() {
	m.disk.Halt()
	m.kill()
	m.disk.Crash()
}

func (m *machine) start()        { require.NoError(m.t, m.Start()) }
func (m *machine) advance(n int) { require.NoError(m.t, m.Advance(n)) }

// batch pushes records and runs the batch that takes them.
func batch[T any](m *machine, in *dstream.Pusher[T], records ...T) {
	m.start()
	require.NoError(m.t, in.Push(ctx, records...))
	m.advance(1)
}

// files returns the checkpoint's files by name.
func (m *machine) files() map[string]string {
	names, err := storage.Dir(m.disk, checkpointDir).List(ctx, "")
	require.NoError(m.t, err)
	files := map[string]string{}
	for _, name := range names {
		data, err := m.disk.Read(filepath.Join(checkpointDir, name), 0, -1)
		if errors.Is(err, fs.ErrNotExist) {
			continue // a running job has just collected it
		}
		require.NoError(m.t, err)
		files[name] = string(data)
	}
	return files
}

// newest returns the name and content of the checkpoint's last file that starts with prefix.
func (m *machine) newest(prefix string) (name string, data []byte) {
	for other, content := range m.files() {
		if strings.HasPrefix(other, prefix) && other > name {
			name, data = other, []byte(content)
		}
	}
	require.NotEmpty(m.t, name, "no file starts with %q", prefix)
	return name, data
}

func (m *machine) overwrite(name string, data []byte) {
	require.NoError(m.t, storage.Dir(m.disk, checkpointDir).Put(ctx, name, data))
}

type count = dstream.Pair[string, int]

func add(a, b int) int { return a + b }

func ones(words *dstream.DStream[string]) *dstream.DStream[count] {
	return dstream.Map(words, func(word string) count { return dstream.KV(word, 1) })
}

// totals puts out each word with its running total, and with -1 when that times out.
func totals(words *dstream.DStream[string], options ...dstream.StateOption) *dstream.DStream[count] {
	out, _ := dstream.MapWithState(ones(words), func(word string, n int, s *dstream.State[int]) (count, bool) {
		if s.TimingOut() {
			return dstream.KV(word, -1), true
		}
		total, _ := s.Get()
		s.Update(total + n)
		return dstream.KV(word, total+n), true
	}, options...)
	return out
}

// counter deploys a job that writes the running totals of pushed words to out.
func (m *machine) counter(out *table, options ...dstream.Option) *dstream.Pusher[string] {
	words, in := dstream.NewPush[string](m.deploy(options...))
	text(totals(words)).WriteTo(out)
	return in
}

// addBallast rewrites so much state in each batch that every third checkpoint is a full one.
func addBallast[T any](s *dstream.DStream[T]) {
	weight := strings.Repeat("x", 600<<10)
	ticks := dstream.Map(s.Count(), func(int) count { return count{} })
	out, _ := dstream.MapWithState(ticks, func(_ string, _ int, s *dstream.State[string]) (int, bool) {
		s.Update(weight)
		return 0, false
	})
	streamtest.Record(out.Named("ballast"))
}

// restore replaces the checkpoint by the given files.
func (m *machine) restore(files map[string]string) {
	for name := range m.files() {
		require.NoError(m.t, m.disk.Remove(filepath.Join(checkpointDir, name)))
	}
	for name, content := range files {
		m.overwrite(name, []byte(content))
	}
}

// count returns the number of the checkpoint's files that start with prefix.
func (m *machine) count(prefix string) int {
	names, err := storage.Dir(m.disk, checkpointDir).List(ctx, prefix)
	require.NoError(m.t, err)
	return len(names)
}

// awaitCount returns once the running job has deleted all but n of the files that start with prefix.
func (m *machine) awaitCount(prefix string, n int) {
	require.Eventually(m.t, func() bool { return m.count(prefix) == n }, time.Minute, time.Millisecond)
}
