package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/engine/keygroup"
)

// shuffle moves d's records to partitions at homes, keeping their order. For each partition of d,
// route returns the function that deals its chunks to one buffer per new partition.
func shuffle[T any](op *Op, d *Data[T], homes []int, form func() (wire[T], error),
	route func(from int, to []Buffer[T]) func(chunk []T),
) *Data[T] {
	return Stage(d.env, homes, func(ctx context.Context, parts []Buffer[T]) error {
		cells := make([][]Buffer[T], len(d.homes))
		for from := range cells {
			cells[from] = make([]Buffer[T], len(homes))
		}
		err := d.Each(ctx, op, func(t *Task, from int) error {
			deal := route(from, cells[from])
			return d.scan(t, from, func(chunk []T) error {
				t.Enter(op, 0)
				deal(chunk)
				return nil
			})
		})
		if err != nil {
			return err
		}
		err = transfer(ctx, op, d.env, form, d.homes, homes,
			func(from, to int) []T { return cells[from][to].Slice() },
			func(from, to int, records []T) { cells[from][to].Keep(Origin{}, records) })
		for to, home := range homes {
			for from := 0; home == d.env.Self() && from < len(cells); from++ {
				parts[to].absorb(&cells[from][to])
			}
		}
		return err
	})
}

// PartitionByKey moves each pair to the partition of its key's group. A key's records keep their order.
func PartitionByKey[K comparable, V any](op *Op, d *Data[Pair[K, V]]) *Data[Pair[K, V]] {
	return partitionByKey(op, d, d.env.Parts())
}

func partitionByKey[K comparable, V any](op *Op, d *Data[Pair[K, V]], n int) *Data[Pair[K, V]] {
	switch {
	case d.keyed && len(d.homes) == n:
		return d
	case n == 1:
		d = coalesce(d, 1)
		return Keyed(Narrow(d, d.scan))
	}
	group, _ := keygroup.For[K]() // any key works within one process, and pairWire checks the rest
	return Keyed(shuffle(op, d, d.env.Spread(n), pairWire[K, V], func(_ int, to []Buffer[Pair[K, V]]) func([]Pair[K, V]) {
		return func(chunk []Pair[K, V]) {
			for i := range chunk {
				to[keygroup.Partition(group(chunk[i].Key), n)].Add(chunk[i])
			}
		}
	}))
}

// Gather moves all records to one partition on the leader.
func Gather[T any](op *Op, d *Data[T]) *Data[T] { return copyTo(op, d, []int{0}) }

// copyTo makes a partition with all of d's records at each of homes.
func copyTo[T any](op *Op, d *Data[T], homes []int) *Data[T] {
	return shuffle(op, d, homes, plainWire[T], func(_ int, to []Buffer[T]) func([]T) {
		return func(chunk []T) {
			chunk = slices.Clone(chunk)
			for i := range to {
				to[i].Keep(Origin{}, chunk)
			}
		}
	})
}

// numbered returns d, cached, with a prepare that also sets starts: the index of each partition's
// first record, and then the total.
func numbered[T any](op *Op, d *Data[T]) (_ *Data[T], starts []int) {
	cached := Cache(op, d)
	starts = make([]int, len(d.homes)+1)
	out := Narrow(cached, cached.scan)
	out.prepare = Once(func(ctx context.Context) error {
		counts, err := Collect(ctx, op, partitionSizes(op, cached))
		for p, n := range counts {
			starts[p+1] = starts[p] + n
		}
		return err
	})
	return out, starts
}

func partitionSizes[T any](op *Op, d *Data[T]) *Data[int] {
	return PerPartition(op, d, func(n int, chunk []T) int { return n + len(chunk) }, one[int])
}

// maxPartitions bounds Repartition, since a shuffle has a cell for each old and new partition.
const maxPartitions = 10_000

// CheckPartitions says why Repartition cannot make n partitions, or returns nil.
func CheckPartitions(n int) error {
	if n < 1 || n > maxPartitions {
		return fmt.Errorf("%d partitions; use 1 to %d", n, maxPartitions)
	}
	return nil
}

// Repartition cuts d into n partitions of equal size, in the same order.
func Repartition[T any](op *Op, d *Data[T], n int) *Data[T] {
	d, starts := numbered(op, Compact(d))
	return shuffle(op, d, d.env.Spread(n), plainWire[T], func(from int, to []Buffer[T]) func([]T) {
		next, total := starts[from], starts[len(starts)-1]
		return func(chunk []T) {
			for len(chunk) > 0 {
				p := next * n / total
				end := ((p+1)*total + n - 1) / n
				run := min(end-next, len(chunk))
				to[p].Keep(Origin{}, slices.Clone(chunk[:run]))
				next, chunk = next+run, chunk[run:]
			}
		}
	})
}

// ZipWithIndex pairs each record with its place in the collection, from 0.
func ZipWithIndex[T any](op *Op, d *Data[T]) *Data[Pair[T, int]] {
	d, starts := numbered(op, d)
	return Narrow(d, func(t *Task, p int, emit Emit[Pair[T, int]]) error {
		index := starts[p] - 1
		return Map(op, d, func(v T) Pair[T, int] {
			index++
			return Pair[T, int]{Key: v, Value: index}
		}).scan(t, p, emit)
	})
}
