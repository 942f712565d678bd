package crashtest

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

var writeFixture = flag.String("write-fixture", "", "a new `directory`, in which to leave a killed job's checkpoint and sinks")

// fixtureJob is the program that wrote testdata/v1, with what lies outside its checkpoint.
type fixtureJob struct {
	*streamtest.Pipeline
	in       *dstream.Pusher[string]
	consumer *consumer
	records  *dstream.Remembered[string]
	out      results
}

func newFixtureJob(dir string, workers int) *fixtureJob {
	j := &fixtureJob{Pipeline: streamtest.New(time.Second, dstream.WithCheckpoint(dir), dstream.WithWorkers(workers)), out: newResults()}
	var pushed, consumed *dstream.DStream[string]
	pushed, j.in = dstream.NewPush[string](j.Context())
	consumed, j.consumer = newTopic().consume(j.Context())
	records := pushed.Union(consumed).Named("records")
	j.records = dstream.Remember(records, time.Hour)
	j.out.of(records)
	return j
}

// sinks names the tables as the fixture's files do.
func (j *fixtureJob) sinks() map[string]*table {
	return map[string]*table{"input.json": j.out.input, "state.json": j.out.state, "windows.json": j.out.windows}
}

type storedTable struct {
	Rows rows
	Last dstream.Commit
}

// The fixture's job was killed halfway through a slide, with three batches in its checkpoint, the
// fourth written to its sinks but not checkpointed, and input of both kinds that no batch had taken.
var (
	fixturePushed = [][]string{{"mill#1", "race#2"}, {"mill#3"}, {"wheel#4", "wässer#5"}, {"race#6"}, {"stone#7"}}
	fixtureTopic  = []string{"mill#a", "stone#b", "mill#c", "wheel#d", "race#e"}
)

func TestWriteFixture(t *testing.T) {
	if *writeFixture == "" {
		t.Skip("give -write-fixture to record a new format version")
	}
	require.NoError(t, os.Mkdir(*writeFixture, 0o777))
	j := newFixtureJob(filepath.Join(*writeFixture, "checkpoint"), 2)
	feed := func(i int) error {
		j.consumer.append("p0", fixtureTopic[i])
		if err := j.consumer.poll(); err != nil {
			return err
		}
		return j.in.Push(ctx, fixturePushed[i]...)
	}
	require.NoError(t, j.Start())
	for i := range 3 {
		require.NoError(t, feed(i))
		require.NoError(t, j.Advance(1))
	}
	require.NoError(t, feed(3))
	j.out.input.after = func() error { return dstream.Permanent(feed(4)) }
	require.NoError(t, j.CrashInBatch())
	for name, sink := range j.sinks() {
		data, err := json.Marshal(storedTable{sink.rows, sink.last})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(*writeFixture, name), append(data, '\n'), 0o600))
	}
}

func TestAVersion1JobGoesOnAsIfUninterrupted(t *testing.T) {
	const fixture = "testdata/v1"
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(fixture, "checkpoint"))))
	j := newFixtureJob(dir, 3)
	j.consumer.append("p0", fixtureTopic...)
	for name, sink := range j.sinks() {
		data, err := os.ReadFile(filepath.Join(fixture, name))
		require.NoError(t, err)
		var stored storedTable
		require.NoError(t, json.Unmarshal(data, &stored))
		sink.rows, sink.last = stored.Rows, stored.Last
	}

	require.NoError(t, j.Jump(4*time.Second))
	require.NoError(t, j.Start())
	require.NoError(t, j.consumer.poll())
	require.NoError(t, j.in.Push(ctx, "mill#8"))
	require.NoError(t, j.Advance(8)) // until every window is empty again
	remembered := recalled(t, j.records)
	require.NoError(t, j.Crash())

	require.Equal(t, rows{
		1: {"mill#1", "mill#a", "race#2"}, 2: {"mill#3", "stone#b"}, 3: {"mill#c", "wheel#4", "wässer#5"},
		4: {"race#6", "wheel#d"}, 5: {"mill#8", "race#e", "stone#7"},
	}, j.out.input.rows)
	require.ElementsMatch(t, j.out.input.rows.all(), remembered)
	require.Contains(t, j.out.state.rows[5], "totals (mill,5)")
	require.Contains(t, j.out.windows.rows[6], "count 13")
	j.out.requireUninterrupted(t, 12)
}
