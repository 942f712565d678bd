package rdd_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
	"github.com/millrace/millrace/rdd"
)

func toMap[K comparable, V any](t require.TestingT, r *rdd.RDD[rdd.Pair[K, V]]) map[K]V {
	pairs, m := collect(t, r), map[K]V{}
	for _, p := range pairs {
		m[p.Key] = p.Value
	}
	require.Len(t, m, len(pairs), "a key came twice")
	return m
}

func tally[T comparable](records []T) map[T]int {
	counts := map[T]int{}
	for _, record := range records {
		counts[record]++
	}
	return counts
}

// drawPairs returns an RDD whose values are the places of its records, and each key's values.
func drawPairs[K comparable](t *rapid.T, key func(int) K) (*rdd.RDD[rdd.Pair[K, int]], map[K][]int) {
	numbers, r := drawNumbers(t, 600)
	groups := map[K][]int{}
	for i, n := range numbers {
		groups[key(n)] = append(groups[key(n)], i)
	}
	return rdd.ZipWithIndex(rdd.Map(r, key)), groups
}

func TestKeyedOperatorsAgreeWithMaps(t *testing.T) {
	type visit struct {
		User string
		Day  int
	}
	short := func(n int) string { return fmt.Sprint(strings.Repeat("k", n%20), n) }
	seeded.Check(t, func(t *rapid.T) {
		if rapid.Bool().Draw(t, "struct keys") {
			checkKeyed(t, func(n int) visit { return visit{short(n / 3), n % 3} })
		} else {
			checkKeyed(t, short)
		}
	})
}

func checkKeyed[K comparable](t *rapid.T, key func(int) K) {
	left, lefts := drawPairs(t, key)
	right, rights := drawPairs(t, key)
	require.Equal(t, lefts, toMap(t, rdd.GroupByKey(left)))
	concat := func(a, b []int) []int { return append(a, b...) }
	require.Equal(t, lefts, toMap(t, rdd.AggregateByKey(left, nil, func(all []int, v int) []int { return append(all, v) }, concat)))
	require.Equal(t, lefts, toMap(t, rdd.ReduceByKey(rdd.MapValues(left, func(v int) []int { return []int{v} }), concat)))

	type side = rdd.Optional[int]
	sides := func(values []int) (all []side) {
		for _, v := range values {
			all = append(all, side{Value: v, Valid: true})
		}
		return append(all, side{})[:max(len(values), 1)]
	}
	cogroups := map[K]rdd.Joined[[]int, []int]{}
	var full []rdd.Pair[K, rdd.Joined[side, side]]
	for n := range 600 {
		if k := key(n); lefts[k] != nil || rights[k] != nil {
			cogroups[k] = rdd.Joined[[]int, []int]{Left: lefts[k], Right: rights[k]}
			for _, l := range sides(lefts[k]) {
				for _, r := range sides(rights[k]) {
					full = append(full, rdd.KV(k, rdd.Joined[side, side]{Left: l, Right: r}))
				}
			}
		}
	}
	require.Equal(t, cogroups, toMap(t, rdd.CoGroup(left, right)))
	require.Equal(t, tally(full), tally(collect(t, rdd.FullOuterJoin(left, right))))

	var inner []rdd.Pair[K, rdd.Joined[int, int]]
	var unmatched []rdd.Pair[K, int]
	for _, row := range slices.DeleteFunc(full, func(row rdd.Pair[K, rdd.Joined[side, side]]) bool { return !row.Value.Left.Valid }) {
		if l, r := row.Value.Left, row.Value.Right; r.Valid {
			inner = append(inner, rdd.KV(row.Key, rdd.Joined[int, int]{Left: l.Value, Right: r.Value}))
		} else {
			unmatched = append(unmatched, rdd.KV(row.Key, l.Value))
		}
	}
	require.Equal(t, tally(inner), tally(collect(t, rdd.Join(left, right))))
	require.Equal(t, tally(unmatched), tally(collect(t, rdd.SubtractByKey(left, right))))
}
