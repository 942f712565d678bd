package filesource

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/retry"
)

// "one\ntwo\n", in other formats than gzip.
const (
	asBzip2 = "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xa7\x14\x2b\x77\x00\x00\x02\xc1\x80\x00\x10\x02\x01\x84\x80\x20\x00\x21\x80\x0c\x02\x38\xf5\x1b\x8b\xb9\x22\x9c\x28\x48\x53\x8a\x15\xbb\x80"
	asXZ    = "\xfd\x37\x7a\x58\x5a\x00\x00\x00\xff\x12\xd9\x41\x02\x00\x21\x01\x16\x00\x00\x00\x74\x2f\xe5\xa3\x01\x00\x07\x6f\x6e\x65\x0a\x74\x77\x6f\x0a\x00\x00\x01\x18\x08\x40\xa5\x46\xac\x06\x72\x9e\x7a\x01\x00\x00\x00\x00\x00\x59\x5a"
	asZstd  = "\x28\xb5\x2f\xfd\x20\x08\x41\x00\x00one\ntwo\n"
	asLZ4   = "\x04\x22\x4d\x18\x60\x40\x82\x08\x00\x00\x80one\ntwo\n\x00\x00\x00\x00"
)

func archives(t *testing.T) (tarred, zipped string) {
	var a, b bytes.Buffer
	tape, folder := tar.NewWriter(&a), zip.NewWriter(&b)
	require.NoError(t, tape.WriteHeader(&tar.Header{Name: "empty", Mode: 0o600}))
	require.NoError(t, tape.Close())
	_, err := folder.Create("empty")
	require.NoError(t, err)
	require.NoError(t, folder.Close())
	return a.String(), b.String()
}

func TestSourcesKnowCompressionByContent(t *testing.T) {
	for name, data := range map[string]string{"a.txt": gzipped("one\ntwo\n"), "a.bz2": asBzip2, "a": asBzip2, "a.gz": asBzip2} {
		dir := t.TempDir()
		whole, all := newWhole(t, dir, name), newRig(t, dir, &Directory{Config: configFor(dir)})
		whole.room = 4
		whole.write(name, data)
		whole.step(1)
		whole.restart()
		whole.run(time.Second)
		require.NoError(t, whole.err, name)
		require.Equal(t, "one\ntwo\n", whole.text(), name)
		require.Equal(t, "one\ntwo\n", all.settle(), name)
		whole.requireReplay()
		all.requireReplay()
	}
}

func TestSourcesRefuseWhatIsNotTextByItsFormat(t *testing.T) {
	tarred, zipped := archives(t)
	for _, c := range []struct{ name, data, format string }{
		{"a.zst", asZstd, "zstd"}, {"a.xz", asXZ, "xz"}, {"a.log", asLZ4, "lz4"}, {"a.zip", zipped, "zip"},
		{"a.tar", tarred, "tar"}, {"a.tgz", gzipped(tarred), "tar"}, {"a.gz", gzipped(gzipped("one\n")), "gzip inside gzip"},
		{"a.parquet", "PAR1\x15\x04\n", "Parquet"},
	} {
		dir := t.TempDir()
		all := newRig(t, dir, &Directory{Config: configFor(dir)})
		all.write(c.name, c.data)
		require.Empty(t, all.settle(), c.name)
		require.Equal(t, 1, all.rejected)
		require.Contains(t, all.log.String(), "it is "+c.format)

		for _, r := range []*rig{newWhole(t, dir, c.name), newRig(t, dir, &Tail{Config: configFor(all.path(c.name))})} {
			r.run(time.Second)
			require.Empty(t, r.text())
			require.ErrorContains(t, r.err, r.path(c.name))
			require.True(t, retry.IsPermanent(r.err))
		}
	}
}

func TestTailRefusesALiveFileThatIsCompressed(t *testing.T) {
	r := newTail(t, t.TempDir())
	r.write(live, gzipped("one\n"))
	r.run(time.Second)
	require.ErrorContains(t, r.err, "compressed")
}

func TestTailDoesNotReadOldArchivesAgain(t *testing.T) {
	for _, names := range [][]string{
		{"app.log-202610", "app.log-202611", "app.log-202612"},
		{"app.log-2026-10", "app.log-2026-11", "app.log-2026-12"},
		{"app.log-31102026", "app.log-30112026", "app.log-01122026"},
		{"app.log.1", "app.log.2", "app.log.3"},
		{"app.log.1", "app.log.2"},
		{"app.9.log", "app.10.log", "app.11.log"},
	} {
		for _, packed := range []bool{false, true} {
			t.Run(fmt.Sprint(names, packed), func(t *testing.T) {
				upAndDown(t, func(t *testing.T, r *rig, pause func()) {
					last := names[len(names)-1]
					for _, name := range names[:len(names)-1] {
						r.write(name+".gz", gzipped("old\n"))
					}
					r.write(live, "one\n")
					r.settle()
					pause()
					r.append(live, "two\n")
					r.move(live, last)
					r.write(live, "three\n")
					if packed {
						r.compress(last)
					}
					require.Equal(t, "one\ntwo\nthree\n", r.settle())
					require.Zero(t, r.gaps)
				})
			})
		}
	}
}

func (r *rig) link(name, target string) {
	_ = os.Remove(r.path(name))
	if err := os.Symlink(target, r.path(name)); err != nil {
		r.t.(*testing.T).Skip("no symbolic links here:", err)
	}
}

func TestTailFindsRotatedFilesThroughALink(t *testing.T) {
	upAndDown(t, func(t *testing.T, r *rig, pause func()) {
		require.NoError(t, os.Mkdir(r.path("pods"), 0o700))
		r.link("hop", "pods/0.log")
		r.link(live, r.path("hop"))
		r.write("pods/0.log", "one\n")
		r.settle()
		pause()
		r.append("pods/0.log", "two\n")
		r.move("pods/0.log", "pods/0.log.20260102-100000")
		r.requireReplay() // while the link leads nowhere
		r.write("pods/0.log", "three\n")
		r.move("pods/0.log", "pods/0.log.20260102-110000")
		r.write("pods/0.log", "four\n")
		r.compress("pods/0.log.20260102-100000")
		require.Equal(t, "one\ntwo\nthree\nfour\n", r.settle())
		require.Zero(t, r.gaps)
		r.requireReplay()
	})
}

func TestTailFollowsALinkThatMovesFromFileToFile(t *testing.T) {
	for _, name := range []string{"app.log.%d", "logs/web-2026-01-0%d.log"} {
		upAndDown(t, func(t *testing.T, r *rig, pause func()) {
			require.NoError(t, os.Mkdir(r.path("logs"), 0o700))
			for i, text := range []string{"one\n", "two\n", "three\n"} {
				r.write(fmt.Sprintf(name, i+1), text)
				r.link(live, fmt.Sprintf(name, i+1))
				if i == 0 {
					r.settle()
					pause()
				}
			}
			require.Equal(t, "one\ntwo\nthree\n", r.settle())
			r.requireReplay()
		})
	}
}

func TestTailTellsApartFilesThatShareAHeader(t *testing.T) {
	const header = "#Fields: what\n"
	for rotations := range 3 {
		for _, lateArchive := range []bool{false, true} {
			t.Run(fmt.Sprint(rotations, lateArchive), func(t *testing.T) {
				upAndDown(t, func(t *testing.T, r *rig, pause func()) {
					r.write("app.log-20260101", header+"history\n")
					r.write(live, header)
					r.settle()
					pause()
					if lateArchive { // compressed by a program that does not keep the time
						r.write("app.log-20260101.gz", gzipped(header+"history\n"))
						r.remove("app.log-20260101")
					}
					want := header
					for i := range rotations {
						rotated := fmt.Sprintf("app.log-2026010%d", i+2)
						r.append(live, rotated+"\n")
						r.move(live, rotated)
						r.write(live, header)
						r.compress(rotated)
						want += rotated + "\n" + header
					}
					r.append(live, "last\n")
					require.Equal(t, want+"last\n", r.settle())
					require.Zero(t, r.gaps)
					r.requireReplay()
				})
			})
		}
	}
}

func TestTailReadsTheCopyOfALogThatHasItsHeaderAgain(t *testing.T) {
	r := newTail(t, t.TempDir())
	r.write(live, "header\n")
	r.settle()
	r.restart()
	r.write("app.log.1", "header\none\n")
	r.write(live, "header\ntwo\n")
	require.Equal(t, "header\none\nheader\ntwo\n", r.settle())
}
