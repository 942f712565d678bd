package aggregate_test

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/aggregate"
	"github.com/millrace/millrace/dstream/eventtime"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/seeded"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type everything struct {
	Sum    aggregate.Sum[int]
	Bounds struct {
		Min aggregate.Min[int]
		Max aggregate.Max[int]
	}
	Mean      aggregate.Mean
	Top       aggregate.Top[int, int]
	Distinct  aggregate.Distinct[int]
	Approx    aggregate.ApproxDistinct
	Quantiles aggregate.Quantiles
}

func (e *everything) add(n int) {
	e.Sum.Add(n)
	e.Bounds.Min.Add(n)
	e.Bounds.Max.Add(n)
	e.Mean.Add(float64(n))
	e.Top.Add(3, n, n%10)
	e.Distinct.Add(n)
	e.Approx.AddInt(int64(n))
	e.Quantiles.Add(float64(n))
}

// Sliding windows copy and merge each summary many times, and each batch here begins from the checkpoint.
func TestSummariesEqualThoseOfTheSortedValues(t *testing.T) {
	type sample struct{ Second, Value int }
	seeded.CheckFew(t, 20, func(t *rapid.T) {
		samples := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) sample {
			return sample{rapid.IntRange(0, 2).Draw(t, "second"), rapid.IntRange(-500, 500).Draw(t, "value")}
		}), 2, 60).Draw(t, "samples")
		p := streamtest.New(time.Second, dstream.WithWorkers(2), dstream.WithStorage(storage.Dir(vfstest.NewMem(), "checkpoint")))
		input := streamtest.Batches(p, samples[:len(samples)/2], samples[len(samples)/2:], []sample{{Second: 100}})
		timed, _ := eventtime.Assign(input, func(s sample) time.Time { return time.Unix(int64(s.Second), 0) }, eventtime.WithLateness(time.Minute))
		out := streamtest.Record(eventtime.Summarize(timed, eventtime.All, eventtime.Sliding(2*time.Second, time.Second),
			func(e *everything, s sample) { e.add(s.Value) }).Records())
		require.NoError(t, p.Run(1))
		require.NoError(t, p.Run(2))

		counted := 0
		for _, r := range out.Records() {
			var values []int
			for _, s := range samples {
				if r.Start.Unix() <= int64(s.Second) && int64(s.Second) < r.End.Unix() {
					values = append(values, s.Value)
				}
			}
			check(t, r.Value, values)
			counted += len(values)
		}
		require.Equal(t, 2*len(samples), counted)
	})
}

func check(t *rapid.T, got everything, values []int) {
	slices.Sort(values)
	sum, n := 0, len(values)
	var best []aggregate.Scored[int, int]
	for _, v := range values {
		sum, best = sum+v, append(best, aggregate.Scored[int, int]{Item: v, Score: v % 10})
	}
	slices.SortStableFunc(best, func(a, b aggregate.Scored[int, int]) int { return cmp.Compare(b.Score, a.Score) })
	require.Equal(t, []int{sum, values[0], values[n-1]}, []int{got.Sum.Value, got.Bounds.Min.Value, got.Bounds.Max.Value})
	require.Equal(t, float64(sum)/float64(n), got.Mean.Value())
	require.Equal(t, best[:min(3, n)], got.Top.Best)
	for _, percent := range []int{0, 7, 50, 99, 100} {
		want := float64(values[max((percent*n+99)/100-1, 0)])
		require.InDelta(t, want, got.Quantiles.At(float64(percent)/100), 0.0101*math.Abs(want), "percentile %d", percent)
	}
	distinct := len(slices.Compact(values))
	require.Equal(t, distinct, got.Distinct.Count())
	require.InDelta(t, distinct, got.Approx.Count(), 2)
}

func TestEstimateDoesNotDependOnTheMerges(t *testing.T) {
	for _, n := range []int{1_000, 7_500, 8_000, 100_000} { // around where a sketch leaves its sparse form
		var whole, merged, part aggregate.ApproxDistinct
		for i := range n {
			whole.Add(strconv.Itoa(i))
			part.Add(strconv.Itoa(n - 1 - i))
			if i%500 == 499 {
				merged.Merge(&part)
				part = aggregate.ApproxDistinct{}
			}
		}
		require.Equal(t, whole.Count(), merged.Count())
		require.InEpsilon(t, n, whole.Count(), 0.025)
	}
}

func TestNoValueAndOddValues(t *testing.T) {
	var e everything
	text, err := json.Marshal(e)
	require.NoError(t, err)
	require.JSONEq(t, `{"Sum":{"value":0}, "Bounds":{"Min":{"value":0,"valid":false}, "Max":{"value":0,"valid":false}},
		"Mean":{"sum":0,"count":0}, "Top":{"best":null}, "Distinct":0, "Approx":0,
		"Quantiles":{"count":0,"p50":null,"p90":null,"p99":null}}`, string(text))
	require.True(t, math.IsNaN(e.Mean.Value()))

	e.Quantiles.Add(math.Inf(1))
	e.Quantiles.Add(5)
	require.InEpsilon(t, 5, e.Quantiles.At(0.5), 0.01)
	require.Greater(t, e.Quantiles.At(1), 1e300)
	require.True(t, math.IsNaN(e.Quantiles.At(99)))
	e.Quantiles.Add(math.NaN())
	require.True(t, math.IsNaN(e.Quantiles.At(0.5)))
}

func TestVersion1SketchesOpen(t *testing.T) {
	stored := func(text string) []byte {
		data, err := hex.DecodeString(text)
		require.NoError(t, err)
		return data
	}
	var users aggregate.ApproxDistinct // of "ann", "bob" and 7
	require.NoError(t, users.UnmarshalBinary(stored("01020e00010000000301de9e6e0079684402fec592000000000000000000000000")))
	users.Add("ann")
	users.AddInt(7)
	users.Add("new")
	require.Equal(t, 4, users.Count())

	var sizes aggregate.Quantiles // of -3, 0, 10 and 900
	require.NoError(t, sizes.UnmarshalBinary(stored("010004020502e60102c2030207016c02")))
	require.InEpsilonSlice(t, []float64{-3, 10, 900}, []float64{sizes.At(0), sizes.At(0.75), sizes.At(1)}, 0.01)

	require.ErrorContains(t, users.UnmarshalBinary([]byte{2}), "format 2")
	require.ErrorContains(t, sizes.UnmarshalBinary([]byte{1}), "cut short")
}
