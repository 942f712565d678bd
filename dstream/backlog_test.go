package dstream_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

// readBacklog runs a job on a file, and calls meanwhile once the file's second batch has its ranges.
func readBacklog(t *testing.T, text string, whole bool, meanwhile func(path string)) (got string, stats dstream.Stats, err error) {
	path := filepath.Join(t.TempDir(), "backlog")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
		job := dstream.NewContext(time.Second, dstream.WithMemory(8<<20), dstream.WithWorkers(3),
			dstream.WithBatchLimit(6), dstream.WithLogger(slog.New(slog.DiscardHandler)))
		var lines *dstream.DStream[string]
		if whole {
			lines = dstream.ReadFile(job, path)
		} else {
			lines = dstream.TextFiles(job, filepath.Dir(path))
		}
		var all strings.Builder
		lines.ForeachRDD(collectInto(&all))
		require.NoError(t, job.Start())
		time.Sleep(1500 * time.Millisecond)
		require.Less(t, job.Stats().Buffered, int64(4<<20))
		require.EqualValues(t, 1, job.Stats().Batches)
		meanwhile(path)
		err = job.Wait(t.Context())
		got, stats = all.String(), job.Stats()
	})
	return got, stats, err
}

func TestABacklogInAFileIsReadWholeThoughTheFileIsRemoved(t *testing.T) {
	const n = 1_000_000
	want := numberedLines(n)
	for name, text := range map[string]string{
		"plain":                           want,
		"CRLF, a BOM and no last newline": "\xef\xbb\xbf" + strings.TrimSuffix(strings.ReplaceAll(want, "\n", "\r\n"), "\r\n"),
	} {
		got, stats, err := readBacklog(t, text, name == "plain", func(path string) { require.NoError(t, os.Remove(path)) })
		require.NoError(t, err, name)
		require.True(t, got == want, "%s: got %d bytes of %d", name, len(got), len(want))
		require.EqualValues(t, n, stats.Records, name)
	}
}

func TestABacklogThatIsOverwrittenIsNeverReadAsIfItWereNot(t *testing.T) {
	text := numberedLines(1_000_000)
	overwrite := func(path string) { require.NoError(t, os.WriteFile(path, []byte(strings.ToUpper(text)), 0o600)) }
	_, _, err := readBacklog(t, text, true, overwrite)
	require.ErrorContains(t, err, "its text is not what was read before")

	got, stats, err := readBacklog(t, text, false, overwrite)
	require.NoError(t, err)
	require.EqualValues(t, 2, stats.Gaps, "the ranges, and the rest of the file")
	old, _, _ := strings.Cut(got, "LINE")
	require.Less(t, len(old), len(text)/2)
	require.True(t, got[len(old):] == strings.ToUpper(text), "the new text is read from its start")
}

func collectInto(all *strings.Builder) func(context.Context, *rdd.RDD[string], time.Time) error {
	return func(ctx context.Context, r *rdd.RDD[string], _ time.Time) error {
		lines, err := r.Collect(ctx)
		for _, line := range lines {
			all.WriteString(line)
			all.WriteByte('\n')
		}
		return err
	}
}
