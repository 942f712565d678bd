package dstream_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestFileSinksWriteAReplayedBatchOnceOnOtherWorkers(t *testing.T) {
	out := t.TempDir()
	build := func(p *streamtest.Pipeline) *streamtest.Pipeline {
		counts := dstream.CountByValue(streamtest.Batches(p, strings.Fields("a b a c"), nil, []string{"d"}))
		counts.WriteTo(dstream.TextSink[dstream.Pair[string, int]](out)).Named("1-text")
		counts.WriteTo(dstream.JSONSink[dstream.Pair[string, int]](out)).Named("2-json")
		return p
	}
	p := build(streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()), dstream.WithWorkers(4)))
	require.NoError(t, p.CrashInBatch())
	before := sinkFiles(t, out)
	require.Len(t, before, 2)
	require.ElementsMatch(t, []string{"(a,2)", "(b,1)", "(c,1)"}, strings.Fields(before[0]))

	p = build(p.Redeploy(dstream.WithWorkers(1)))
	require.NoError(t, p.Advance(3))
	require.NoError(t, p.Close())
	require.Equal(t, append(before, "(d,1)\n", `{"key":"d","value":1}`+"\n"), sinkFiles(t, out))
}

func TestAFileSinkThatFailedGetsItsBatchAgainAndTheOtherNoDuplicate(t *testing.T) {
	first, second := t.TempDir(), filepath.Join(t.TempDir(), "blocked")
	require.NoError(t, os.WriteFile(second, nil, 0o600))
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	numbers := streamtest.Batches(p, []int{1}, []int{2})
	numbers.WriteTo(dstream.TextSink[int](first)).Named("first")
	numbers.WriteTo(dstream.TextSink[int](second)).Named("second")
	require.ErrorContains(t, p.Advance(1), second)
	require.Equal(t, []string{"1\n"}, sinkFiles(t, first))

	require.NoError(t, os.Remove(second))
	require.NoError(t, p.Advance(1))
	require.NoError(t, p.Close())
	require.Equal(t, []string{"1\n", "2\n"}, sinkFiles(t, first))
	require.Equal(t, []string{"1\n", "2\n"}, sinkFiles(t, second))
}

func TestAFileSinkFollowsAJobWithoutACheckpointAndNoOtherOne(t *testing.T) {
	out := t.TempDir()
	run := func(n int, options ...dstream.Option) error {
		p := streamtest.New(time.Second, options...)
		streamtest.Batches(p, []int{n}).WriteTo(dstream.TextSink[int](out))
		if err := p.Advance(1); err != nil {
			return err
		}
		return p.Close()
	}
	require.NoError(t, run(1))
	require.NoError(t, run(2, dstream.WithCheckpoint(t.TempDir())))
	require.ErrorIs(t, run(3, dstream.WithCheckpoint(t.TempDir())), dstream.ErrSinkMismatch)
	require.Equal(t, []string{"1\n", "2\n"}, sinkFiles(t, out), "the same batch time overwrites nothing")
}

func TestJSONSinkEndsTheJobOnARecordThatIsNotJSON(t *testing.T) {
	out, p := t.TempDir(), streamtest.New(time.Second)
	streamtest.Batches(p, []float64{1, math.Inf(1)}).WriteTo(dstream.JSONSink[float64](out))
	require.ErrorContains(t, p.Advance(1), "float64 cannot be written as JSON")
	require.Empty(t, sinkFiles(t, out))
}
