package eventtime_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/eventcases"
)

type visits = eventtime.Keyed[string, int, string]

func visit(k *visits, _ click) {
	n, _ := k.Get()
	k.Update(n + 1)
}

func TestBatchTimerFiresOnceAfterItsDataAndAcrossARestart(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	clicks, _ := eventtime.Assign(streamtest.Batches(p, []click{{"ann", 1}}, []click{{"ann", 2}, {"bob", 2}}), click.time)
	out := streamtest.Record(eventtime.Process(clicks, click.user, func(k *visits, c click) {
		if visit(k, c); c == (click{"ann", 1}) {
			k.SetBatchTimer("report", k.BatchTime().Add(time.Second))
		} else if c.User == "bob" {
			k.SetBatchTimer("report", k.BatchTime().Add(time.Minute))
		}
	}, func(k *visits, _ eventtime.Timer) {
		n, _ := k.Get()
		k.Emit(fmt.Sprint(k.Key(), n, " at ", k.BatchTime().Unix()))
	}).Records())
	require.NoError(t, p.Run(3))
	require.NoError(t, p.Jump(time.Hour))
	require.NoError(t, p.Run(2))
	require.NoError(t, p.Run(2))
	require.Equal(t, []string{"ann2 at 2", "bob1 at 62"}, out.Records())
}

func TestStateIsReleasedAsTheWatermarkPasses(t *testing.T) {
	p := streamtest.New(time.Second)
	clicks, _ := eventtime.Assign(streamtest.Batches(p, []click{{"ann", 1}, {"bob", 2}}, []click{{"end", 100}}), click.time)
	early := clicks.Filter(func(c click) bool { return c.User != "end" })
	streamtest.Record(eventtime.Deduplicate(early, click.user, time.Minute).Records())
	streamtest.Record(eventtime.Join(early, early, click.user, click.user, 0, time.Minute).Records())
	streamtest.Record(eventtime.Count(early, click.user, eventtime.Sessions(time.Minute)).Records())
	streamtest.Record(eventtime.Process(early, click.user, visit, nil, eventtime.WithExpiry(time.Minute)).Records())
	listener := p.Context().Listen(nil)
	holding := func() (kinds []string) {
		for _, op := range listener.Status().Operators {
			if op.StateSize > 0 && op.Kind != "Assign" && !op.Source {
				kinds = append(kinds, op.Kind)
			}
		}
		return kinds
	}
	require.NoError(t, p.Advance(1))
	require.Equal(t, []string{"Deduplicate", "Join", "Count", "Process"}, holding())
	require.NoError(t, p.Run(1))
	require.Empty(t, holding())
}

func TestAnotherWindowIsRefusedByName(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()))
	countTens(streamtest.Batches(p, []click{{"ann", 1}}))
	require.NoError(t, p.Run(1))
	p = p.Redeploy()
	clicks, _ := eventtime.Assign(streamtest.Batches[click](p), click.time)
	streamtest.Record(eventtime.Count(clicks, click.user, eventtime.Tumbling(time.Minute)).Records())
	err := p.Start()
	require.ErrorIs(t, err, dstream.ErrIncompatible)
	require.ErrorContains(t, err, `"Count"`)
}

var writeFixture = flag.String("write-fixture", "", "a new `directory` for the checkpoints of a new format version")

// Each fixture is a case's checkpoint after its first two batches.
func TestVersion1StateGoesOn(t *testing.T) {
	recorded, err := eventcases.Spark()
	require.NoError(t, err)
	left, right := recorded[4].Left, recorded[4].Right
	for name, c := range map[string]eventcases.Case{
		"sliding":  {Op: "windows", Size: 20_000, Slide: 5_000},
		"sessions": {Op: "windows", Gap: 5_000},
		"dedupe":   {Op: "dedupe", Gap: 20_000},
		"timers":   {Op: "timers", Gap: 20_000},
		"join":     {Op: "full", To: 4_000, Right: right},
	} {
		c.Left, c.Lateness = left, 9_000
		if *writeFixture != "" {
			p := streamtest.New(eventcases.Interval, dstream.WithCheckpoint(filepath.Join(*writeFixture, name)), dstream.WithWorkers(2))
			c.Build(p.Context())
			require.NoError(t, p.Run(2))
		}
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata/v1", name))))
		p := streamtest.New(eventcases.Interval, dstream.WithCheckpoint(dir), dstream.WithWorkers(3))
		outcome := c.Build(p.Context())
		require.NoError(t, p.Jump(2*eventcases.Interval))
		require.NoError(t, p.Run(2))
		require.Equal(t, append([][]string{nil, nil}, c.Model().Rows[2:]...), outcome().Rows, name)
	}
}

func TestCancelledTimerDoesNotFire(t *testing.T) {
	p := streamtest.New(time.Second)
	clicks, _ := eventtime.Assign(streamtest.Batches(p, []click{{"ann", 1}, {"bob", 1}}, []click{{"ann", 2}}), click.time)
	out := streamtest.Record(eventtime.Process(clicks, click.user, func(k *visits, c click) {
		if k.SetEventTimer("later", time.Unix(100, 0)); c.Second == 2 {
			k.CancelTimer("later")
		}
	}, func(k *visits, _ eventtime.Timer) { k.Emit(k.Key()) }).Records())
	require.NoError(t, p.Advance(2))
	require.NoError(t, p.Close())
	require.Equal(t, []string{"bob"}, out.Records())
}
