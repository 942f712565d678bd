package faultcases

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/rdd"
)

func TestRepartitionOfAnRDDKeepsTheOrderForState(t *testing.T) {
	places := func(workers int) string {
		p := streamtest.New(time.Second, dstream.WithWorkers(workers))
		sums := dstream.ReduceByKey(streamtest.Batches(p, distinct(1)), add)
		cut := dstream.Transform(sums, func(r *rdd.RDD[count], _ time.Time) *rdd.RDD[count] { return r.Repartition(3) })
		out := streamtest.Record(numbered(cut))
		require.NoError(t, p.Run(1))
		require.Len(t, out.Records(), manyKeys)
		return fmt.Sprint(out.Records())
	}
	require.Equal(t, places(1), places(3))
}

func TestRowsWithoutAPartnerBelongToNoSourceOnAnyWorkers(t *testing.T) {
	for _, workers := range []int{1, 3} {
		p := streamtest.New(time.Second, dstream.WithWorkers(workers))
		left := streamtest.Batches(p, []count{dstream.KV("a", 10)}, []count{dstream.KV("b", 11)}, []count{dstream.KV("c", 12)})
		right := streamtest.Batches(p, []count{dstream.KV("x", 10)}, []count{dstream.KV("y", 50)})
		rows := dstream.MapValues(dstream.FullOuterJoin(left, right), func(j dstream.Joined[dstream.Optional[int], dstream.Optional[int]]) int {
			return j.Left.Value + j.Right.Value
		})
		_, aside := eventtime.Assign(rows, second)
		late := streamtest.Record(aside.Late())
		require.NoError(t, errors.Join(p.Advance(3), p.Close()))
		require.Equal(t, []count{dstream.KV("c", 12)}, late.Records(), "on %d workers", workers)
	}
}

func TestDeadLettersOfAWindowsResults(t *testing.T) {
	p := streamtest.New(time.Second)
	in := streamtest.Batches(p, []count{dstream.KV("a", 1)})
	sums := dstream.ReduceByKeyAndWindowInverse(in, add, func(a, b int) int { return a - b }, nil, 2*time.Second, time.Second)
	letters := streamtest.Record(dstream.DeadLetters(sums, dstream.Map(sums, func(count) count { panic("refused") })))
	require.NoError(t, errors.Join(p.Advance(1), p.Close()))
	require.NotEmpty(t, letters.Records())
	require.Equal(t, dstream.KV("a", 1), letters.Records()[0].Record)
}
