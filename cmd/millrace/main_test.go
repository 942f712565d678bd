package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
)

func TestMain(m *testing.M) {
	timer = func(time.Duration) <-chan time.Time { return time.After(0) }
	// The AWS SDK's client keeps its idle connections.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

// wordSource emits the lines that it is sent, and counts them as its position.
type wordSource struct {
	partition string
	lines     chan string
	emitted   chan error
}

func (s wordSource) Read(ctx context.Context, feed *dstream.Feed[string, int]) error {
	for at := 0; ; at++ {
		select {
		case line := <-s.lines:
			s.emitted <- feed.Emit(ctx, dstream.Span[int]{Partition: s.partition, From: at, To: at + 1}, strings.Fields(line), 0)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (wordSource) Reread(context.Context, dstream.Span[int]) ([]string, error) {
	return nil, dstream.Permanent(errors.New("these jobs are not restarted"))
}

// job counts words into a checkpoint, and forgets a word when its count reaches 3.
type job struct {
	*streamtest.Pipeline
	t      *testing.T
	dir    string
	source wordSource
}

func newJob(t *testing.T, partition string) *job {
	type tally struct{ Count int }
	j := &job{t: t, dir: t.TempDir(), source: wordSource{partition, make(chan string), make(chan error)}}
	j.Pipeline = streamtest.New(time.Second, dstream.WithCheckpoint(j.dir))
	words := dstream.FromSource(j.Context(), j.source).Named("words")
	pairs := dstream.Map(words, func(word string) dstream.Pair[string, int] { return dstream.KV(word, 1) })
	totals, _ := dstream.UpdateStateByKey(pairs, func(ones []int, old tally, _ bool) (tally, bool) {
		return tally{old.Count + len(ones)}, old.Count+len(ones) < 3
	})
	streamtest.Record(totals.Named("totals"))
	require.NoError(t, j.Start())
	t.Cleanup(func() { assert.NoError(t, j.Close()) })
	return j
}

func (j *job) send(line string) {
	j.source.lines <- line
	require.NoError(j.t, <-j.source.emitted)
}

func (j *job) batch(line string) {
	j.send(line)
	require.NoError(j.t, j.Advance(1))
}

// crashed returns the checkpoint of a job that was killed in its third batch.
func crashed(t *testing.T, partition string) string {
	j := newJob(t, partition)
	j.batch("a b b c c")
	j.batch("a c d")
	j.send("e f g h")
	require.NoError(t, j.CrashInBatch())
	return j.dir
}

func millrace(t *testing.T, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	return run(t.Context(), args, strings.NewReader(""), &out, &errs), out.String(), errs.String()
}

func TestInspectListsBatchesPositionsAndOperators(t *testing.T) {
	status, out, errs := millrace(t, "inspect", crashed(t, "east"))
	require.Zero(t, status, errs)
	for _, row := range []string{
		`Batch interval 1s`, `Checkpointed batch 1970-01-01T00:00:02.000Z`, `Batches to replay 1`, `State \d+ B in 2 files`,
		`1970-01-01T00:00:03.000Z 1 4 \d+ B`, `words east 2 3`, `totals UpdateStateByKey state 3 \d+ B`,
	} {
		assert.Regexp(t, "(?m)^"+strings.ReplaceAll(row, " ", " +")+"$", out)
	}
}

func TestInspectMasksCredentialsAndQuotesControlCharacters(t *testing.T) {
	_, out, _ := millrace(t, "inspect", crashed(t, "ftp://ann:hunter2@host/\x1b[2J\n"))
	assert.Contains(t, out, `"ftp://ann:xxxxx@host/\x1b[2J\n"`)
}

func TestDumpHasTheLatestValuesWithoutDeletedKeys(t *testing.T) {
	status, out, errs := millrace(t, "inspect", crashed(t, "east"), "totals")
	require.Zero(t, status, errs)
	assert.Equal(t, `{"table":"state","key":"a","value":{"State":{"Count":2},"Seen":2000}}
{"table":"state","key":"b","value":{"State":{"Count":2},"Seen":1000}}
{"table":"state","key":"d","value":{"State":{"Count":1},"Seen":2000}}
{"table":"flags","key":"begun","value":true}
`, out)
}

func TestCommandsChangeNothingAndWorkBesideTheJob(t *testing.T) {
	j := newJob(t, "east")
	j.batch("a b")
	commands := [][]string{{"inspect", j.dir}, {"inspect", j.dir, "totals"}, {"verify", j.dir}}
	runAll := func() {
		for _, args := range commands {
			status, _, errs := millrace(t, args...)
			assert.Zero(t, status, errs)
		}
	}
	runAll()

	require.NoError(t, j.Crash())
	require.NoError(t, os.Remove(filepath.Join(j.dir, ".lock")))
	require.NoError(t, os.WriteFile(filepath.Join(j.dir, ".millrace-"+strings.Repeat("A", 26)+".tmp"), []byte("unfinished"), 0o600))
	before := snapshot(t, j.dir)
	runAll()
	assert.Equal(t, before, snapshot(t, j.dir))
}

// snapshot returns the time and content of a directory and of each file in it.
func snapshot(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		var content []byte
		if err == nil && !info.IsDir() {
			content, err = os.ReadFile(path)
		}
		files[path] = info.ModTime().String() + string(content)
		return err
	}))
	return files
}

// overtaken is a storage whose job runs on when a state file is first asked for.
type overtaken struct {
	storage.Storage
	overtake func(name string)
}

func (s *overtaken) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	if f := s.overtake; f != nil && strings.HasPrefix(name, "state-") {
		s.overtake = nil
		f(name)
	}
	return s.Storage.Get(ctx, name, offset, length)
}

func TestReadStartsOverWhenTheJobReplacesAStateFile(t *testing.T) {
	j := newJob(t, "east")
	j.batch("a")
	j.batch("b")
	dir, err := open(t.Context(), j.dir)
	require.NoError(t, err)
	c, err := read(t.Context(), &overtaken{dir, func(name string) {
		word := strings.Repeat("x", 2<<20)
		for _, line := range []string{word, word + " " + word, "c", "d", "e"} { // enough garbage for a rewrite
			j.batch(line)
		}
		require.NoError(t, j.Close())
		require.NoFileExists(t, filepath.Join(j.dir, name))
	}}, func(op journal.Operator) bool { return op.Name == "totals" })
	require.NoError(t, err)
	assert.Equal(t, []string{"totals", "UpdateStateByKey", "state", "5"}, c.operators()[2][:4])
}

func TestVerifyNamesEachDamagedFile(t *testing.T) {
	dir := crashed(t, "east")
	status, out, progress := millrace(t, "verify", dir)
	require.Zero(t, status, progress)
	assert.Regexp(t, `^ok: \d+ files checked`, out)
	assert.Contains(t, progress, "100%")

	paths, err := filepath.Glob(filepath.Join(dir, "[a-z]*"))
	require.NoError(t, err)
	require.Greater(t, len(paths), 3)
	for i, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		content[len(content)-1] ^= 1
		require.NoError(t, os.WriteFile(path, content, 0o600))

		status, out, errs := millrace(t, "verify", dir)
		assert.Equal(t, 1, status)
		assert.Empty(t, out)
		for _, damaged := range paths[:i+1] {
			assert.Contains(t, errs, filepath.Base(damaged)+" at offset")
		}
	}
}

func TestInspectRefusesDamagedState(t *testing.T) {
	dir := crashed(t, "east")
	paths, err := filepath.Glob(filepath.Join(dir, "state-*"))
	require.NoError(t, err)
	require.NoError(t, os.Truncate(paths[0], 20))
	status, out, errs := millrace(t, "inspect", dir, "totals")
	assert.Equal(t, 1, status)
	assert.Empty(t, out)
	assert.Contains(t, errs, filepath.Base(paths[0]))
}

func TestWrongArgumentsAreExplained(t *testing.T) {
	empty, dir := t.TempDir(), crashed(t, "east")
	absent := filepath.Join(empty, "absent")
	for _, c := range []struct {
		status int
		want   string
		args   []string
	}{
		{0, "Usage", []string{"help"}},
		{0, "Usage", []string{"inspect", "--help"}},
		{2, "Usage", nil},
		{2, "Usage", []string{"repair", dir}},
		{2, "Usage", []string{"verify", dir, "more"}},
		{1, absent, []string{"verify", absent}},
		{1, "holds no checkpoint", []string{"verify", empty}},
		{1, "holds no checkpoint", []string{"inspect", empty}},
		{1, "is a file", []string{"inspect", filepath.Join(dir, ".lock")}},
		{1, "s3://key:xxxxx@bucket is not a directory", []string{"inspect", "s3://key:hunter2@bucket"}},
		{1, `no operator "total"; it has ["words" "totals"]`, []string{"inspect", dir, "total"}},
	} {
		status, out, errs := millrace(t, c.args...)
		assert.Equal(t, c.status, status, c.args)
		assert.Contains(t, out+errs, c.want)
	}
	assert.NoDirExists(t, absent)
}
