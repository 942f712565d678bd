package lake_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/lake/json"
	"github.com/millrace/millrace/dstream/lake/zstd"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/laketest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestDirKeepsTheContract(t *testing.T) { laketest.CheckPlace(t, lake.Dir(t.TempDir())) }

// packed returns a file of that text in a compressed format.
func packed(t *testing.T, format lake.Format[string], text string) string {
	var file bytes.Buffer
	require.NoError(t, format.Assemble(&file, slices.Values([][]byte{[]byte(text)})))
	return file.String()
}

func numbers(from, to int) (text string, all []int) {
	var lines strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintln(&lines, n)
		all = append(all, n)
	}
	return lines.String(), all
}

// reading is a job that reads numbers from a directory. It must run in a bubble of synctest.
type reading struct {
	*streamtest.Pipeline
	t    *testing.T
	dir  string
	rows *streamtest.Recording[int]
}

func newReading(t *testing.T, in lake.Input[int]) *reading {
	r := &reading{Pipeline: streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir())), t: t, dir: t.TempDir()}
	in.Place, in.Format = lake.Dir(r.dir), json.Format[int]()
	rows, _ := lake.Read(r.Context(), in)
	r.rows = streamtest.Record(rows)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func (r *reading) put(name, text string) {
	time.Sleep(time.Second) // of the bubble, so that the file's time moves
	laketest.Put(r.t, r.dir, name, text)
}

// settle runs batches until the source has had time for all files, and returns the rows so far.
func (r *reading) settle() []int {
	for range 5 {
		require.NoError(r.t, r.Advance(1))
		synctest.Wait()
	}
	return r.rows.Records()
}

func TestReadTakesSubfoldersAndAPattern(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReading(t, lake.Input[int]{Pattern: "2026/**/*.{jsonl,gz,zst}"})
		r.put("2026/a.jsonl", "\ufeff1\r\n\r\n2")
		r.put("2026/b/c/d.gz", packed(t, lake.Gzip(lake.Lines()), "3\n"))
		r.put("2026/e.zst", packed(t, zstd.Compress(lake.Lines()), "4\n"))
		r.put("2026/empty.jsonl", "")
		for _, other := range []string{"2025/a.jsonl", "2026/a.txt", "2026/_temporary/a.jsonl", "2026/.a.jsonl"} {
			r.put(other, "0\n")
		}
		require.Equal(t, []int{1, 2, 3, 4}, r.settle())
	})
}

func TestReadKnowsAFileByItsContent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReading(t, lake.Input[int]{})
		for _, step := range []struct {
			text string
			want []int
		}{{"1\n", []int{1}}, {"1\n", []int{1}}, {"1\n2\n", []int{1, 2}}, {"3\n4\n", []int{1, 2, 3, 4}}} {
			r.put("file", step.text)
			require.Equal(t, step.want, r.settle())
			require.NoError(t, r.Crash())
		}
		require.NoError(t, os.Remove(filepath.Join(r.dir, "file")))
		r.settle()
		r.put("file", "3\n4\n")
		require.Equal(t, []int{1, 2, 3, 4, 3, 4}, r.settle())
	})
}

func TestReadReplaysTheSameRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReading(t, lake.Input[int]{OnError: dstream.Skip})
		first, want := numbers(0, 20_000)
		second, more := numbers(20_000, 30_000)
		r.put("a", first+"bad\n")
		r.put("b.gz", packed(t, lake.Gzip(lake.Lines()), second))
		r.put("c.zip", "PK\x03\x04")
		for range 6 {
			require.NoError(t, r.Start())
			synctest.Wait()
			require.NoError(t, r.CrashInBatch())
		}
		require.True(t, slices.Equal(append(want, more...), r.settle()))
	})
}

func TestReadEndsAReplayWhoseFileHasChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReading(t, lake.Input[int]{})
		r.put("file", "1\n")
		require.NoError(t, r.Start())
		synctest.Wait()
		require.NoError(t, r.CrashInBatch())
		r.put("file", "2\n")
		require.ErrorContains(t, r.Advance(1), "put the file back")
	})
}

func TestReadNamesWhatItCannotRead(t *testing.T) {
	whole := packed(t, lake.Gzip(lake.Lines()), "1\n2\n")
	for content, cause := range map[string]string{
		"\n\nx\n": "file: line 3: json", whole[:len(whole)-2]: "cut short", "PK\x03\x04": "it is zip", "\xff\xfe1\x00": "UTF-16",
		strings.Repeat("1", 16<<20+1): "over the limit",
	} {
		rows, reasons := laketest.ReadFile(t, content, json.Format[int]())
		require.Empty(t, rows)
		require.Len(t, reasons, 1)
		require.Contains(t, reasons[0], cause)
	}
}

func TestReadEndsTheJobForMistakesAndBadRows(t *testing.T) {
	dir := t.TempDir()
	laketest.Put(t, dir, "file", "1\nx\n")
	place, format := lake.Dir(dir), json.Format[int]()
	mistakes := map[string]lake.Input[int]{
		"Place is missing": {Format: format}, "Format is nil": {Place: place}, "malformed": {Place: place, Format: format, Pattern: "["},
		"make the folder": {Place: lake.Dir(dir + "/absent"), Format: format}, "file: line 2": {Place: place, Format: format},
	}
	for _, cause := range slices.Sorted(maps.Keys(mistakes)) {
		job := dstream.NewContext(time.Second)
		rows, _ := lake.Read(job, mistakes[cause])
		streamtest.Record(rows)
		require.ErrorContains(t, job.Run(context.Background()), cause)
	}
}
