package dstream_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

// copyJob is a job with a checkpoint that copies its input to a text sink.
type copyJob struct {
	*streamtest.Pipeline
	t       *testing.T
	in, out string
}

func newCopyJob(t *testing.T, input func(c *dstream.Context, in string) *dstream.DStream[string], options ...dstream.Option) *copyJob {
	j := &copyJob{t: t, in: t.TempDir(), out: t.TempDir()}
	j.Pipeline = streamtest.New(time.Second, append(options, dstream.WithCheckpoint(t.TempDir()))...)
	input(j.Context(), j.in).WriteTo(dstream.TextSink[string](j.out))
	t.Cleanup(func() { require.NoError(t, j.Close()) })
	return j
}

// drop puts a whole file into the input directory.
func (j *copyJob) drop(name, text string) {
	require.NoError(j.t, os.WriteFile(filepath.Join(j.in, ".next"), []byte(text), 0o600))
	j.rename(".next", name)
}

func (j *copyJob) rename(from, to string) {
	require.NoError(j.t, os.Rename(filepath.Join(j.in, from), filepath.Join(j.in, to)))
}

// reach repeats step until the output is as long as want. A source reads beside the job, so which
// batch gets a line is open.
func (j *copyJob) reach(want string, step func() error) {
	j.t.Helper()
	for deadline := time.Now().Add(time.Minute); len(j.output()) < len(want) && time.Now().Before(deadline); {
		require.NoError(j.t, step())
	}
	require.Equal(j.t, want, j.output())
}

func (j *copyJob) tick() error    { return j.Advance(1) }
func (j *copyJob) output() string { return strings.Join(sinkFiles(j.t, j.out), "") }

// sinkFiles returns the text of each finished file of a file sink, in order.
func sinkFiles(t *testing.T, dir string) (texts []string) {
	paths, err := filepath.Glob(filepath.Join(dir, "[^._]*"))
	require.NoError(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		texts = append(texts, string(text))
	}
	return texts
}

func numberedLines(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "line %d\n", i)
	}
	return text.String()
}

func fromDirectory(c *dstream.Context, in string) *dstream.DStream[string] {
	return dstream.TextFiles(c, in)
}

func TestTextFilesReadsEachFileOnceAcrossCrashes(t *testing.T) {
	j := newCopyJob(t, fromDirectory)
	j.drop("a", "one\r\n")
	j.drop("_unfinished", "never\n")
	j.reach("one\n", j.CrashInBatch)
	j.drop("0 while down", "two\n")
	j.reach("one\ntwo\n", j.CrashInBatch)
	require.NoError(t, j.Advance(2))
	require.NoError(t, j.Close())

	require.NoError(t, os.Remove(filepath.Join(j.in, "a")))
	j.drop("z", "three")
	j.reach("one\ntwo\nthree\n", j.tick)
	require.Len(t, sinkFiles(t, j.out), 3, "empty batches write nothing")
	require.Zero(t, j.Context().Stats().Gaps)
}

func TestTextFilesSpreadsAFileLargerThanTheBudgetOverBatches(t *testing.T) {
	const budget = 4 << 10
	j, text := newCopyJob(t, fromDirectory, dstream.WithMemory(budget)), numberedLines(3000)
	j.drop("large", text)
	j.reach(text, func() error {
		if err := j.tick(); err != nil {
			return err
		}
		return j.CrashInBatch()
	})
	for _, batch := range sinkFiles(t, j.out) {
		// A batch may also have what the source logged just before a crash, which takes no memory.
		require.LessOrEqual(t, len(batch), 2*budget)
	}
}

func TestTextFilesCountsWhatItSetsAside(t *testing.T) {
	j := newCopyJob(t, func(c *dstream.Context, in string) *dstream.DStream[string] {
		return dstream.TextFiles(c, in, dstream.WithMaxLine(5))
	})
	j.drop("a.gz", "this is not gzip\n")
	j.drop("b", "short\ntoo long\nlast")
	j.reach("short\nlast\n", j.tick)
	require.EqualValues(t, 2, j.Context().Stats().Rejected)
}

func TestAReplayNamesTheFileThatItMissesAndGoesOnOnceItIsBack(t *testing.T) {
	j := newCopyJob(t, fromDirectory)
	j.drop("a", "one\n")
	j.reach("one\n", j.CrashInBatch)
	j.rename("a", ".away")
	require.ErrorContains(t, j.tick(), filepath.Join(j.in, "a"))
	j.rename(".away", "a")
	j.drop("b", "two\n")
	j.reach("one\ntwo\n", j.tick)
}

func TestTailFileFollowsARotationWhileDownAndCountsTruncation(t *testing.T) {
	j := newCopyJob(t, func(c *dstream.Context, in string) *dstream.DStream[string] {
		return dstream.TailFile(c, filepath.Join(in, "app.log"))
	})
	write := func(text string) {
		require.NoError(t, os.WriteFile(filepath.Join(j.in, "app.log"), []byte(text), 0o600))
	}
	write("one\n")
	j.reach("one\n", j.CrashInBatch)
	write("one\ntwo\n")
	j.rename("app.log", "app.log.1")
	write("three\n")
	j.reach("one\ntwo\nthree\n", j.tick)
	require.Zero(t, j.Context().Stats().Gaps)

	write("4\n")
	j.reach("one\ntwo\nthree\n4\n", j.tick)
	require.EqualValues(t, 1, j.Context().Stats().Gaps)
}

func TestReadFileGoesOnAfterACrashAndEndsTheJob(t *testing.T) {
	j := newCopyJob(t, func(c *dstream.Context, in string) *dstream.DStream[string] {
		return dstream.ReadFile(c, filepath.Join(in, "f"))
	}, dstream.WithMemory(4<<10))
	text := numberedLines(2000)
	j.drop("f", text)
	for j.output() == "" {
		require.NoError(t, j.CrashInBatch())
	}
	require.Less(t, len(j.output()), len(text))
	j.reach(text, j.tick)
	require.NoError(t, j.Wait())

	require.NoError(t, j.Start())
	require.NoError(t, j.Wait())
	require.Equal(t, text, j.output(), "a second run adds nothing")
}

func TestAFileSourceWithABadPathEndsTheJob(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "no", "such")
	type constructor = func(*dstream.Context, string, ...dstream.SourceOption) *dstream.DStream[string]
	for _, source := range []constructor{dstream.TextFiles, dstream.TailFile, dstream.ReadFile} {
		for path, cause := range map[string]string{missing: filepath.Dir(missing), "": "the path is empty"} {
			p := streamtest.New(time.Second)
			streamtest.Record(source(p.Context(), path))
			err := p.Start()
			if err == nil {
				err = p.Wait()
			}
			require.ErrorContains(t, err, cause)
		}
	}
}
