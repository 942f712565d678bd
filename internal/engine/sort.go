package engine

import (
	"context"
	"slices"
)

// SortFunc sorts d stably. The workers sort a partition each, and the leader merges those runs.
func SortFunc[T any](op *Op, d *Data[T], compare func(a, b T) int) *Data[T] {
	runs := Gather(op, PerPartition(op, d, concat[T], func(run []T) [][]T {
		slices.SortStableFunc(run, compare)
		return one(run)
	}))
	out := Stage(d.env, make([]int, d.env.Workers), func(ctx context.Context, parts []Buffer[T]) error {
		return Glom(op, runs).Foreach(ctx, op, func(_ *Task, _ int, all [][][]T) error {
			sorted := mergeRuns(all[0], compare)
			for p, n := 0, len(parts); p < n; p++ {
				parts[p].Keep(Origin{}, sorted[p*len(sorted)/n:(p+1)*len(sorted)/n])
			}
			return nil
		})
	})
	out.first = func(n int) *Data[T] { return smallest(op, d, n, compare) }
	return out
}

func mergeRuns[T any](runs [][]T, compare func(a, b T) int) []T {
	if len(runs) == 1 {
		return runs[0]
	}
	a, b := mergeRuns(runs[:len(runs)/2], compare), mergeRuns(runs[len(runs)/2:], compare)
	merged := make([]T, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if compare(b[0], a[0]) < 0 {
			merged, b = append(merged, b[0]), b[1:]
		} else {
			merged, a = append(merged, a[0]), a[1:]
		}
	}
	return append(append(merged, a...), b...)
}

// smallest returns the first n > 0 records of the sorted d, without sorting the rest.
func smallest[T any](op *Op, d *Data[T], n int, compare func(a, b T) int) *Data[T] {
	type candidates struct {
		records []T
		pruned  bool // records[:n] are sorted, so that records[n-1] is the one to beat
	}
	prune := func(c candidates) []T {
		slices.SortStableFunc(c.records, compare)
		return c.records[:min(n, len(c.records))]
	}
	step := func(c candidates, chunk []T) candidates {
		for i := range chunk {
			if !c.pruned || compare(chunk[i], c.records[n-1]) < 0 {
				c.records = append(c.records, chunk[i])
			}
			if len(c.records)/2 >= n {
				c = candidates{prune(c), true}
			}
		}
		return c
	}
	return PerPartition(op, Gather(op, PerPartition(op, d, step, prune)), step, prune)
}
