package filesource

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// tailsUpAndDown is upAndDown for all the logs in a directory.
func tailsUpAndDown(t *testing.T, test func(t *testing.T, r *rig, pause func())) {
	upAndDown(t, func(t *testing.T, r *rig, pause func()) {
		r.source = &Tails{Config: configFor(r.path("*"))}
		t.Cleanup(func() { _ = r.source.Close() })
		test(t, r, pause)
	})
}

// byLog returns the text so far of each log that had any.
func (r *rig) byLog() map[string]string {
	r.settle()
	texts := map[string]string{}
	for _, s := range r.spans {
		if s.text != "" {
			texts[filepath.Base(s.Partition)] += s.text
		}
	}
	return texts
}

func TestTailsGiveEachLineOnceWithItsLog(t *testing.T) {
	tailsUpAndDown(t, func(t *testing.T, r *rig, pause func()) {
		r.write("a.log.1", "history\n")
		r.write("a.log", "one\n")
		r.write("b.log", "uno\n")
		r.write(".a.log.swp", "hidden\n")
		r.settle()
		pause()
		r.append("a.log", "two\n")
		r.compress("a.log.1")
		r.move("a.log.1.gz", "a.log.2.gz")
		r.move("a.log", "a.log.1")
		r.move("b.log", "b.log.old")
		r.settle() // while both are missing
		pause()
		r.write("a.log", "three\n")
		r.write("b.log", "dos\n")
		r.write("c-2026-01-02.log", "eins\n") // begun and rotated unseen
		r.write("c.log", "zwei\n")
		require.Equal(t, map[string]string{"a.log": "one\ntwo\nthree\n", "b.log": "uno\ndos\n", "c.log": "eins\nzwei\n"}, r.byLog())
		require.Zero(t, r.gaps, r.log.String())
		r.requireReplay()
	})
}

func TestTailsDoNotRepeatAFileUnderANewName(t *testing.T) {
	tailsUpAndDown(t, func(t *testing.T, r *rig, pause func()) {
		r.write("a.log", "one\n")
		r.write("b.log.1", "uno\n")
		r.settle()
		pause()
		r.move("a.log", "z.log")
		r.append("z.log", "two\n")
		r.append("b.log.1", "dos\n")
		r.write("b.log", "tres\n")
		r.link("second-name", "z.log")
		want := map[string]string{"a.log": "one\n", "second-name": "two\n", "b.log.1": "uno\n", "b.log": "dos\ntres\n"}
		require.Equal(t, want, r.byLog())
		require.Zero(t, r.gaps, r.log.String())
	})
}

func TestTailsForgetALogThatHasGone(t *testing.T) {
	r := newTail(t, t.TempDir())
	r.source = &Tails{Config: configFor(r.path("*"))}
	r.write("a.log", "one\n")
	r.settle()
	r.append("a.log", "unended")
	r.remove("a.log")
	require.Equal(t, "one\nunended\n", r.settle())
	require.Equal(t, []string{startPartition}, slices.Collect(maps.Keys(r.positions)))
	require.Empty(t, r.lags)
}

func TestTailsSetAsideOneLogAndGoOnWithTheOthers(t *testing.T) {
	r := newTail(t, t.TempDir())
	r.source = &Tails{Config: configFor(r.path("*"))}
	r.write("a.log", "\xff\xfea\x00\n\x00")
	r.write("b.xz", asXZ)
	r.write("c.log", "one\n")
	require.Equal(t, "one\n", r.settle())
	require.Equal(t, 2, r.rejected)
	r.write("a.log", "mended\n")
	require.Equal(t, "one\nmended\n", r.settle())
}
