package engine

import (
	"context"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/table"
)

// ReduceByKey merges each key's values with f, before the shuffle and after it.
func ReduceByKey[K comparable, V any](op *Op, d *Data[Pair[K, V]], f func(V, V) V) *Data[Pair[K, V]] {
	if fresh := clone.Mutable[V](); fresh != nil {
		return CombineByKey(op, d, fresh, f, f) // f may change its first argument, which others may read
	}
	return combine(op, d, func(c *table.Combiner[K, V], chunk []Pair[K, V]) { c.Reduce(chunk, f) }, f)
}

// CombineByKey folds each key's values into a C in every partition, and merges those.
func CombineByKey[K comparable, V, C any](op *Op, d *Data[Pair[K, V]],
	create func(V) C, add func(C, V) C, merge func(C, C) C,
) *Data[Pair[K, C]] {
	return combine(op, d, func(c *table.Combiner[K, C], chunk []Pair[K, V]) { table.Fold(c, chunk, create, add) }, merge)
}

// AggregateByKey is CombineByKey from a copy of zero.
func AggregateByKey[K comparable, V, C any](op *Op, d *Data[Pair[K, V]],
	zero C, add func(C, V) C, merge func(C, C) C,
) *Data[Pair[K, C]] {
	fresh := Copier[C]()
	return CombineByKey(op, d, func(v V) C { return add(fresh(zero), v) }, add, merge)
}

// Copier returns a function that copies a value so that changing the copy leaves it as it was.
func Copier[T any]() func(T) T {
	if f := clone.Mutable[T](); f != nil {
		return f
	}
	return func(v T) T { return v }
}

// GroupByKey gathers each key's values, in order.
func GroupByKey[K comparable, V any](op *Op, d *Data[Pair[K, V]]) *Data[Pair[K, []V]] {
	return CombineByKey(op, d, one[V], func(all []V, v V) []V { return append(all, v) }, concat[V])
}

// CountByValue counts the occurrences of each record.
func CountByValue[T comparable](op *Op, d *Data[T]) *Data[Pair[T, int]] {
	return ReduceByKey(op, Ones(d), Sum)
}

// Ones pairs each record with 1.
func Ones[T any](d *Data[T]) *Data[Pair[T, int]] {
	return unrecorded(d, func(v T) Pair[T, int] { return Pair[T, int]{Key: v, Value: 1} })
}

// Sum adds two counts.
func Sum(a, b int) int { return a + b }

// Distinct drops repeated records.
func Distinct[T comparable](op *Op, d *Data[T]) *Data[T] {
	return Keys(CountByValue(op, d))
}

// Keys drops the values.
func Keys[K, V any](d *Data[Pair[K, V]]) *Data[K] {
	return unrecorded(d, func(p Pair[K, V]) K { return p.Key })
}

// Values drops the keys.
func Values[K, V any](d *Data[Pair[K, V]]) *Data[V] {
	return unrecorded(d, func(p Pair[K, V]) V { return p.Value })
}

// unrecorded is Map for a step of our own inside an operator, which counts no records.
func unrecorded[T, U any](d *Data[T], f func(T) U) *Data[U] {
	return Narrow(d, func(t *Task, p int, emit Emit[U]) error {
		var out []U
		return d.scan(t, p, func(chunk []T) error {
			if cap(out) < len(chunk) {
				out = make([]U, len(chunk))
			}
			return emit(mapChunk(out[:len(chunk)], chunk, f))
		})
	})
}

// combiner is one run of a combining shuffle.
type combiner[K comparable, V, C any] struct {
	op    *Op
	in    *Data[Pair[K, V]]
	add   func(*table.Combiner[K, C], []Pair[K, V])
	merge func(C, C) C
}

// cell is what one partition has for one of the next stage.
type cell[K comparable, C any] struct {
	local  *table.Bucket[K, C] // if it was combined on this node
	remote []Pair[K, C]
}

func combine[K comparable, V, C any](op *Op, d *Data[Pair[K, V]],
	add func(*table.Combiner[K, C], []Pair[K, V]), merge func(C, C) C,
) *Data[Pair[K, C]] {
	env := d.env
	d = Compact(d) // the fewer tables, the more they combine
	c := combiner[K, V, C]{op, d, add, merge}
	if env.Parts() == 1 || d.keyed && len(d.homes) == env.Parts() {
		return Keyed(Stage(env, d.homes, c.inPlace))
	}
	return Keyed(Stage(env, env.Spread(env.Parts()), c.shuffle))
}

// fill combines each partition in a table, which finish must leave empty.
func (c combiner[K, V, C]) fill(ctx context.Context, finish func(p int, tab *table.Combiner[K, C])) error {
	return c.in.Each(ctx, c.op, func(t *Task, p int) error {
		tab := borrow(c.in.env, table.NewCombiner[K, C])
		err := c.in.scan(t, p, func(chunk []Pair[K, V]) error {
			t.Enter(c.op, len(chunk))
			c.add(tab, chunk)
			return nil
		})
		if err == nil {
			t.Enter(c.op, 0)
			finish(p, tab)
			giveBack(c.in.env, tab)
		}
		return err
	})
}

func drain[K comparable, C any](tab *table.Combiner[K, C], to *Buffer[Pair[K, C]]) {
	to.Keep(Origin{}, tab.Drain(make([]Pair[K, C], 0, tab.Len())))
}

// inPlace serves input whose keys are where they belong.
func (c combiner[K, V, C]) inPlace(ctx context.Context, parts []Buffer[Pair[K, C]]) error {
	return c.fill(ctx, func(p int, tab *table.Combiner[K, C]) { drain(tab, &parts[p]) })
}

func (c combiner[K, V, C]) shuffle(ctx context.Context, parts []Buffer[Pair[K, C]]) error {
	env, homes := c.in.env, c.in.env.Spread(len(parts))
	cells := make([][]cell[K, C], len(c.in.homes))
	for from := range cells {
		cells[from] = make([]cell[K, C], len(parts))
	}
	release := func(b *table.Bucket[K, C]) {
		b.Reset()
		giveBack(env, b)
	}
	err := c.fill(ctx, func(from int, tab *table.Combiner[K, C]) {
		buckets := make([]*table.Bucket[K, C], len(parts))
		for to := range buckets {
			buckets[to] = borrow(env, func() *table.Bucket[K, C] { return new(table.Bucket[K, C]) })
			cells[from][to].local = buckets[to]
		}
		tab.Split(buckets)
	})
	if err != nil {
		return err
	}
	err = transfer(ctx, c.op, env, pairWire[K, C], c.in.homes, homes,
		func(from, to int) []Pair[K, C] {
			defer release(cells[from][to].local)
			return cells[from][to].local.AppendTo(nil)
		},
		func(from, to int, pairs []Pair[K, C]) { cells[from][to].remote = pairs })
	if err != nil {
		return err
	}
	return env.Each(ctx, c.op, homes, func(_ *Task, to int) error {
		tab := borrow(env, table.NewCombiner[K, C])
		for from := range cells {
			if cell := cells[from][to]; cell.local != nil {
				tab.Merge(cell.local, c.merge)
				release(cell.local)
			} else {
				tab.Reduce(cell.remote, c.merge)
			}
		}
		drain(tab, &parts[to])
		giveBack(env, tab)
		return nil
	})
}
