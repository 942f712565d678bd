package filesource

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type source interface {
	Read(context.Context, Feed) error
	Reread(context.Context, Span) ([]string, error)
	Close() error
}

// tester is a *testing.T or a *rapid.T.
type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

// rig is a Feed that runs its source as a coroutine, so that a test decides what happens to the files
// between any two spans or polls. Its clock begins at the Unix epoch, before any file's time.
type rig struct {
	t           tester
	dir         string
	source      source
	room        int
	node, nodes int
	now         time.Time
	written     time.Time // the time of the file that was written last

	positions      map[string]Position
	lags           map[string]int64
	spans          []emitted
	gaps, rejected int
	log            strings.Builder

	yield  func(struct{}) bool
	resume func() (struct{}, bool)
	stop   func()
	ended  bool
	err    error // of Read, once it has ended
}

type emitted struct {
	Span
	text string
}

var errStopped = errors.New("stopped by the test")

func newRig(t tester, dir string, s source) *rig {
	r := &rig{
		t: t, dir: dir, source: s, room: 1 << 20, nodes: 1,
		now: time.Unix(0, 0), written: time.Unix(1e9, 0), positions: map[string]Position{},
	}
	r.restart()
	t.Cleanup(func() {
		r.stop()
		_ = s.Close()
	})
	return r
}

func configFor(path string) Config { return Config{Path: path, Interval: time.Second} }

// restart ends Read. The next step calls it again, with the positions that were emitted.
func (r *rig) restart() {
	if r.stop != nil {
		r.stop()
	}
	r.ended, r.lags = false, map[string]int64{}
	r.resume, r.stop = iter.Pull(func(yield func(struct{}) bool) {
		r.yield = yield
		r.err = r.source.Read(context.Background(), r)
	})
}

// step runs the source until it has emitted or slept n times.
func (r *rig) step(n int) {
	for ; n > 0 && !r.ended; n-- {
		_, running := r.resume()
		r.ended = !running
	}
}

// run lets the source go on until it has slept for d, or has ended.
func (r *rig) run(d time.Duration) {
	for until := r.now.Add(d); r.now.Before(until) && !r.ended; {
		r.step(1)
	}
}

// settle runs the source past its waits, and returns all the text so far.
func (r *rig) settle() string {
	r.t.Helper()
	r.run(3 * settleTime)
	require.False(r.t, r.ended, "the source ended: %v", r.err)
	return r.text()
}

func (r *rig) text() string {
	var all strings.Builder
	for _, s := range r.spans {
		all.WriteString(s.text)
	}
	return all.String()
}

// requireReplay reads every span again, joined as a job's blocks are, and also alone.
func (r *rig) requireReplay() {
	r.t.Helper()
	var joined emitted
	for _, s := range r.spans {
		if joined.Partition == s.Partition && joined.To == s.From {
			joined.To, joined.text = s.To, joined.text+s.text
		} else {
			joined = s
		}
		for _, want := range []emitted{s, joined} {
			if want.text != "" {
				runs, err := r.source.Reread(context.Background(), want.Span)
				require.NoError(r.t, err)
				require.Equal(r.t, want.text, strings.Join(runs, ""))
			}
		}
	}
}

func (r *rig) pause() error {
	if !r.yield(struct{}{}) {
		return errStopped
	}
	return nil
}

func (r *rig) Positions() map[string]Position    { return maps.Clone(r.positions) }
func (r *rig) Node() (index, count int)          { return r.node, r.nodes }
func (r *rig) Room(context.Context) (int, error) { return r.room, nil }
func (r *rig) CountGap()                         { r.gaps++ }
func (r *rig) CountRejected()                    { r.rejected++ }
func (r *rig) Now() time.Time                    { return r.now }
func (r *rig) Logger() *slog.Logger              { return slog.New(slog.NewTextHandler(&r.log, nil)) }

func (r *rig) Emit(_ context.Context, span Span, runs []string, lag int64) error {
	r.spans = append(r.spans, emitted{span, strings.Join(runs, "")})
	r.positions[span.Partition] = span.To
	r.SetLags(map[string]int64{span.Partition: lag})
	return r.pause()
}

// RangeRoom asks for a range every other time, so that all tests cover both ways.
func (r *rig) RangeRoom(context.Context) (int, error) { return r.room * (len(r.spans) % 2), nil }

func (r *rig) EmitRange(ctx context.Context, span Span, unread Range, lag int64) error {
	runs, err := unread.Read(ctx, nil)
	require.NoError(r.t, err)
	require.EqualValues(r.t, strings.Count(strings.Join(runs, ""), "\n"), unread.Records)
	err = r.Emit(ctx, span, runs, lag)
	if err == nil {
		unread.Release()
	}
	return err
}

func (r *rig) Forget(_ context.Context, partition string) error {
	delete(r.positions, partition)
	delete(r.lags, partition)
	return nil
}

func (r *rig) SetLags(lags map[string]int64) {
	maps.Copy(r.lags, lags)
	maps.DeleteFunc(r.lags, func(_ string, lag int64) bool { return lag == finished })
}

func (r *rig) Sleep(_ context.Context, d time.Duration) error {
	r.now = r.now.Add(d)
	return r.pause()
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// write replaces a file's text in place. Each write gets a later time than the one before.
func (r *rig) write(name, text string) { r.put(name, text, os.O_TRUNC) }

func (r *rig) append(name, text string) { r.put(name, text, os.O_APPEND) }

func (r *rig) put(name, text string, flag int) {
	file, err := os.OpenFile(r.path(name), os.O_WRONLY|os.O_CREATE|flag, 0o600)
	require.NoError(r.t, err)
	_, err = file.WriteString(text)
	require.NoError(r.t, errors.Join(err, file.Close()))
	r.written = r.written.Add(time.Second)
	r.date(name, r.written)
}

func (r *rig) date(name string, t time.Time) { require.NoError(r.t, os.Chtimes(r.path(name), t, t)) }
func (r *rig) move(from, to string)          { require.NoError(r.t, os.Rename(r.path(from), r.path(to))) }
func (r *rig) remove(name string)            { require.NoError(r.t, os.Remove(r.path(name))) }

// compress does what the gzip command does.
func (r *rig) compress(name string) {
	info, err := os.Stat(r.path(name))
	require.NoError(r.t, err)
	text, err := os.ReadFile(r.path(name))
	require.NoError(r.t, err)
	r.write(name+".gz", gzipped(string(text)))
	r.date(name+".gz", info.ModTime())
	r.remove(name)
}

var deflater = gzip.NewWriter(nil) // shared, because making one costs more than these tests do

func gzipped(text string) string {
	var out bytes.Buffer
	deflater.Reset(&out)
	_, _ = deflater.Write([]byte(text)) // a buffer does not fail
	_ = deflater.Close()
	return out.String()
}
