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
		// A pusher's records have an origin, which those of Batches lack.
		left, toLeft := dstream.NewPush[count](p.Context())
		right, toRight := dstream.NewPush[count](p.Context())
		rows := dstream.MapValues(dstream.FullOuterJoin(left, right), func(j dstream.Joined[dstream.Optional[int], dstream.Optional[int]]) int {
			return j.Left.Value + j.Right.Value
		})
		_, aside := eventtime.Assign(rows, second)
		late := streamtest.Record(aside.Late())
		require.NoError(t, p.Start())
		for i, key := range []string{"a", "b", "c"} {
			require.NoError(t, toLeft.Push(t.Context(), dstream.KV(key, 10+i)))
			require.NoError(t, toRight.Push(t.Context(), dstream.KV("x", []int{10, 50, 51}[i])))
			require.NoError(t, p.Advance(1))
		}
		require.NoError(t, p.Close())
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
