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
