package crashtest

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
)

var errDown = errors.New("the database is down")

// failing returns a function that returns err the first n times.
func failing(n int, err error) func() error {
	return func() error {
		if n--; n >= 0 {
			return err
		}
		return nil
	}
}

func TestOfTwoOutputsTheFailedOneGetsItsBatchAgainAndTheOtherNoDuplicate(t *testing.T) {
	for name, err := range map[string]error{"by a retry": errDown, "by a restart": dstream.Permanent(errDown)} {
		t.Run(name, func(t *testing.T) {
			m, first, second := newMachine(t), newTable(), newTable()
			words, in := dstream.NewPush[string](m.deploy())
			counts := text(totals(words))
			counts.WriteTo(first).Named("first")
			counts.WriteTo(second).Named("second")
			batch(m, in, "mill")
			second.before = failing(1, err)
			require.NoError(t, in.Push(ctx, "mill"))
			if ended := m.Advance(1); name == "by a restart" {
				require.ErrorIs(t, ended, errDown)
				require.ErrorContains(t, ended, "second")
			} else {
				require.NoError(t, ended)
			}
			batch(m, in, "mill")
			want := rows{1: {"(mill,1)"}, 2: {"(mill,2)"}, 3: {"(mill,3)"}}
			require.Equal(t, want, first.rows)
			require.Equal(t, want, second.rows)
			require.Equal(t, []int{3, 4}, []int{first.writes, second.writes})
		})
	}
}

func TestACommitWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	m, out := newMachine(t), newTable()
	out.after = failing(2, errDown)
	in := m.counter(out)
	batch(m, in, "mill")
	batch(m, in, "mill")
	m.cutPower()
	batch(m, in, "mill")
	require.Equal(t, rows{1: {"(mill,1)"}, 2: {"(mill,2)"}, 3: {"(mill,3)"}}, out.rows)
	require.Equal(t, 3, out.writes)
}

func TestAnEmptyBatchIsNotWritten(t *testing.T) {
	m, out := newMachine(t), newTable()
	m.counter(out)
	m.advance(3)
	require.Zero(t, out.writes)
}

func TestAPanickingSinkEndsTheJobAndGetsTheBatchAfterTheRestart(t *testing.T) {
	m, out := newMachine(t), newTable()
	out.before = func() error { panic("a bug in the sink") }
	in := m.counter(out)
	m.start()
	require.NoError(t, in.Push(ctx, "mill"))
	require.ErrorAs(t, m.Advance(1), new(*dstream.PanicError))
	out.before = nil
	m.start()
	require.Equal(t, rows{1: {"(mill,1)"}}, out.rows)
}

// sleepyClock tells of each wait that is set on it by a retry, and then passes that time.
type sleepyClock struct {
	*actortest.Clock
	waits chan time.Duration
}

func (c sleepyClock) At(t time.Time, f func()) func() {
	// Ticks lie an hour apart, and the wait for a seal is a quarter of a second.
	if wait := t.Sub(c.Now()); wait > 0 && wait < time.Minute && wait != 250*time.Millisecond {
		c.waits <- wait
		defer c.Advance(wait)
	}
	return c.Clock.At(t, f)
}

func TestAFailingSinkIsTriedWithCappedBackoff(t *testing.T) {
	clock, out := sleepyClock{actortest.NewClock(time.Unix(0, 0)), make(chan time.Duration, 100)}, newTable()
	out.before = failing(8, errDown)
	job := dstream.NewContext(time.Hour, dstream.WithClock(clock), dstream.WithBatchLimit(1), dstream.WithLogger(slog.New(slog.DiscardHandler)))
	dstream.Queue(job, []string{"mill"}).WriteTo(out)
	require.NoError(t, job.Start())
	clock.Advance(time.Hour)
	require.NoError(t, job.Wait(ctx))

	close(clock.waits)
	var waits []int64
	for wait := range clock.waits {
		waits = append(waits, wait.Milliseconds())
	}
	require.Equal(t, []int64{100, 200, 400, 800, 1600, 3200, 5000, 5000}, waits)
	require.Equal(t, rows{3600: {"mill"}}, out.rows)
	require.EqualValues(t, 8, job.Stats().Restarts)
}

func TestRowsKeptForARetryCountTowardRetention(t *testing.T) {
	m, out := newMachine(t), newTable()
	out.before = failing(1, errDown)
	in := m.counter(out, dstream.WithRetention(8))
	m.start()
	require.NoError(t, in.Push(ctx, "mill"))
	err := m.Advance(1)
	require.ErrorIs(t, err, errDown)
	require.ErrorContains(t, err, "WithRetention")
}

func TestASinkThatDoesNotBelongToTheCheckpointIsRefusedAtEveryStart(t *testing.T) {
	for _, c := range []struct {
		name, says string
		spoil      func(m *machine, out *table, oldFiles map[string]string, oldCommit dstream.Commit)
	}{
		{"emptied sink", "no longer has that commit", func(_ *machine, out *table, _ map[string]string, _ dstream.Commit) {
			out.last = dstream.Commit{}
		}},
		{"sink from a backup", "no longer has that commit", func(_ *machine, out *table, _ map[string]string, old dstream.Commit) {
			out.last = old
		}},
		{"checkpoint from a backup", "old copy", func(m *machine, _ *table, old map[string]string, _ dstream.Commit) { m.restore(old) }},
		{"fresh checkpoint", "last written by job", func(m *machine, _ *table, _ map[string]string, _ dstream.Commit) { m.restore(nil) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			m, out := newMachine(t), newTable()
			in := m.counter(out)
			batch(m, in, "mill")
			oldFiles, oldCommit := m.files(), out.last
			batch(m, in, "mill")
			m.kill()
			c.spoil(m, out, oldFiles, oldCommit)
			require.NoError(t, m.Jump(time.Minute))
			for range 3 {
				err := m.Advance(1)
				require.ErrorIs(t, err, dstream.ErrSinkMismatch)
				require.ErrorContains(t, err, c.says)
			}
			require.Equal(t, 2, out.writes)
		})
	}
}

func TestAJobWithoutACheckpointLeavesItsSinkToTheNext(t *testing.T) {
	out := newTable()
	p := streamtest.New(time.Second)
	streamtest.Batches(p, []string{"first"}).WriteTo(out)
	require.NoError(t, p.Advance(1))
	require.NoError(t, p.Close())

	m := newMachine(t)
	require.NoError(t, m.Jump(time.Minute))
	batch(m, m.counter(out), "mill")
	require.Equal(t, rows{1: {"first"}, 61: {"(mill,1)"}}, out.rows)
}
