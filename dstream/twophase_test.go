package dstream_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/memstore"
)

// depot is a TwoPhaseSink whose tickets are indexes of what it has staged.
type depot struct {
	mu        sync.Mutex
	staged    [][]int
	visible   []int
	commits   []dstream.Turn
	recovered [][]int
	failures  int // how many commits take effect and then fail
}

func (d *depot) Recover(_ context.Context, _ dstream.Turn, tickets []int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.recovered = append(d.recovered, slices.Clone(tickets))
	return nil
}

func (d *depot) Stage(_ context.Context, _ dstream.Turn, rows []int) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.staged = append(d.staged, slices.Clone(rows))
	return len(d.staged) - 1, nil
}

func (d *depot) Commit(_ context.Context, turn dstream.Turn, tickets []int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.commits = append(d.commits, turn)
	for _, ticket := range tickets {
		d.visible, d.staged[ticket] = append(d.visible, d.staged[ticket]...), nil
	}
	if d.failures > 0 {
		d.failures--
		return errors.New("the answer was lost")
	}
	return nil
}

func (d *depot) rows() []int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(slices.Values(d.visible))
}

// rollingDepot keeps its tickets open until the job stops.
type rollingDepot struct{ *depot }

func (rollingDepot) Roll(_ context.Context, turn dstream.Turn, open []int) (ready, kept []int, _ error) {
	if !turn.Last {
		return nil, nil, nil
	}
	return open, nil, nil
}

func TestTwoPhasesCommitOnlyWhatWasCheckpointed(t *testing.T) {
	p, d := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()), dstream.WithWorkers(1)), &depot{}
	dstream.WriteInTwoPhases(streamtest.Batches(p, []int{1, 2}, []int{3}), d)
	require.NoError(t, p.Advance(1))
	require.NoError(t, p.CrashInBatch())
	require.Equal(t, []int{1, 2}, d.rows())

	require.NoError(t, p.Start())
	require.NoError(t, p.Close())
	require.Equal(t, []int{1, 2, 3}, d.rows())
	require.Equal(t, [][]int{nil, {3}, nil}, d.staged, "the ticket of the batch that crashed is never committed")
	require.Equal(t, []int{0}, d.recovered[1])
	require.Len(t, d.commits, 3)
	for i, want := range []struct {
		second int64
		again  bool
	}{{1, false}, {1, true}, {2, false}} {
		require.Equal(t, want.second, d.commits[i].Time.Unix())
		require.Equal(t, want.again, d.commits[i].Again)
	}
}

func TestTwoPhasesTryACommitAgainAndNeedNoCheckpoint(t *testing.T) {
	p, d := streamtest.New(time.Second), &depot{failures: 1}
	dstream.WriteInTwoPhases(streamtest.Batches(p, []int{1, 2}), d)
	require.NoError(t, p.Run(3))
	require.Equal(t, []int{1, 2}, d.rows())
	require.Len(t, d.commits, 2)
	require.True(t, d.commits[1].Again)
}

func TestOpenTicketsOutlastACrashAndAChangeOfWorkers(t *testing.T) {
	p, d := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir()), dstream.WithWorkers(3)), &depot{}
	deploy := func(to dstream.TwoPhaseSink[int, int]) {
		dstream.WriteInTwoPhases(streamtest.Batches(p, []int{1, 2, 3}, []int{4, 5, 6}, []int{7}).Repartition(3), to)
	}
	deploy(rollingDepot{d})
	require.NoError(t, p.Run(2))
	require.Empty(t, d.rows())

	p = p.Redeploy()
	deploy(d)
	require.ErrorContains(t, p.Start(), "no longer a Roller")

	p = p.Redeploy(dstream.WithWorkers(2))
	deploy(rollingDepot{d})
	require.NoError(t, errors.Join(p.Advance(1), p.Close()))
	require.Equal(t, []int{1, 2, 3, 4, 5, 6, 7}, d.rows())
}

// slowDepot takes 20 s to roll, and as long to commit.
type slowDepot struct{ rollingDepot }

func (d slowDepot) Roll(ctx context.Context, turn dstream.Turn, open []int) (ready, kept []int, _ error) {
	if err := memstore.Sleep(ctx, 20*time.Second); err != nil {
		return nil, nil, err
	}
	return d.rollingDepot.Roll(ctx, turn, open)
}

func (d slowDepot) Commit(ctx context.Context, turn dstream.Turn, tickets []int) error {
	if err := memstore.Sleep(ctx, 20*time.Second); err != nil {
		return err
	}
	return d.depot.Commit(ctx, turn, tickets)
}

func TestAStopWaitsForALongRollAndCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, d := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{})), &depot{}
		dstream.WriteInTwoPhases(streamtest.Batches(p, []int{1}), slowDepot{rollingDepot{d}})
		require.NoError(t, errors.Join(p.Advance(1), p.Close()))
		require.Equal(t, []int{1}, d.rows())
	})
}

func TestAStopFinishesOpenTicketsBetweenTwoSlides(t *testing.T) {
	p, d := streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir())), &depot{}
	numbers, input := dstream.NewPush[int](p.Context())
	dstream.WriteInTwoPhases(dstream.Window(numbers, 3*time.Second, 3*time.Second), rollingDepot{d})
	require.NoError(t, p.Start())
	require.NoError(t, input.Push(t.Context(), 1))
	require.NoError(t, errors.Join(p.Advance(3), p.Close()))
	require.Equal(t, []int{1}, d.rows())
}
