package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

type pair = dstream.Pair[int, int]

// growths are measured at a size and at ten times that. The smaller sizes stay in the processor's
// caches, and a Go map with the same keys shows what leaving them costs any program.
var growths = []struct {
	what  string
	from  int
	keyed bool
	job   func(n int) job
}{
	{"records", 1_000_000, false, func(n int) job { return reduce(n, 10_000) }},
	{"keys", 2_000, true, func(n int) job { return reduce(4*n, n) }},
	{"keys", 200_000, true, func(n int) job { return reduce(4*n, n) }},
	{"window slides", 10, false, window},
	{"state keys, all changing", 2_000, true, func(n int) job { return state(n, n) }},
	{"state keys, all changing", 200_000, true, func(n int) job { return state(n, n) }},
	{"state keys, 2,000 changing", 200_000, false, func(n int) job { return state(n, 2_000) }},
}

func add(a, b int) int { return a + b }

// scatter spreads consecutive numbers over all of int.
func scatter(n int) int { return int(uint64(n) * 0x9e3779b97f4a7c15 >> 1) }

// input has first records in its first batch and later ones in the others, going round so many keys.
func input(c *dstream.Context, first, later, keys int) *dstream.DStream[pair] {
	const run = 500
	starts := func(records int) (all []int) {
		for n := 0; n < records; n += run {
			all = append(all, n)
		}
		return all
	}
	batches := slices.Repeat([][]int{starts(later)}, 20_000)
	batches[0] = starts(first)
	return dstream.FlatMapAppend(dstream.Queue(c, batches...), func(dst []pair, start int) []pair {
		for n := range run {
			dst = append(dst, dstream.KV(scatter(start%keys+n), 1))
		}
		return dst
	})
}

func drain[T any](s *dstream.DStream[T]) {
	s.ForeachRDD(func(ctx context.Context, r *rdd.RDD[T], _ time.Time) error {
		_, err := r.Count(ctx)
		return err
	})
}

func reduce(records, keys int) job {
	return job{2, 2, func(c *dstream.Context) { drain(dstream.ReduceByKey(input(c, records, records, keys), add)) }}
}

func window(slides int) job {
	return job{2, slides, func(c *dstream.Context) {
		drain(dstream.ReduceByKeyAndWindow(input(c, 10_000, 10_000, 10_000), add, time.Duration(slides)*time.Second, time.Second))
	}}
}

func state(keys, changing int) job {
	return job{2, 2, func(c *dstream.Context) {
		totals, _ := dstream.MapWithState(input(c, keys, changing, keys), func(_, n int, state *dstream.State[int]) (int, bool) {
			total, _ := state.Get()
			state.Update(total + n)
			return total + n, true
		})
		drain(totals)
	}}
}

func plainMap(keys int) cost {
	counts := map[int]int{}
	pass := func() {
		for n := range keys {
			counts[scatter(n)]++
		}
	}
	pass()
	return cost{seconds: timed(pass)}
}

// zipfLines returns ten million words from a vocabulary of 50,000.
func zipfLines() []string {
	zipf, lines := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, 50_000), make([]string, 1_000_000)
	for i := range lines {
		var line []byte
		for range 10 {
			line = strconv.AppendUint(append(line, " wor"...), zipf.Uint64(), 36)
		}
		lines[i] = string(line[1:])
	}
	return lines
}

func wordCount(lines []string, workers int) job {
	return job{workers, 2, func(c *dstream.Context) {
		words := dstream.FlatMapAppend(dstream.Queue(c, slices.Repeat([][]string{lines}, 1000)...), dstream.AppendFields)
		drain(dstream.ReduceByKey(dstream.Map(words, func(w string) dstream.Pair[string, int] { return dstream.KV(w, 1) }), add))
	}}
}
