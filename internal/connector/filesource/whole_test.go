package filesource

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/internal/testing/seeded"
)

func newWhole(t tester, dir, name string) *rig {
	return newRig(t, dir, &Whole{Config: configFor(filepath.Join(dir, name))})
}

func TestWholeGivesTheSameLinesWhereverItIsRestarted(t *testing.T) {
	const maxLine = 6
	dir, ending := t.TempDir(), regexp.MustCompile("\r\n|\r|\n")
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching("\ufeff?([ab]{0,8}(\n|\r\n|\r)){0,12}[ab]{0,8}").Draw(t, "text")
		var want strings.Builder
		all := ending.Split(strings.TrimPrefix(text, "\ufeff"), -1)
		for i, line := range all {
			if len(line) <= maxLine && (line != "" || i < len(all)-1) {
				want.WriteString(line + "\n")
			}
		}
		name := rapid.SampledFrom([]string{"f", "f.gz"}).Draw(t, "name")
		if name == "f.gz" {
			text = gzipped(text)
		}
		r := newWhole(t, dir, name)
		r.source.(*Whole).Lines.MaxLine, r.room = maxLine, rapid.IntRange(1, 20).Draw(t, "room")
		r.write(name, text)
		for _, steps := range rapid.SliceOfN(rapid.IntRange(1, 3), 0, 6).Draw(t, "steps") {
			r.step(steps)
			r.restart()
		}
		r.run(time.Second)
		require.True(t, r.ended)
		require.NoError(t, r.err)
		require.Equal(t, want.String(), r.text())
		require.Empty(t, r.lags)
		r.requireReplay()
	})
}

func TestWholeFailsForGoodAndNamesTheFile(t *testing.T) {
	packed := gzipped("one\ntwo")
	for _, c := range []struct{ name, text, cause string }{
		{"missing", "", "open "},
		{"cut.gz", packed[:len(packed)-4], "cut short"},
		{"wide", "\xfe\xff\x00a", "UTF-16"},
	} {
		r := newWhole(t, t.TempDir(), c.name)
		if c.text != "" {
			r.write(c.name, c.text)
		}
		r.run(time.Second)
		require.ErrorContains(t, r.err, c.cause)
		require.ErrorContains(t, r.err, r.path(c.name))
		require.True(t, retry.IsPermanent(r.err))
		require.NotContains(t, r.text(), "two", "half a line must not pass for a whole one")
	}
}

func TestWholeRefusesAnotherFileThanTheCheckpoints(t *testing.T) {
	r := newWhole(t, t.TempDir(), "f")
	r.write("f", "one\n")
	r.run(time.Second)
	r.restart()
	r.write("f", "two\nthree\n")
	r.run(time.Second)
	require.ErrorContains(t, r.err, "not what was read before")
	require.True(t, retry.IsPermanent(r.err))
}

// The fixture is the position after the CR of line 199 of lines.txt, as a checkpoint holds it.
func TestVersion1PositionIsResumed(t *testing.T) {
	positions, err := codec.For[Position]()
	require.NoError(t, err)
	schema, err := os.ReadFile("testdata/v1/schema")
	require.NoError(t, err)
	require.NoError(t, codec.Compatible(string(schema), positions.Schema()))
	stored, err := os.ReadFile("testdata/v1/position")
	require.NoError(t, err)
	var at Position
	require.NoError(t, positions.Decode(stored, &at))

	r := newWhole(t, "testdata/v1", "lines.txt")
	r.positions[onlyPartition] = at
	r.run(time.Second)
	require.NoError(t, r.err)
	require.Equal(t, numbered(200, 203), r.text())
	runs, err := r.source.Reread(t.Context(), Span{To: at})
	require.NoError(t, err)
	require.Equal(t, numbered(0, 200), strings.Join(runs, ""))
}

// The fixture is the position after the header of app.log, which followed a file with the text of prior.
func TestVersion2PositionIsResumed(t *testing.T) {
	positions, err := codec.For[Position]()
	require.NoError(t, err)
	stored, err := os.ReadFile("testdata/v2/position")
	require.NoError(t, err)
	var at Position
	require.NoError(t, positions.Decode(stored, &at))

	r := newTail(t, t.TempDir())
	r.write("app.log.2.gz", gzipped("header\nprior\n"))
	r.write("app.log.1.gz", gzipped("header\none\n"))
	r.write(live, "header\n")
	r.positions[onlyPartition] = at
	require.Equal(t, "one\nheader\n", r.settle())
}
