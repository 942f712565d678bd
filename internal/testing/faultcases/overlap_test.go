package faultcases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/rdd"
)

// slowTable is a table whose writes take a while. fault, if set, is asked before and after each.
type slowTable struct {
	table
	takes  time.Duration
	fault  func(write int64, stored bool) error
	writes atomic.Int64
}

func (s *slowTable) Write(ctx context.Context, c dstream.Commit, rows []count) error {
	n := s.writes.Add(1)
	err := memstore.Sleep(ctx, s.takes)
	if err == nil && s.fault != nil {
		err = s.fault(n, false)
	}
	if err == nil {
		err = s.table.Write(ctx, c, rows)
	}
	if err == nil && s.fault != nil {
		err = s.fault(n, true)
	}
	return err
}

// costly returns the running totals of n batches of one record, each of which takes compute.
func costly(p *process, n int, compute time.Duration) *dstream.DStream[count] {
	return totals(dstream.Map(dstream.Queue(p.Context, slices.Repeat([][]count{{dstream.KV("a", 1)}}, n)...), func(c count) count {
		time.Sleep(compute)
		return c
	}))
}

func runningTotals(n int) (rows []string) {
	for i := range n {
		rows = append(rows, fmt.Sprint("a=", i+1))
	}
	return rows
}

// flood is a receiver that has more input than any job takes.
type flood struct{}

func (flood) Receive(ctx context.Context, out *dstream.Collector[count]) error {
	for key := string(make([]byte, 1000)); ; {
		if err := out.Store(dstream.KV(key, 1)); err != nil {
			return err
		}
	}
}

func TestASlowSinkCostsAFloodedJobLittle(t *testing.T) {
	records := map[time.Duration]int64{}
	for _, takes := range []time.Duration{0, 50 * time.Millisecond} {
		inLab(t, func(l *lab) {
			p := l.deploy(100*time.Millisecond, dstream.WithWorkers(1))
			slow := dstream.Map(dstream.FromReceiver(p.Context, flood{}), func(count) count {
				time.Sleep(2 * time.Millisecond)
				return dstream.KV("a", 1)
			})
			dstream.ReduceByKey(slow, add).WriteTo(&slowTable{takes: takes})
			p.start()
			pass(10 * time.Second)
			records[takes] = p.Stats().Records
		})
	}
	require.Greater(t, records[0], int64(4500))
	require.InEpsilon(t, records[0], records[50*time.Millisecond], 0.05)
}

func TestOutputsKeepTheirOrderWhileASinkWritesBesideTheNextBatch(t *testing.T) {
	inLab(t, func(l *lab) {
		p, sink := l.deploy(100*time.Millisecond), &slowTable{takes: 50 * time.Millisecond}
		var early atomic.Int64
		rows := costly(p, 20, 120*time.Millisecond)
		check := func(behind int) func(context.Context, *rdd.RDD[count], time.Time) error {
			return func(ctx context.Context, r *rdd.RDD[count], _ time.Time) error {
				batch, err := r.Collect(ctx)
				if len(batch) > 0 && len(sink.rows()) != batch[0].Value-behind {
					early.Add(1)
				}
				return err
			}
		}
		rows.ForeachRDD(check(1))
		rows.WriteTo(sink)
		rows.ForeachRDD(check(0))
		rows.WriteTo(&slowTable{takes: 50 * time.Millisecond}).Named("second")
		p.start()
		pass(10 * time.Second)
		require.Equal(l, runningTotals(20), sink.rows())
		require.Zero(l, early.Load())
	})
}

func TestAWriteBesideTheNextBatchIsMadeOnceWhateverFails(t *testing.T) {
	errBroken := errors.New("broken")
	for name, failure := range map[string]error{"a passing error": errBroken, "a permanent one": dstream.Permanent(errBroken), "a crash": nil} {
		for _, stored := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", stored ", stored), func(t *testing.T) {
				inLab(t, func(l *lab) {
					first, sink := l.deploy(100*time.Millisecond), &slowTable{takes: 50 * time.Millisecond}
					var completed atomic.Int64
					sink.fault = func(write int64, after bool) error {
						if write != 5 || after != stored {
							return nil
						}
						completed.Store(first.Stats().Batches)
						if failure == nil {
							time.Sleep(time.Second) // time enough for a checkpoint that does not wait
							first.kill()
							return errCrashed
						}
						return failure
					}
					costly(first, 10, 120*time.Millisecond).WriteTo(sink)
					first.start()
					pass(5 * time.Second)
					require.EqualValues(l, 5, completed.Load(), "the write has outlasted its batch")
					if name != "a passing error" {
						require.ErrorIs(l, first.waitFor(time.Second), cmp.Or(errors.Unwrap(failure), errCrashed))
						second := l.deploy(100 * time.Millisecond)
						costly(second, 10, 120*time.Millisecond).WriteTo(sink)
						second.start()
						pass(5 * time.Second)
					}
					require.Equal(l, runningTotals(10), sink.rows())
				})
			})
		}
	}
}

// lists is a slow sink that notes the first element of each row as it is at the end of the write.
type lists struct {
	last   dstream.Commit
	firsts []int
}

func (s *lists) Recover(context.Context, dstream.Commit) (dstream.Commit, error) { return s.last, nil }

func (s *lists) Write(_ context.Context, c dstream.Commit, rows [][]int) error {
	time.Sleep(50 * time.Millisecond)
	s.last, s.firsts = c, append(s.firsts, rows[0][0])
	return nil
}

func TestTheNextBatchCannotChangeRowsThatAreBeingWrittenAndAStopWaitsForThem(t *testing.T) {
	inLab(t, func(l *lab) {
		p, sink, shared := &process{Context: dstream.NewContext(100*time.Millisecond, quiet, dstream.WithBatchLimit(5)), lab: l}, new(lists), []int{0}
		dstream.Map(costly(p, 5, 0), func(c count) []int {
			shared[0] = c.Value
			time.Sleep(120 * time.Millisecond)
			return shared
		}).WriteTo(sink)
		p.start()
		require.NoError(l, p.waitFor(time.Minute))
		require.Equal(l, []int{1, 2, 3, 4, 5}, sink.firsts)
	})
}
