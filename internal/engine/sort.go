package engine

import (
	"context"
	"slices"
)

// SortFunc sorts d stably. The workers sort a partition each, and the leader merges those runs.
func SortFunc[T any](op *Op, d *Data[T], compare func(a, b T) int) *Data[T] {
	runs := Gather(op, PerPartition(op, d, concat[T], func(run []T) [][]T {
		mergeSort(run, slices.Clone(run), compare)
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
	merged := make([]T, len(a)+len(b))
	merge(merged, a, b, compare)
	return merged
}

// mergeSort sorts records stably, and spoils spare, which is a copy of them. That room saves the
// factor of log n which slices.SortStableFunc pays for merging in place.
func mergeSort[T any](records, spare []T, compare func(a, b T) int) {
	if len(records) <= 8 {
		slices.SortStableFunc(records, compare)
		return
	}
	half := len(records) / 2
	mergeSort(spare[:half], records[:half], compare)
	mergeSort(spare[half:], records[half:], compare)
	merge(records, spare[:half], spare[half:], compare)
}

// merge fills dst with two sorted runs. Of equal records, a's come first.
func merge[T any](dst, a, b []T, compare func(a, b T) int) {
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		if compare(b[j], a[i]) < 0 {
			dst[i+j] = b[j]
			j++
		} else {
			dst[i+j] = a[i]
			i++
		}
	}
	copy(dst[i+j:], a[i:])
	copy(dst[len(a)+j:], b[j:])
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
