package faultcases

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
)

// pickyTable is a slow sink that refuses the totals which are multiples of five.
type pickyTable struct{ *slowTable }

func isRound(row count) bool { return row.Value%5 == 0 }

func (s pickyTable) Write(ctx context.Context, c dstream.Commit, rows []count) error {
	if slices.ContainsFunc(rows, isRound) {
		time.Sleep(s.takes)
		return dstream.Permanent(errors.New("too round"))
	}
	return s.slowTable.Write(ctx, c, rows)
}

func (pickyTable) CheckRows(_ context.Context, _ dstream.Commit, rows []count) (map[int]error, error) {
	return map[int]error{slices.IndexFunc(rows, isRound): errors.New("too round")}, nil
}

// A write beside the next batch is entered in the ledger beforehand, which would be wrong if all its rows were skipped.
func TestASlowSinkThatSkipsAWholeBatchIsNotTakenToHaveIt(t *testing.T) {
	inLab(t, func(l *lab) {
		sink := pickyTable{&slowTable{takes: 50 * time.Millisecond}}
		first := l.deploy(100 * time.Millisecond)
		sink.fault = func(write int64, _ bool) error {
			if write != 5 { // that of the batch after the one that is skipped
				return nil
			}
			first.kill()
			return errCrashed
		}
		for _, p := range []*process{first, l.deploy(100 * time.Millisecond)} {
			costly(p, 10, 120*time.Millisecond).WriteTo(sink).OnError(dstream.Skip)
			p.start()
			pass(5 * time.Second)
		}
		require.Equal(l, slices.Delete(runningTotals(9), 4, 5), sink.rows())
	})
}

func TestReducersAndUpdatesSetPoisonAsideOnACluster(t *testing.T) {
	picky := func(a, b int) int {
		if min(a, b) < 0 {
			panic("poison")
		}
		return a + b
	}
	recordOf := func(letter dstream.Letter[count]) count { return letter.Record }
	inLab(t, func(l *lab) {
		var sums, states, letters table
		var inputs []*dstream.Pusher[count]
		for range 3 {
			p := l.deployNode(time.Second, dstream.WithWorkers(2))
			records, in := dstream.NewPush[count](p.Context)
			window := dstream.ReduceByKeyAndWindow(records, picky, 10*time.Second, 10*time.Second)
			state, _ := dstream.UpdateStateByKey(records, func(values []int, sum int, _ bool) (int, bool) {
				for _, n := range values {
					sum = picky(sum, n)
				}
				return sum, true
			})
			window.WriteTo(&sums).Named("sums")
			state.WriteTo(&states).Named("states")
			dstream.Map(dstream.DeadLetters(records, window), recordOf).WriteTo(&letters).Named("of the window")
			dstream.Map(dstream.DeadLetters(records, state), recordOf).WriteTo(&letters).Named("of the state")
			p.start()
			inputs = append(inputs, in)
		}
		l.push(inputs[0], dstream.KV("a", -1), dstream.KV("a", 1))
		l.push(inputs[1], dstream.KV("b", -2))
		l.push(inputs[2], dstream.KV("a", 2))
		pass(12 * time.Second)
		require.Equal(l, []string{"a=3"}, sums.rows())
		require.Equal(l, "a=3", states.rows()[len(states.rows())-1])
		require.NotContains(l, states.rows(), "b=0")
		require.ElementsMatch(l, []string{"a=-1", "a=-1", "b=-2", "b=-2"}, letters.rows())
	})
}
