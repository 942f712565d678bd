package rdd_test

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
	"github.com/millrace/millrace/rdd"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func collect[T any](t require.TestingT, r *rdd.RDD[T]) []T {
	records, err := r.Collect(context.Background())
	require.NoError(t, err)
	return records
}

// same is require.Equal to which a nil slice and an empty one are alike.
func same[T any](t require.TestingT, want, got []T) {
	require.Equal(t, append([]T{}, want...), append([]T{}, got...))
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func add(a, b int) int { return a + b }

// drawNumbers returns none, a few, or several chunks of numbers below limit, and an RDD of them.
func drawNumbers(t *rapid.T, limit int) ([]int, *rdd.RDD[int]) {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	numbers := make([]int, rapid.SampledFrom([]int{0, 1, 7, 40, 513, 1300}).Draw(t, "records"))
	for i := range numbers {
		numbers[i] = random.IntN(limit)
	}
	r := rdd.FromSlice(numbers)
	if parts := rapid.IntRange(0, 5).Draw(t, "partitions"); parts > 0 {
		r = r.Repartition(parts)
	}
	return numbers, r
}

func TestNarrowOperatorsKeepOrder(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		numbers, r := drawNumbers(t, 100)
		var want []rdd.Pair[int, int]
		for _, n := range slices.Concat(numbers, numbers) {
			for i := 0; n%2 == 0 && i < (n+1)%4; i++ {
				want = append(want, rdd.KV(n+1, len(want)))
			}
		}
		odd := rdd.Map(r.Union(r).Filter(func(n int) bool { return n%2 == 0 }), func(n int) int { return n + 1 })
		repeated := rdd.FlatMap(odd, func(n int) []int { return slices.Repeat([]int{n}, n%4) })
		got := rdd.ZipWithIndex(rdd.MapPartitions(repeated, func(part iter.Seq[int]) iter.Seq[int] { return part }))
		same(t, want, collect(t, got))

		var ranged []rdd.Pair[int, int]
		for pair, err := range got.All(context.Background()) {
			require.NoError(t, err)
			ranged = append(ranged, pair)
		}
		same(t, want, ranged)
	})
}

func TestRepartitionCutsEvenly(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		numbers, r := drawNumbers(t, 100)
		n := rapid.IntRange(1, 9).Draw(t, "n")
		parts := collect(t, rdd.Glom(r.Repartition(n)))
		require.Len(t, parts, n)
		same(t, numbers, slices.Concat(parts...))
		for _, part := range parts {
			require.Less(t, math.Abs(float64(len(part))-float64(len(numbers))/float64(n)), 1.0)
		}
	})
}

func TestSortsAreStableAndTakeAgreesWithThem(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		numbers, r := drawNumbers(t, 1000)
		tens := func(n int) int { return n / 10 }
		byTens := func(a, b int) int { return cmp.Compare(tens(a), tens(b)) }
		ascending := slices.SortedStableFunc(slices.Values(numbers), byTens)
		descending := slices.SortedStableFunc(slices.Values(numbers), func(a, b int) int { return byTens(b, a) })
		same(t, ascending, collect(t, rdd.SortBy(r, tens, rdd.Ascending)))
		same(t, descending, collect(t, rdd.SortBy(r, tens, rdd.Descending)))

		n := rapid.SampledFrom([]int{-1, 0, 1, 5, 600, math.MaxInt}).Draw(t, "n")
		end := max(min(n, len(numbers)), 0)
		top, err := r.Top(context.Background(), n, byTens)
		require.NoError(t, err)
		same(t, descending[:end], top)
		first, err := r.Take(context.Background(), n)
		require.NoError(t, err)
		same(t, numbers[:end], first)
	})
}

func TestSetOperatorsAgreeWithMaps(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		as, a := drawNumbers(t, 700)
		bs, b := drawNumbers(t, 700)
		counts := map[int]int{}
		for _, n := range as {
			counts[n]++
		}
		distinct := slices.Sorted(maps.Keys(counts))
		require.Equal(t, counts, toMap(t, rdd.CountByValue(a)))
		same(t, distinct, collect(t, rdd.Distinct(a).SortFunc(cmp.Compare)))
		both := slices.DeleteFunc(distinct, func(n int) bool { return !slices.Contains(bs, n) })
		same(t, both, collect(t, rdd.Intersection(a, b).SortFunc(cmp.Compare)))
	})
}

func TestActionsOnNoRecords(t *testing.T) {
	none := rdd.FromSlice[int](nil)
	_, err := none.Reduce(t.Context(), add)
	assert.ErrorIs(t, err, rdd.ErrEmpty)
	product, err := none.Fold(t.Context(), 1, func(a, b int) int { return a * b })
	assert.NoError(t, err)
	assert.Equal(t, 1, product)
	n, err := none.Count(t.Context())
	assert.NoError(t, err)
	assert.Zero(t, n)
}

func TestMergingInPlaceLeavesTheInputAlone(t *testing.T) {
	type tally = map[string]int
	input, zero := []tally{{"a": 1}, {"a": 2}, {"b": 4}, {"a": 8}, {"b": 16}}, tally{}
	merge := func(a, b tally) tally {
		for key, n := range b {
			a[key] += n
		}
		return a
	}
	r, want := rdd.FromSlice(input), tally{"a": 11, "b": 20}
	pairs := rdd.Map(r, func(m tally) rdd.Pair[int, tally] { return rdd.KV(0, m) })
	for range 2 {
		reduced, err := r.Reduce(t.Context(), merge)
		assert.NoError(t, err)
		folded, err := r.Fold(t.Context(), zero, merge)
		assert.NoError(t, err)
		assert.Equal(t, want, reduced)
		assert.Equal(t, want, folded)
		assert.Equal(t, want, toMap(t, rdd.ReduceByKey(pairs, merge))[0])
		assert.Equal(t, want, toMap(t, rdd.FoldByKey(pairs, zero, merge))[0])
	}
	assert.Empty(t, zero)
}

func TestSampleHasTheFractionAndFollowsTheSeed(t *testing.T) {
	r := rdd.FromSlice(upTo(20000)).Repartition(3)
	sample := collect(t, r.Sample(false, 0.25, 1))
	assert.InDelta(t, 5000, len(sample), 300)
	assert.Len(t, slices.Compact(slices.Clone(sample)), len(sample))
	assert.Equal(t, sample, collect(t, r.Sample(false, 0.25, 1)))
	assert.NotEqual(t, sample, collect(t, r.Sample(false, 0.25, 2)))
	assert.InDelta(t, 50000, len(collect(t, r.Sample(true, 2.5, 1))), 1000)
	assert.Empty(t, collect(t, r.Sample(false, 0, 1)))
	assert.Len(t, collect(t, r.Sample(false, 1, 1)), 20000)
}

func TestBadArgumentsFailTheActionWithTheirLine(t *testing.T) {
	r := rdd.FromSlice(upTo(3))
	for cause, bad := range map[string]*rdd.RDD[int]{
		"0 partitions; use 1 to 10000":      r.Repartition(0),
		"1000000000 partitions":             r.Repartition(1e9),
		"fraction 1.5; use one from 0 to 1": r.Sample(false, 1.5, 0),
		"fraction NaN":                      r.Sample(true, math.NaN(), 0),
	} {
		_, err := rdd.Distinct(r.Union(bad)).Count(t.Context())
		assert.ErrorContains(t, err, cause)
		assert.ErrorContains(t, err, "rdd_test.go:")
	}
}

func TestCacheComputesOnceForConcurrentActions(t *testing.T) {
	var calls atomic.Int64
	counted := rdd.Map(rdd.FromSlice(upTo(2000)), func(n int) int { calls.Add(1); return n })
	for _, r := range []*rdd.RDD[int]{counted.Cache(), counted.SortFunc(cmp.Compare).Cache()} {
		calls.Store(0)
		var actions sync.WaitGroup
		for range 4 {
			actions.Go(func() {
				first, err := r.Take(t.Context(), 2)
				assert.NoError(t, err)
				assert.Equal(t, []int{0, 1}, first)
			})
		}
		actions.Wait()
		assert.EqualValues(t, 2000, calls.Load())
	}
}

func TestTakeAndAllComputeLittleMoreThanIsRead(t *testing.T) {
	var calls atomic.Int64
	r := rdd.Map(rdd.FromSlice(upTo(50000)).Repartition(2), func(n int) int { calls.Add(1); return n })
	_, err := r.Take(t.Context(), 3)
	require.NoError(t, err)
	for range r.All(t.Context()) {
		break
	}
	assert.Less(t, calls.Load(), int64(2000))
}

func TestPanicNamesTheOperatorInEveryAction(t *testing.T) {
	bad := rdd.Map(rdd.FromSlice(upTo(10)), func(n int) int { return 1 / (n - 7) })
	r, ctx := rdd.MapPartitions(bad, func(part iter.Seq[int]) iter.Seq[int] { return part }), t.Context()
	for name, action := range map[string]func() error{
		"Collect": func() error { _, err := r.Collect(ctx); return err },
		"Count":   func() error { _, err := rdd.Distinct(r).Count(ctx); return err },
		"Fold":    func() error { _, err := r.Fold(ctx, 0, add); return err },
		"Top":     func() error { _, err := r.Top(ctx, 1, cmp.Compare); return err },
		"All": func() (last error) {
			for _, last = range r.All(ctx) {
			}
			return last
		},
		"a loop on the user's own goroutine": func() error {
			return bad.ForeachPartition(ctx, func(_ context.Context, part iter.Seq[int]) error {
				var loop sync.WaitGroup
				loop.Go(func() { _ = slices.Collect(part) })
				loop.Wait()
				return nil
			})
		},
	} {
		var panicked *rdd.PanicError
		require.ErrorAs(t, action(), &panicked, name)
		assert.Regexp(t, `^Map at .*rdd_test.go:\d+$`, panicked.Operator, name)
	}
}

func TestPanicInTheUsersLoopIsTheirs(t *testing.T) {
	r := rdd.Map(rdd.FromSlice(upTo(10)), func(n int) int { return n })
	var panicked *rdd.PanicError
	require.ErrorAs(t, r.ForeachPartition(t.Context(), func(_ context.Context, part iter.Seq[int]) error {
		for range part {
			panic("mine")
		}
		return nil
	}), &panicked)
	assert.Contains(t, panicked.Operator, "ForeachPartition")
	assert.PanicsWithValue(t, "mine", func() {
		for range r.All(t.Context()) {
			panic("mine")
		}
	})
}

func TestPartitionThatIsCutShortHasACancelledContext(t *testing.T) {
	cause := errors.New("bad record")
	r := rdd.Map(rdd.FromSlice(upTo(10)).Repartition(1), func(int) int { panic(cause) })
	assert.ErrorIs(t, r.ForeachPartition(t.Context(), func(ctx context.Context, part iter.Seq[int]) error {
		assert.Empty(t, slices.Collect(part))
		assert.Error(t, ctx.Err())
		return nil
	}), cause)
}

func TestErrorOfOnePartitionIsReturned(t *testing.T) {
	cause := errors.New("disk full")
	assert.ErrorIs(t, rdd.FromSlice(upTo(10)).Repartition(4).ForeachPartition(t.Context(), func(ctx context.Context, part iter.Seq[int]) error {
		if slices.Contains(slices.Collect(part), 0) {
			return cause
		}
		<-ctx.Done()
		return ctx.Err()
	}), cause)
}

func TestGoexitIsNoSuccess(t *testing.T) {
	_, err := rdd.FromSlice(upTo(3)).Filter(func(int) bool { runtime.Goexit(); return true }).Count(t.Context())
	assert.ErrorContains(t, err, "Goexit")
}

func TestCancelledActionCanBeRunAgain(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := rdd.Distinct(rdd.Map(rdd.FromSlice(upTo(5000)), func(n int) int { cancel(); return n }))
	_, err := r.Count(ctx)
	require.ErrorIs(t, err, context.Canceled)
	assert.Len(t, collect(t, r), 5000)
}
