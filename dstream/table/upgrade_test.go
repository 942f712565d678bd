package table_test

import (
	"cmp"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/dstream/table"
	"github.com/millrace/millrace/internal/testing/memstore"
)

func sumByParity(t *table.Table[int, int]) *table.Table[int, int] {
	return table.Aggregate(t, func(_, n int) int { return n % 2 }, func(sum, n int) int { return sum + n }, func(sum, n int) int { return sum - n })
}

func itself(n int) int { return n }

func numbers(p *streamtest.Pipeline, name string) *table.Table[int, int] {
	return table.Latest(streamtest.Batches(p, []int{1, 2, 3}, []int{4}), itself).Named(name)
}

func TestAnOperatorThatIsAddedLaterStartsFromAllRows(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
	numbers(p, "numbers").View()
	require.NoError(t, p.Run(1))

	p = p.Redeploy()
	all := numbers(p, "numbers")
	next := table.JoinForeignKey(all, all, func(n, _ int) int { return n + 1 })
	sums := sumByParity(table.Map(next, func(_ int, j dstream.Joined[int, int]) int { return j.Right })).View()
	require.NoError(t, p.Run(1))
	assert.Equal(t, map[int]int{0: 6, 1: 3}, maps.Collect(sums.All()))
}

func TestATotalOfATableThatWasDiscardedIsRefused(t *testing.T) {
	p := streamtest.New(time.Second, dstream.WithStorage(&memstore.Store{}))
	sumByParity(numbers(p, "numbers")).View()
	require.NoError(t, p.Run(1))

	p = p.Redeploy(dstream.WithDroppedState("numbers"))
	sumByParity(numbers(p, "fresh numbers")).View()
	assert.ErrorContains(t, p.Run(1), `discard its state with WithDroppedState("Aggregate")`)

	p = p.Redeploy(dstream.WithDroppedState("numbers", "Aggregate"))
	sums := sumByParity(numbers(p, "fresh numbers")).Named("sums").View()
	require.NoError(t, p.Run(1))
	assert.Equal(t, map[int]int{0: 4}, maps.Collect(sums.All()))
}

func TestMistakesAreNamed(t *testing.T) {
	for want, build := range map[string]func(*streamtest.Pipeline) *table.Table[int, int]{
		"was given nil where it needs a func(int) int": func(p *streamtest.Pipeline) *table.Table[int, int] {
			return table.Latest(streamtest.Batches[int](p), (func(int) int)(nil))
		},
		"n is 0; use 1 or more": func(p *streamtest.Pipeline) *table.Table[int, int] {
			top := table.TopN(numbers(p, "numbers"), func(int, int) int { return 0 }, 0, cmp.Compare)
			return table.Map(top, func(int, []dstream.Pair[int, int]) int { return 0 })
		},
		"has the Op 7": func(p *streamtest.Pipeline) *table.Table[int, int] {
			return table.From(streamtest.Batches(p, []dstream.Change[int, int]{{Op: 7}}))
		},
		"must depend on the row alone": func(p *streamtest.Pipeline) *table.Table[int, int] {
			var calls atomic.Int64
			last := table.Latest(streamtest.Batches(p, []int{1}, []int{2}), func(int) int { return 0 })
			return table.Aggregate(last, func(int, int) int { return int(calls.Add(1)) }, cmp.Compare, cmp.Compare)
		},
	} {
		p := streamtest.New(time.Second)
		build(p).View()
		assert.ErrorContains(t, p.Run(2), want)
	}
}
