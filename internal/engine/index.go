package engine

import (
	"context"

	"github.com/millrace/millrace/internal/engine/table"
)

// index is a collection grouped by key, for looking up.
type index[K comparable, V any] struct {
	build func(context.Context) error
	parts []groups[K, V]
}

// groups is one partition of an index. All values lie in one slice, each key's together and in order.
type groups[K comparable, V any] struct {
	keys   *table.Map[K, stretch]
	values []V
}

type stretch struct{ from, to int }

// at returns the values of entry i of keys, or none if i is -1.
func (g *groups[K, V]) at(i int) []V {
	if i < 0 {
		return nil
	}
	s := g.keys.At(i).Value
	return g.values[s.from:s.to:s.to]
}

// indexOf returns d's index in n partitions. It stays with d, so a static collection is shuffled
// and indexed once, however many batches join with it; every node then has all its partitions.
func indexOf[K comparable, V any](op *Op, d *Data[Pair[K, V]], n int) *index[K, V] {
	if known, ok := d.indexes.Load(n); ok {
		return known.(*index[K, V])
	}
	x := &index[K, V]{parts: make([]groups[K, V], n)}
	keyed := partitionByKey(op, d, n)
	x.build = Once(func(ctx context.Context) error {
		return keyed.Each(ctx, op, func(t *Task, p int) (err error) {
			x.parts[p], err = groupPartition(t, op, keyed, p)
			return err
		})
	})
	known, _ := d.indexes.LoadOrStore(n, x)
	return known.(*index[K, V])
}

// groupPartition numbers the keys of partition p, and sorts the values by those numbers, by counting.
func groupPartition[K comparable, V any](t *Task, op *Op, d *Data[Pair[K, V]], p int) (groups[K, V], error) {
	type numbered struct {
		entries []int32
		values  []V
	}
	var chunks []numbered
	keys := table.NewMap[K, stretch]()
	err := d.scan(t, p, func(chunk []Pair[K, V]) error {
		t.Enter(op, len(chunk))
		c := numbered{table.InsertAll(keys, chunk, nil), make([]V, len(chunk))}
		for i, entry := range c.entries {
			keys.At(int(entry)).Value.to++
			c.values[i] = chunk[i].Value
		}
		chunks = append(chunks, c)
		return nil
	})
	t.Enter(op, 0)
	total := 0
	for _, entry := range keys.All() {
		entry.Value, total = stretch{total, total}, total+entry.Value.to
	}
	values := make([]V, total)
	for _, c := range chunks {
		for i, entry := range c.entries {
			s := &keys.At(int(entry)).Value
			values[s.to] = c.values[i]
			s.to++
		}
	}
	return groups[K, V]{keys, values}, err
}
