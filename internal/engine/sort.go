package engine

import (
	"context"
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Sort sorts d stably. The workers sort a partition each, and the leader merges those runs.
func Sort(op *Op, d *Data, compare Comparer) *Data {
	typ := d.Type
	runs := Gather(op, glom(op, d, func(run raw.Slice) raw.Slice { return sorted(typ, run, compare, run.Len) }))
	out := Stage(d.env, typ, make([]int, d.env.Workers), func(ctx context.Context, parts []Buffer) error {
		all, err := CollectHere(ctx, op, runs)
		if err != nil {
			return err
		}
		return d.env.Each(ctx, op, []int{0}, func(*Task, int) error {
			var lists [][]raw.Ref
			for _, run := range raw.As[raw.Slice](all) {
				lists = append(lists, addresses(typ, run))
			}
			merged := mergeRuns(lists, compare)
			for p, n := 0, len(parts); p < n; p++ {
				parts[p].Keep(Origin{}, fetch(typ, merged[p*len(merged)/n:(p+1)*len(merged)/n]))
			}
			return nil
		})
	})
	out.first = func(n int) *Data { return smallest(op, d, n, compare) }
	return out
}

// sorted returns the first n of records, sorted stably, in a new slice.
func sorted(typ *raw.Type, records raw.Slice, compare Comparer, n int) raw.Slice {
	order := addresses(typ, records)
	mergeSort(order, slices.Clone(order), compare)
	return fetch(typ, order[:min(n, len(order))])
}

func addresses(typ *raw.Type, records raw.Slice) []raw.Ref {
	all := make([]raw.Ref, records.Len)
	for i := range all {
		all[i] = typ.At(records, i)
	}
	return all
}

func fetch(typ *raw.Type, addresses []raw.Ref) raw.Slice {
	records := typ.Make(len(addresses))
	for i, at := range addresses {
		typ.Move(typ.At(records, i), at)
	}
	return records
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
func smallest(op *Op, d *Data, n int, compare Comparer) *Data {
	typ := d.Type
	begin := func() Summarizer {
		var candidates raw.Slice
		pruned := false // the first n are sorted, so that the last of those is the one to beat
		step := func(chunk raw.Slice) {
			for i := range chunk.Len {
				if record := typ.At(chunk, i); !pruned || compare(record, typ.At(candidates, n-1)) < 0 {
					typ.Move(typ.Push(&candidates), record)
				}
				if candidates.Len/2 >= n {
					candidates, pruned = sorted(typ, candidates, compare, n), true
				}
			}
		}
		return Summarizer{step, func() raw.Slice { return sorted(typ, candidates, compare, n) }}
	}
	return PerPartition(op, Gather(op, PerPartition(op, d, typ, begin)), typ, begin)
}
