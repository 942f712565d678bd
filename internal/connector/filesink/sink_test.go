package filesink

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/journal/vfs"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

const dir = "out"

func textSink(disk vfs.FS, dir string) *Sink[Commit, string] {
	return New[Commit](disk, dir, Text[string]())
}

// batch returns the commit of the batch at second n, which follows the one before it.
func batch(n int64) Commit {
	c := Commit{Job: "job", Output: "counts", Time: time.Unix(n, 0), Epoch: 1}
	if n > 1 {
		c.Previous = time.Unix(n-1, 0)
	}
	return c
}

// contents returns the text of the finished files in order of their names, and the other names.
func contents(t *testing.T, disk vfs.FS, dir string) (texts, hidden []string) {
	t.Helper()
	names, err := disk.ReadDir(dir)
	if !errors.Is(err, os.ErrNotExist) {
		require.NoError(t, err)
	}
	for _, name := range names {
		if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") {
			hidden = append(hidden, name)
			continue
		}
		data, err := disk.Read(filepath.Join(dir, name), 0, -1)
		require.NoError(t, err)
		texts = append(texts, string(data))
	}
	return texts, hidden
}

var threeBatches = []string{"1a\n1b\n", "2a\n2b\n", "3a\n3b\n"}

// writeRest does as a job would: it recovers, and writes the batches that the sink lacks. It returns
// how many the sink has reported as stored.
func writeRest(t *testing.T, s *Sink[Commit, string]) (stored int64, err error) {
	last, err := s.Recover(t.Context(), batch(0))
	if last.Job != "" {
		stored = last.Time.Unix()
	}
	for err == nil && stored < int64(len(threeBatches)) {
		err = s.Write(t.Context(), batch(stored+1), strings.Fields(threeBatches[stored]))
		if err == nil {
			stored++
		}
	}
	return stored, err
}

func operations(t *testing.T) int {
	disk := vfstest.NewMem()
	_, err := writeRest(t, textSink(disk, dir))
	require.NoError(t, err)
	return disk.Ops()
}

func TestAFailureOfAnyOperationIsMendedByTheNextTry(t *testing.T) {
	for n := 1; n <= operations(t); n++ {
		disk := vfstest.NewMem()
		s := textSink(disk, dir)
		disk.FailAt(n, errors.New("no space left on device"))
		_, _ = writeRest(t, s) // it fails, unless the operation only tidied up
		disk.SetHook(nil)
		_, err := writeRest(t, s)
		require.NoError(t, err)
		texts, hidden := contents(t, disk, dir)
		require.Equal(t, threeBatches, texts, "operation %d", n)
		require.Empty(t, hidden, "operation %d", n)
		_, markers := contents(t, disk, s.ledger("counts").dir)
		require.Equal(t, []string{"_commit.3"}, markers, "operation %d", n)
	}
}

// crashEverywhere returns the first crash after which a batch is torn, lost or doubled.
func crashEverywhere(t *testing.T, ignoreFileSyncs, ignoreDirSyncs bool) error {
	for n := range operations(t) + 1 {
		for seed := range uint64(8) {
			disk := vfstest.NewMem()
			disk.IgnoreSyncs(ignoreFileSyncs, ignoreDirSyncs)
			var last vfstest.Op
			disk.SetHook(func(op vfstest.Op) error {
				if op.N > n {
					return vfstest.ErrCrashed
				}
				last = op
				return nil
			})
			stored, _ := writeRest(t, textSink(disk, dir))
			// A journal keeps both names of a rename or neither, and CrashSeeded does not.
			if seed == 0 || last.Name == "rename" {
				disk.Crash()
			} else {
				disk.CrashSeeded(seed)
			}
			texts, _ := contents(t, disk, dir)
			if int64(len(texts)) < stored || fmt.Sprint(texts) != fmt.Sprint(threeBatches[:len(texts)]) {
				return fmt.Errorf("operation %d, seed %d: %d were stored, and the crash left %q", n+1, seed, stored, texts)
			}
			_, err := writeRest(t, textSink(disk, dir))
			if texts, hidden := contents(t, disk, dir); err != nil || hidden != nil || fmt.Sprint(texts) != fmt.Sprint(threeBatches) {
				return fmt.Errorf("operation %d, seed %d: the restart left %q and %q (%w)", n+1, seed, texts, hidden, err)
			}
		}
	}
	return nil
}

func TestABatchIsWholeAndOnceAfterACrashAtAnyOperation(t *testing.T) {
	require.NoError(t, crashEverywhere(t, false, false))
	require.Error(t, crashEverywhere(t, true, false), "the test must notice unsynced files")
	require.Error(t, crashEverywhere(t, false, true), "the test must notice unsynced directories")
}

func TestFilesThatAReaderTookAreNotWrittenAgain(t *testing.T) {
	disk := vfstest.NewMem()
	_, err := writeRest(t, textSink(disk, dir))
	require.NoError(t, err)
	for n := range 3 {
		require.NoError(t, disk.Remove(filepath.Join(dir, fmt.Sprintf("19700101T00000%d.000Z-0000000%[1]d-counts.txt", n+1))))
	}
	stored, err := writeRest(t, textSink(disk, dir))
	require.NoError(t, err)
	require.EqualValues(t, 3, stored)
	texts, _ := contents(t, disk, dir)
	require.Empty(t, texts)
}

// pausing is a disk that calls meanwhile before each link.
type pausing struct {
	vfs.FS
	meanwhile func()
}

func (p pausing) Link(from, to string) error {
	p.meanwhile()
	return p.FS.Link(from, to)
}

func TestAWriterThatWasOvertakenAddsNothing(t *testing.T) {
	disk := vfstest.NewMem()
	stale := textSink(pausing{disk, func() {
		_, err := writeRest(t, textSink(disk, dir))
		require.NoError(t, err)
	}}, dir)
	_, err := writeRest(t, stale)
	require.Error(t, err)

	oldEpoch := batch(4)
	oldEpoch.Epoch = 0
	for _, c := range []Commit{batch(1), batch(3), batch(5), oldEpoch} {
		require.ErrorIs(t, stale.Write(t.Context(), c, []string{"stale"}), ErrOvertaken)
	}
	texts, hidden := contents(t, disk, dir)
	require.Equal(t, threeBatches, texts)
	require.Empty(t, hidden)
}

func TestOutputsOfAnyNameShareADirectory(t *testing.T) {
	root := t.TempDir()
	out, long := filepath.Join(root, dir), strings.Repeat("é", 200)
	names := []string{"../up", "a/b", "a%2Fb", "a", "a.1", ".", "nul\x00", "\xff", long + "1", long + "2"}
	var want []string
	for _, name := range names {
		s, c := textSink(vfs.OS, out), batch(1)
		c.Output = name
		last, err := s.Recover(t.Context(), c)
		require.NoError(t, err)
		require.Zero(t, last)
		require.NoError(t, s.Write(t.Context(), c, []string{name}))
		last, err = s.Recover(t.Context(), c)
		require.NoError(t, err)
		require.Equal(t, c.Time, last.Time)
		want = append(want, name+"\n")
	}
	texts, _ := contents(t, vfs.OS, out)
	require.ElementsMatch(t, want, texts)
	beside, err := os.ReadDir(root)
	require.NoError(t, err)
	require.Len(t, beside, 1)
}

func TestJSONKeepsEachRecordOnALineOrRefusesTheBatch(t *testing.T) {
	type row struct {
		Text  string  `json:"text"`
		Value float64 `json:"value"`
	}
	disk := vfstest.NewMem()
	s := New[Commit](disk, dir, JSON[row]())
	_, err := s.Recover(t.Context(), batch(0))
	require.NoError(t, err)
	rows := make([]row, 10000) // more than one write
	for i := range rows {
		rows[i] = row{"<a>\n\"b\"", 1.5}
	}
	require.NoError(t, s.Write(t.Context(), batch(1), rows))

	err = s.Write(t.Context(), batch(2), append(rows, row{Value: math.NaN()}))
	require.ErrorContains(t, err, "NaN")
	require.True(t, retry.IsPermanent(err))
	texts, hidden := contents(t, disk, dir)
	require.Equal(t, []string{strings.Repeat(`{"text":"<a>\n\"b\"","value":1.5}`+"\n", len(rows))}, texts)
	require.Empty(t, hidden)
}

// fixture copies a directory in which the second batch is committed, and not yet in place.
func fixture(t *testing.T) (dir, marker string, next Commit) {
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	previous := time.UnixMilli(1767366245000)
	next = Commit{Job: "J7", Output: "word counts", Time: previous.Add(time.Second), Previous: previous, Epoch: 4}
	return dir, filepath.Join(dir, ".commits.word%20counts", "_commit.2"), next
}

func TestVersion1LedgerIsResumed(t *testing.T) {
	dir, _, next := fixture(t)
	s := textSink(vfs.OS, dir)
	last, err := s.Recover(t.Context(), next)
	require.NoError(t, err)
	require.Equal(t, Commit{Job: "J7", Output: "word counts", Time: next.Previous, Epoch: 3}, last)
	require.NoError(t, s.Write(t.Context(), next, []string{"third"}))
	texts, hidden := contents(t, vfs.OS, dir)
	require.Equal(t, []string{"first\n", "second\n", "third\n"}, texts)
	require.Empty(t, hidden)
	require.FileExists(t, filepath.Join(dir, "20260102T150406.000Z-00000003-word%20counts.txt"))
}

func TestABadMarkerIsRefusedByNameAndNothingIsTouched(t *testing.T) {
	for _, c := range []struct{ from, to, cause string }{
		{`"version":1`, `"version":2`, "use a later release"},
		{`"}`, ``, "damaged"},
		{`"job":"J7",`, ``, "damaged"},
		{`"file":"`, `"file":"../`, "damaged"},
		{`"word counts"`, `"WORD COUNTS"`, "cannot tell"},
	} {
		dir, marker, next := fixture(t)
		good, err := os.ReadFile(marker)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(marker, []byte(strings.Replace(string(good), c.from, c.to, 1)), 0o600))
		_, err = textSink(vfs.OS, dir).Recover(t.Context(), next)
		require.ErrorContains(t, err, c.cause)
		require.ErrorContains(t, err, marker)
		require.True(t, retry.IsPermanent(err))
		texts, hidden := contents(t, vfs.OS, dir)
		require.Equal(t, []string{"first\n"}, texts)
		require.Len(t, hidden, 1)
	}
}

func TestADirectoryThatCannotBeMadeEndsTheJob(t *testing.T) {
	for _, dir := range []string{"", "sink_test.go"} {
		_, err := textSink(vfs.OS, dir).Recover(t.Context(), batch(0))
		require.ErrorContains(t, err, "directory")
		require.True(t, retry.IsPermanent(err))
	}
}

// linkless is a file system without hard links, as FAT and many that are mounted over a network.
type linkless struct {
	vfs.FS
	answer error
}

func (l linkless) Link(from, to string) error {
	return &os.LinkError{Op: "link", Old: from, New: to, Err: l.answer}
}

func TestSinkSaysThatItNeedsHardLinks(t *testing.T) {
	for _, answer := range []error{syscall.EPERM, syscall.ENOTSUP, syscall.ENOSYS} {
		_, err := writeRest(t, textSink(linkless{vfs.OS, answer}, t.TempDir()))
		require.ErrorContains(t, err, "hard links")
		require.True(t, retry.IsPermanent(err))
	}
}
