package filesource

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/internal/testing/seeded"
)

const live = "app.log"

func newTail(t tester, dir string) *rig {
	return newRig(t, dir, &Tail{Config: configFor(filepath.Join(dir, live))})
}

// upAndDown runs a test twice. In one run, pause stops the source until the test next steps it.
func upAndDown(t *testing.T, test func(t *testing.T, r *rig, pause func())) {
	t.Run("running", func(t *testing.T) { test(t, newTail(t, t.TempDir()), func() {}) })
	t.Run("down", func(t *testing.T) {
		r := newTail(t, t.TempDir())
		test(t, r, r.restart)
	})
}

func TestTailWaitsForTheLogAndForWholeLines(t *testing.T) {
	upAndDown(t, func(t *testing.T, r *rig, pause func()) {
		require.Empty(t, r.settle())
		require.Contains(t, r.log.String(), "waiting for the log")
		r.append(live, "one\r")
		r.settle()
		pause()
		r.append(live, "\ntw")
		require.Equal(t, "one\n", r.settle())
		pause()
		r.append(live, "o\n")
		require.Equal(t, "one\ntwo\n", r.settle())
		require.Equal(t, map[string]int64{onlyPartition: 0}, r.lags)
		r.requireReplay()
	})
}

func TestTailBeginsWithTheLiveFile(t *testing.T) {
	upAndDown(t, func(t *testing.T, r *rig, pause func()) {
		r.write("app.log.1", "history\n")
		r.write(live, "")
		require.Empty(t, r.settle())
		pause()
		r.append(live, "one\n")
		r.move("app.log.1", "app.log.2")
		r.move(live, "app.log.1")
		r.write(live, "two\n")
		require.Equal(t, "one\ntwo\n", r.settle())
	})
}

func TestTailFollowsRotationsOfEveryStyle(t *testing.T) {
	for _, names := range [][3]string{
		{"app.log.3", "app.log.2", "app.log.1"},
		{"app.log.11", "app.log.10", "app.log.9"},
		{"app.log.1", "app.log.2", "app.log.3"},
		{"app.3.log", "app.2.log", "app.1.log"},
		{"app.log-20251231", "app.log-20260101", "app.log-20260102"},
		{"app.log.2026-01-02.9", "app.log.2026-01-02.10", "app.log.2026-01-03.1"},
		{"app-2026-01-02T09-00-00.000.log", "app-2026-01-02T10-00-00.000.log", "app-2026-01-03T08-00-00.000.log"},
	} {
		t.Run(names[0], func(t *testing.T) {
			upAndDown(t, func(t *testing.T, r *rig, pause func()) {
				r.write("app-1.log", "another process\n")
				r.write(live, "one\n")
				r.settle()
				pause()
				for i, text := range []string{"unended", "three\n", "four\n"} {
					r.append(live, text)
					r.move(live, names[i])
				}
				r.compress(names[0])
				r.write(live, "five\n")
				require.Equal(t, "one\nunended\nthree\nfour\nfive\n", r.settle())
				require.Zero(t, r.gaps)
				r.requireReplay()
			})
		})
	}
}

func TestTailFindsItsFileUnderAnotherName(t *testing.T) {
	upAndDown(t, func(t *testing.T, r *rig, pause func()) {
		r.write(live, "one\n")
		r.settle()
		pause()
		r.append(live, "two\n")
		r.move(live, "app.log.old")
		r.write(live, "three\n")
		require.Equal(t, "one\ntwo\nthree\n", r.settle())
		require.Zero(t, r.gaps)
		r.requireReplay()
	})
}

func TestTailTellsApartFilesWithTheSameText(t *testing.T) {
	upAndDown(t, func(t *testing.T, r *rig, pause func()) {
		r.write(live, "ok\n")
		r.settle()
		pause()
		r.move(live, "app.log.1")
		r.write(live, "ok\nok\n")
		require.Equal(t, "ok\nok\nok\n", r.settle())
	})
}

func TestTailStaysWithTheOldFileUntilItsWritersHaveLeft(t *testing.T) {
	r := newTail(t, t.TempDir())
	r.write(live, "one\n")
	r.settle()
	r.move(live, "app.log.1")
	r.write(live, "")
	r.run(time.Minute)
	r.append("app.log.1", "two\n")
	r.append(live, "four\n")
	r.run(settleTime / 2)
	require.Positive(t, r.lags[onlyPartition])
	r.append("app.log.1", "three\n")
	require.Equal(t, "one\ntwo\nthree\nfour\n", r.settle())
	require.Zero(t, r.gaps)

	r.append("app.log.1", "too late\n")
	r.settle()
	require.Equal(t, 1, r.gaps)
}

func TestTailCountsTruncation(t *testing.T) {
	old := numbered(0, 300)
	for name, text := range map[string]string{
		"shorter":             "new\n",
		"as long":             strings.ToUpper(old),
		"longer":              numbered(300, 900),
		"the writer's offset": strings.Repeat("\x00", len(old)) + "new\n",
	} {
		t.Run(name, func(t *testing.T) {
			upAndDown(t, func(t *testing.T, r *rig, pause func()) {
				r.write("app.log.1", "history\n")
				r.write(live, old)
				r.settle()
				pause()
				r.write(live, text)
				want := old + strings.TrimLeft(text, "\x00")
				require.Equal(t, want, r.settle())
				require.Contains(t, r.log.String(), "truncated")
				r.restart()
				require.Equal(t, want, r.settle())
				require.Equal(t, 1, r.gaps)
			})
		})
	}
}

func TestTailReadsTheCopyOfATruncatedLog(t *testing.T) {
	for _, packed := range []bool{false, true} {
		upAndDown(t, func(t *testing.T, r *rig, pause func()) {
			r.write(live, "one\n")
			r.settle()
			pause()
			r.write("app.log.1", "one\ntwo\n")
			if packed {
				r.compress("app.log.1")
			}
			r.write(live, "three\n")
			require.Equal(t, "one\ntwo\nthree\n", r.settle())
			require.Equal(t, 1, r.gaps)
			r.requireReplay()
		})
	}
}

func TestTailCountsAFileThatWentWhileItWasDown(t *testing.T) {
	r := newTail(t, t.TempDir())
	r.write(live, "one\n")
	r.settle()
	r.restart()
	r.remove(live)
	r.write("app.log.1", "two\n")
	r.write(live, "three\n")
	require.Equal(t, "one\ntwo\nthree\n", r.settle())
	require.Equal(t, 1, r.gaps)
}

func TestTailCountsARotatedFileThatItCannotRead(t *testing.T) {
	packed := gzipped("two\n")
	for name, text := range map[string]string{"app.log.1.xz": "opaque", "app.log.1.gz": packed[:11], "app.1.log.gz": "not gzip at all"} {
		t.Run(name, func(t *testing.T) {
			upAndDown(t, func(t *testing.T, r *rig, pause func()) {
				r.write(live, "one\n")
				r.settle()
				pause()
				r.move(live, "app.log.2")
				r.write(name, text)
				r.write(live, "three\n")
				require.Equal(t, "one\nthree\n", r.settle())
				require.Equal(t, 1, r.gaps)
				require.Contains(t, r.log.String(), name)
			})
		})
	}
}

func TestTailRefusesWhatItCannotFollow(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "wide"), []byte("\xff\xfea\x00\n\x00"), 0o600))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "sub"), 0o700))
	for name, cause := range map[string]string{"a.gz": "compressed", "no/log": "make the directory", "wide": "UTF-16", "sub": "not a regular file"} {
		r := newRig(t, dir, &Tail{Config: configFor(filepath.Join(dir, name))})
		r.run(time.Second)
		require.ErrorContains(t, r.err, cause)
		require.True(t, retry.IsPermanent(r.err), name)
	}
}

// The log is rotated as logrotate does with delaycompress, and the source may run, or be restarted,
// between any two of the renames.
func TestTailDeliversEveryLineOnceInOrder(t *testing.T) {
	root := t.TempDir()
	seeded.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		require.NoError(t, err)
		r := newTail(t, dir)
		r.room = rapid.SampledFrom([]int{16, 1 << 20}).Draw(t, "room")
		r.write(live, "")
		r.step(1)
		meanwhile := func() {
			switch rapid.IntRange(0, 5).Draw(t, "meanwhile") {
			case 0:
				r.step(rapid.IntRange(1, 4).Draw(t, "steps"))
			case 1:
				r.restart()
			case 2:
				r.run(settleTime + settleTime/5)
			}
		}
		lines := 0
		for rotations := range rapid.IntRange(1, 5).Draw(t, "rotations") {
			n := rapid.IntRange(0, 4).Draw(t, "lines")
			text := numbered(lines, lines+n)
			lines += n
			cut := rapid.IntRange(0, len(text)).Draw(t, "cut")
			r.append(live, text[:cut])
			meanwhile()
			for i := rotations; i >= 2; i-- {
				r.move(fmt.Sprintf("app.log.%d.gz", i), fmt.Sprintf("app.log.%d.gz", i+1))
				meanwhile()
			}
			if rotations > 0 {
				r.compress("app.log.1")
				meanwhile()
				r.move("app.log.1.gz", "app.log.2.gz")
			}
			r.move(live, "app.log.1")
			meanwhile()
			r.write(live, "")
			meanwhile()
			r.append("app.log.1", text[cut:])
		}
		r.append(live, numbered(lines, lines+1))
		require.Equal(t, numbered(0, lines+1), r.settle())
		require.Zero(t, r.gaps, r.log.String())
		r.requireReplay()
	})
}
