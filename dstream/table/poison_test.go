package table_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/dstream/table"
	"github.com/millrace/millrace/internal/testing/memstore"
)

func lastDigit(n int) int { return n % 10 }

// failOn returns a function that panics on one number, and returns any other.
func failOn(poison int) func(int) int {
	return func(n int) int {
		if n == poison {
			panic("poison")
		}
		return n
	}
}

func TestFoldGoesOnWithoutAPoisonRecord(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}), dstream.WithWorkers(2))
	numbers := streamtest.Batches(p, []int{1, 21, 11, 99}, []int{21, 31, 5, 2})
	sums := table.Fold(numbers, func(n int) int { return lastDigit(failOn(99)(n)) }, func(sum, n int) int { return sum + failOn(5)(failOn(21)(n)) })
	recording, view := streamtest.Record(table.DeadLetters(numbers, sums)), sums.View()
	require.NoError(t, errors.Join(p.CrashInBatch(), p.Advance(1)))
	assert.Equal(t, map[int]int{1: 43, 2: 2}, maps.Collect(view.All()))
	var letters []int
	for _, letter := range recording.Records() {
		letters = append(letters, letter.Record)
	}
	assert.ElementsMatch(t, []int{21, 99, 21, 5}, letters)
	require.NoError(t, p.Close())
}

func TestMapHasNoRowWhereItsFunctionPanics(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
	latest := table.Latest(streamtest.Batches(p, []int{1}, []int{11}, nil, []int{21}), lastDigit)
	checked := table.Map(latest, func(_, n int) int { return failOn(11)(n) }).OnError(dstream.Skip)
	sum := table.Aggregate(checked, func(_, _ int) int { return 0 }, func(a, n int) int { return a + n }, func(a, n int) int { return a - n }).View()
	probes := streamtest.Batches(p, []int{1}, []int{1}, []int{1, 7}, []int{7, 1}).Named("probes")
	joined := streamtest.Record(table.JoinStream(probes, checked, failOn(7)).OnError(dstream.Skip))
	for _, want := range []map[int]int{{0: 1}, {}, {}, {0: 21}} {
		require.NoError(t, p.Advance(1))
		assert.Equal(t, want, maps.Collect(sum.All()))
	}
	require.NoError(t, p.Close())
	assert.Equal(t, fmt.Sprint([][]dstream.Joined[int, int]{{{Left: 1, Right: 1}}, nil, nil, {{Left: 1, Right: 21}}}), fmt.Sprint(joined.Batches()[:4]))
	assert.EqualValues(t, 3, p.Context().Stats().Rejected)
}

func TestTablesThatTakeRowsBackLeavePoisonOut(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}), dstream.WithWorkers(2))
	rows := table.Latest(streamtest.Batches(p, []int{1, 2}, []int{11}, []int{21}), lastDigit)
	check := failOn(11)
	group := func(_, _ int) int { return 0 }
	sum := table.Aggregate(rows, group, func(a, n int) int { return a + check(n) }, func(a, n int) int { return a - check(n) }).OnError(dstream.Skip).View()
	top := table.TopN(rows, group, 1, func(a, b int) int { return check(b) - check(a) }).OnError(dstream.Skip).View()
	joined := table.JoinForeignKey(rows, rows, func(_, n int) int { return 2 + 0*check(n) }).OnError(dstream.Skip).View()
	for _, want := range []struct{ sum, top, joined int }{{3, 2, 2}, {2, 2, 1}, {23, 21, 2}} {
		require.NoError(t, p.Advance(1))
		assert.Equal(t, map[int]int{0: want.sum}, maps.Collect(sum.All()))
		assert.Equal(t, want.top, maps.Collect(top.All())[0][0].Value)
		assert.Len(t, maps.Collect(joined.All()), want.joined)
	}
	require.NoError(t, p.Close())
	assert.EqualValues(t, 3, p.Context().Stats().Rejected)
}

func TestBroadcastGoesOnWithoutAPoisonRecord(t *testing.T) {
	p := streamtest.New(time.Second)
	sum := table.Broadcast(streamtest.Batches(p, []int{1, 11, 2}), func(sum, n int) int { return sum + failOn(11)(n) }).OnError(dstream.Skip)
	out := streamtest.Record(table.Attach(streamtest.Batches(p, []int{7}), sum))
	require.NoError(t, p.Run(1))
	assert.Equal(t, []dstream.Joined[int, int]{{Left: 7, Right: 3}}, out.Records())
	assert.EqualValues(t, 1, p.Context().Stats().Rejected)
}

func TestPolicyThatLeavesRowsOutTakesANewName(t *testing.T) {
	store, check := &memstore.Store{}, failOn(11)
	// The row 11 is alone in its group, so it is stored without being compared.
	program := func(name string, policy dstream.ErrorPolicy, options ...dstream.Option) (*streamtest.Pipeline, *table.View[int, []dstream.Pair[int, int]]) {
		p := streamtest.New(time.Second, append(options, dstream.WithStorage(store))...)
		rows := table.Latest(streamtest.Batches(p, []int{11}, nil, nil, []int{21}).Named("in"), lastDigit).Named("rows")
		top := table.TopN(rows, func(_, n int) int { return n / 10 }, 3, func(a, b int) int { return check(b) - check(a) })
		return p, top.Named(name).OnError(policy).View()
	}
	p, _ := program("top", dstream.Fail)
	require.NoError(t, p.Advance(1))
	require.NoError(t, p.Close())

	p, _ = program("top", dstream.Skip)
	require.ErrorContains(t, p.Run(4), "an error policy")

	p, view := program("top 2", dstream.Skip, dstream.WithDroppedState("top"))
	require.NoError(t, p.Advance(4))
	assert.Equal(t, map[int][]dstream.Pair[int, int]{2: {dstream.KV(1, 21)}}, maps.Collect(view.All()))
	require.NoError(t, p.Close())
}
