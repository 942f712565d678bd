package eventtime_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
)

// backlog returns a file with the first 630 of 1,200 seconds, which end in the middle of a minute, and
// the others as lines.
func backlog(t *testing.T) (path string, live []string) {
	var lines []string
	for second := range 1200 {
		lines = append(lines, strconv.Itoa(second))
	}
	path = filepath.Join(t.TempDir(), "old.log")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines[:630], "\n")), 0o600))
	return path, lines[630:]
}

func countMinutes(lines *dstream.DStream[string], options ...eventtime.WatermarkOption) *streamtest.Recording[string] {
	seconds, _ := eventtime.Assign(lines, func(line string) time.Time {
		second, _ := strconv.ParseInt(line, 10, 64)
		return time.Unix(second, 0)
	}, options...)
	return texts(eventtime.Count(seconds, func(string) string { return "all" }, eventtime.Tumbling(time.Minute)))
}

func fullMinutes(n int) (rows []string) {
	for minute := range n {
		rows = append(rows, fmt.Sprintf("all[%d,%d)=60", 60*minute, 60*minute+60))
	}
	return rows
}

func TestBackfillLeavesTheLastWindowOpenForALaterRun(t *testing.T) {
	path, live := backlog(t)
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	first := countMinutes(dstream.ReadFile(p.Context(), path), eventtime.WithOpenEnd())
	require.NoError(t, p.Start())
	require.NoError(t, p.Wait())

	p = p.Redeploy(dstream.WithDroppedState("ReadFile"))
	lines, in := dstream.NewPush[string](p.Context())
	second := countMinutes(lines)
	require.NoError(t, p.Start())
	require.NoError(t, in.Push(t.Context(), live...))
	in.Close()
	require.NoError(t, p.Wait())
	require.Zero(t, p.Context().Stats().Late)
	require.Equal(t, fullMinutes(20), append(first.Records(), second.Records()...))
}
func TestBackfillBesideALiveSourceLosesNothing(t *testing.T) {
	path, live := backlog(t)
	p := streamtest.New(time.Second)
	lines, in := dstream.NewPush[string](p.Context())
	out := countMinutes(dstream.ReadFile(p.Context(), path).Union(lines))
	require.NoError(t, p.Start())
	for piece := range slices.Chunk(live, 100) {
		require.NoError(t, in.Push(t.Context(), piece...))
		require.NoError(t, p.Advance(1))
	}
	in.Close()
	require.NoError(t, p.Wait())
	require.Zero(t, p.Context().Stats().Late)
	require.Equal(t, fullMinutes(20), out.Records())
}
