package filesource

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/retry"
)

func newDirectory(t *testing.T) *rig {
	dir := t.TempDir()
	return newRig(t, dir, &Directory{Config: configFor(dir)})
}

// numbered returns the lines from up to to.
func numbered(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "line %d\n", i)
	}
	return text.String()
}

func TestDirectoryReadsEachFileOnceWhateverItsTime(t *testing.T) {
	r := newDirectory(t)
	r.write("b", "b\n")
	r.write("a", "a\n")
	require.Equal(t, "a\nb\n", r.settle())

	r.write("old", "old\n")
	r.date("old", time.Unix(1, 0))
	r.write("tomorrow", "tomorrow\n")
	r.date("tomorrow", time.Now().AddDate(0, 0, 1))
	r.date("a", time.Now())
	require.Equal(t, "a\nb\nold\ntomorrow\n", r.settle())

	r.restart()
	r.write("0 while down", "down\n")
	r.date("b", time.Now())
	require.Equal(t, "a\nb\nold\ntomorrow\ndown\n", r.settle())
	require.Zero(t, r.gaps+r.rejected)
	r.requireReplay()
}

func TestDirectorySkipsHiddenFilesAndSubdirectories(t *testing.T) {
	r := newDirectory(t)
	require.NoError(t, os.Mkdir(r.path("sub"), 0o700))
	for _, name := range []string{".hidden", "_temporary", "sub/inner"} {
		r.write(name, name+"\n")
	}
	require.Empty(t, r.settle())
	r.move("_temporary", "visible")
	require.Equal(t, "_temporary\n", r.settle())
	require.Zero(t, r.gaps+r.rejected)
}

func TestDirectoryReadsFilesAsTheyAreSaved(t *testing.T) {
	const want = "one\n\ntwo\n"
	for name, text := range map[string]string{
		"crlf":         "one\r\n\r\ntwo\r\n",
		"cr":           "one\r\rtwo\r",
		"bom":          "\ufeff" + want,
		"unended":      "one\n\ntwo",
		"one.gz":       gzipped("\ufeffone\r\n\r\ntwo"),
		"MEMBERS.GZ":   gzipped("one\n\nt") + gzipped("wo\n"),
		"a name\twith": want,
	} {
		for _, room := range []int{1, 4, 100} {
			r := newDirectory(t)
			r.room = room
			r.write(name, text)
			r.write("empty", "")
			r.write("empty.gz", gzipped(""))
			require.Equal(t, want, r.settle(), "%s, %d at a time", name, room)
			r.requireReplay()
		}
	}
}

func TestDirectoryGoesOnInALargeFileAfterEveryRestart(t *testing.T) {
	want := numbered(0, 1000)
	crlf := strings.ReplaceAll(want, "\n", "\r\n")
	for name, text := range map[string]string{"plain": crlf, "packed.gz": gzipped(crlf)} {
		r := newDirectory(t)
		r.room = 97
		r.write(name, text)
		for restarts := 0; !r.positions[name].Done; restarts++ {
			require.Less(t, restarts, 100)
			r.step(3)
			r.restart()
		}
		require.Equal(t, want, r.settle())
		for _, s := range r.spans {
			require.Less(t, len(s.text), 2*r.room)
		}
		r.requireReplay()
	}
}

func TestDirectoryWaitsForAFileThatIsBeingWritten(t *testing.T) {
	r := newDirectory(t)
	packed := gzipped("packed\n")
	for i, piece := range []string{"on", "e\ntw", "o\nthr", "ee\n"} {
		r.append("plain", piece)
		r.append("slow.gz", packed[i*len(packed)/4:(i+1)*len(packed)/4])
		r.run(settleTime * 3 / 4)
	}
	require.ElementsMatch(t, []string{"one", "two", "three", "packed"}, strings.Fields(r.settle()))
	require.Zero(t, r.gaps+r.rejected)
}

func TestDirectoryDoesNotWaitForAnOldFileWithoutALastNewline(t *testing.T) {
	r := newDirectory(t)
	r.write("a", "a")
	r.write("b", "b\n")
	r.now = r.written.Add(time.Minute)
	r.run(time.Millisecond)
	require.Equal(t, "a\nb\n", r.text())
}

func TestDirectoryReadsWhatIsAppended(t *testing.T) {
	r := newDirectory(t)
	r.write("f", "")
	r.settle()
	r.append("f", "one\n")
	r.settle()
	r.restart()
	r.append("f", "two")
	r.settle()
	r.append("f", "three\n")
	require.Equal(t, "one\ntwo\nthree\n", r.settle())
	require.Contains(t, r.log.String(), "grew after its last line")
	r.requireReplay()
}

func TestDirectoryReadsNewContentUnderAnOldName(t *testing.T) {
	ends := numbered(0, 200)
	first := ends + "middle 1\n" + ends
	for name, second := range map[string]string{
		"shorter": "x\n", "longer": "x\n" + first, "only the middle differs": ends + "middle 2\n" + ends,
	} {
		t.Run(name, func(t *testing.T) {
			r := newDirectory(t)
			r.write("f", first)
			r.settle()
			r.write("f", second)
			require.Equal(t, first+second, r.settle())
			require.Zero(t, r.gaps)
		})
	}
}

func TestDirectoryNoticesAReplacementOfTheSameSizeAndTime(t *testing.T) {
	r := newDirectory(t)
	drop := func(text string) {
		r.write(".next", text)
		r.date(".next", time.Unix(5, 0))
		r.move(".next", "f")
	}
	drop("one\n")
	r.settle()
	drop("two\n")
	r.settle()
	r.restart()
	drop("six\n")
	require.Equal(t, "one\ntwo\nsix\n", r.settle())
}

func TestDirectorySetsAsideWhatItCannotRead(t *testing.T) {
	packed := gzipped(numbered(0, 5000))
	for _, c := range []struct{ name, text, cause string }{
		{"cut.gz", packed[:len(packed)-5], "damaged"},
		{"checksum.gz", packed[:len(packed)-8] + "12345678", "damaged"},
		{"plain.gz", "this is not gzip\n", "not gzip"},
		{"wide.gz", gzipped("\xff\xfea\x00\n\x00"), "UTF-16"},
		{"wide.txt", "\xff\xfea\x00\n\x00", "UTF-16"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newDirectory(t)
			r.write(c.name, c.text)
			r.write("z", "z\n")
			r.run(time.Minute)
			require.Equal(t, "z\n", r.text())
			require.Equal(t, 1, r.rejected)
			require.Contains(t, r.log.String(), c.name)
			require.Contains(t, r.log.String(), c.cause)
			require.Empty(t, r.lags)

			mended := "mended\n"
			if strings.HasSuffix(c.name, ".gz") {
				mended = gzipped(mended)
			}
			r.write(c.name, mended)
			require.Equal(t, "z\nmended\n", r.settle())
			require.Zero(t, r.gaps)
		})
	}
}

func TestDirectoryRemembersOnlyTheFilesThatItHolds(t *testing.T) {
	r := newDirectory(t)
	for i := range 50 {
		r.write(fmt.Sprint(i), numbered(i, i+1))
		r.run(settleTime)
		if i%10 == 5 {
			r.restart()
		}
		if i > 0 {
			r.remove(fmt.Sprint(i - 1))
		}
	}
	require.Equal(t, numbered(0, 50), r.settle())
	require.Equal(t, []string{"49"}, slices.Collect(maps.Keys(r.positions)))
	require.Zero(t, r.gaps)
}

func TestDirectoryCountsFilesThatGoBeforeTheyAreRead(t *testing.T) {
	r := newDirectory(t)
	r.room = 2
	r.write("begun", "a\nb\n")
	r.write("queued", "c\n")
	r.step(1)
	r.restart()
	r.remove("begun")
	r.write("first", "d\n")
	r.step(1)
	r.remove("queued")
	require.Equal(t, "a\nd\n", r.settle())
	require.Equal(t, 2, r.gaps)
}

func TestDirectoryHoldsBackTheWatermarkWhileFilesAreUnread(t *testing.T) {
	r := newDirectory(t)
	r.write("a", "a\n")
	r.write("b", "unended")
	for r.step(1); r.text() != "a\nunended\n"; r.step(1) {
		require.True(t, slices.ContainsFunc(slices.Collect(maps.Values(r.lags)), func(lag int64) bool { return lag > 0 }), r.lags)
	}
	r.settle()
	require.Empty(t, r.lags)
}

func TestDirectoryDealsEachFileToOneNode(t *testing.T) {
	first := newDirectory(t)
	for i := range 20 {
		first.write(fmt.Sprint(i), numbered(i, i+1))
	}
	second := newRig(t, first.dir, &Directory{Config: configFor(first.dir)})
	first.nodes, second.node, second.nodes = 2, 1, 2
	require.NotEmpty(t, first.settle())
	require.NotEmpty(t, second.settle())
	require.ElementsMatch(t, strings.Split(numbered(0, 20), "\n"), strings.Split(first.text()+second.text(), "\n"))
}

func TestDirectoryMustExistAtFirstAndIsAwaitedLater(t *testing.T) {
	r := newDirectory(t)
	r.remove("")
	r.step(1)
	require.ErrorIs(t, r.err, fs.ErrNotExist)
	require.True(t, retry.IsPermanent(r.err))

	require.NoError(t, os.Mkdir(r.dir, 0o700))
	r.restart()
	r.settle()
	r.remove("")
	for range 2 {
		r.run(time.Second)
		require.ErrorIs(t, r.err, fs.ErrNotExist)
		require.False(t, retry.IsPermanent(r.err))
		r.restart()
	}
}

func TestReplayRefusesAFileThatHasChangedOrGone(t *testing.T) {
	r := newDirectory(t)
	ends := numbered(0, 200)
	r.write("f", ends+"1\n"+ends)
	r.settle()
	for _, spoil := range []func(){
		func() { r.write("f", ends+"2\n"+ends) },
		func() { r.write("f", ends) },
		func() { r.remove("f") },
	} {
		spoil()
		_, err := r.source.Reread(t.Context(), r.spans[0].Span)
		require.ErrorContains(t, err, r.path("f"))
		require.True(t, retry.IsPermanent(err))
	}
}
