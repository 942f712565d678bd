package crashtest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/seeded"
	"github.com/millrace/millrace/rdd"
)

func TestRestartsChangeNoResult(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m, out := newMachine(t), newResults()
		var in *dstream.Pusher[string]
		var sent []string
		boot := func() {
			var records *dstream.DStream[string]
			records, in = dstream.NewPush[string](m.deploy(dstream.WithWorkers(rapid.IntRange(1, 5).Draw(t, "workers"))))
			out.of(records)
			m.start()
		}
		boot()
		for _, action := range rapid.SliceOfN(rapid.IntRange(0, 11), 1, 40/min(thinning, 4)).Draw(t, "actions") {
			switch action {
			case 0:
				m.cutPower()
				boot()
			case 1:
				require.NoError(t, m.CrashInBatch())
				boot()
			case 2:
				require.NoError(t, m.Close())
				require.NoError(t, m.Jump(time.Second)) // the stop ran the next batch early
				boot()
			case 3, 4, 5, 6:
				m.advance(1)
			default:
				sent = append(sent, fmt.Sprintf("%s#%d", rapid.StringMatching("[a-e]{1,2}").Draw(t, "word"), len(sent)))
				require.NoError(t, in.Push(ctx, sent[len(sent)-1]))
			}
		}
		m.advance(2)
		m.kill()
		require.ElementsMatch(t, sent, out.input.rows.all())
		out.requireUninterrupted(t, m.Now().Unix())
	})
}

func TestARestartHalfwayThroughALongWindowGivesTheWholeWindow(t *testing.T) {
	m, out := newMachine(t), newTable()
	words, in := dstream.NewPush[string](m.deploy())
	text(dstream.ReduceByKeyAndWindow(ones(words), add, time.Hour, time.Hour)).WriteTo(out)
	batch(m, in, "mill", "race")
	require.NoError(t, m.Jump(30*time.Minute))
	batch(m, in, "mill")
	require.NoError(t, in.Push(ctx, "mill"))
	m.cutPower()
	batch(m, in, "wheel")
	require.NoError(t, m.Jump(45*time.Minute))
	require.Equal(t, rows{3600: {"(mill,3)", "(race,1)", "(wheel,1)"}}, out.rows)
}

func TestAReplayedBatchHasTheSameTimeAndInput(t *testing.T) {
	m := newMachine(t)
	words, in := dstream.NewPush[string](m.deploy())
	var runs []string
	words.ForeachRDD(func(ctx context.Context, r *rdd.RDD[string], at time.Time) error {
		records, err := r.Collect(ctx)
		runs = append(runs, fmt.Sprint(at.Unix(), records))
		return err
	})
	batch(m, in, "a")
	require.NoError(t, in.Push(ctx, "b", "c"))
	require.NoError(t, m.CrashInBatch())
	batch(m, in, "d")
	require.Equal(t, []string{"1 [a]", "2 [b c]", "2 [b c]", "3 [d]"}, runs)
}

const day = 24 * time.Hour

func TestADayOfDowntimeQueuesNoDayOfTicks(t *testing.T) {
	m, out := newMachine(t), newTable()
	in := m.counter(out)
	batch(m, in, "mill")
	require.NoError(t, in.Push(ctx, "mill"))
	m.cutPower()
	require.NoError(t, m.Jump(day))
	batch(m, in, "mill")
	require.Equal(t, rows{1: {"(mill,1)"}, 86401: {"(mill,2)"}, 86402: {"(mill,3)"}}, out.rows)
	require.EqualValues(t, 3, m.Context().Stats().Batches)
}

// A sender that never pauses must not keep a window filled, and so its ticks due, through the whole gap.
// What it sends is logged, and goes to the first batch of the present.
func TestInputWaitsWhileAWindowCatchesUp(t *testing.T) {
	for name, c := range map[string]struct {
		down    bool
		seconds int64
	}{"after downtime": {true, 86400}, "after a short downtime": {true, 5}, "after a step of the clock": {false, 86400}} {
		t.Run(name, func(t *testing.T) {
			m, out := newMachine(t), newTable()
			words, in := dstream.NewPush[string](m.deploy())
			dstream.Window(words, 3*time.Second, time.Second).WriteTo(out)
			words.ForeachRDD(func(ctx context.Context, _ *rdd.RDD[string], at time.Time) error {
				if at.Unix() == 1 || at.Unix() > c.seconds {
					return nil
				}
				return in.TryPush(ctx, fmt.Sprint("pushed at ", at.Unix()))
			})
			batch(m, in, "old")
			if c.down {
				m.cutPower()
			}
			require.NoError(t, m.Jump(time.Duration(c.seconds)*time.Second))
			batch(m, in, "new")
			require.Equal(t, rows{
				1: {"old"}, 2: {"old"}, 3: {"old"},
				c.seconds + 1: {"pushed at 2", "pushed at 3"}, c.seconds + 2: {"new", "pushed at 2", "pushed at 3"},
			}, out.rows)
		})
	}
}

func TestAClockSteppedBackNeitherStallsNorOverwrites(t *testing.T) {
	m, out := newMachine(t), newTable()
	require.NoError(t, m.Jump(day))
	batch(m, m.counter(out), "mill")
	m.cutPower()

	m.base = streamtest.New(time.Second) // its clock is a day behind
	in := m.counter(out)
	batch(m, in, "mill")
	batch(m, in, "mill")
	require.Equal(t, rows{86401: {"(mill,1)"}, 86402: {"(mill,2)"}, 86403: {"(mill,3)"}}, out.rows)
}

func TestStopsInQuickSuccessionNeverReuseABatchTime(t *testing.T) {
	m, out := newMachine(t), newTable()
	for range 4 {
		in := m.counter(out)
		m.start()
		require.NoError(t, in.Push(ctx, "mill"))
		require.NoError(t, m.Close())
	}
	require.Equal(t, rows{1: {"(mill,1)"}, 2: {"(mill,2)"}, 3: {"(mill,3)"}, 4: {"(mill,4)"}}, out.rows)
}
