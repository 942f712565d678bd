package engine

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// index is a collection grouped by key, for looking up.
type index struct {
	build func(context.Context) error
	parts []groups
}

// groups is one partition of an index. All values lie in one slice, each key's together and in order.
type groups struct {
	keys   *table.Map // to a span of values
	value  *raw.Type
	values raw.Slice
}

type span struct{ from, to int }

func (g *groups) span(i int) *span { return raw.At[span](g.keys.Value(i)) }

// at returns the values of entry i of keys, or none if i is -1.
func (g *groups) at(i int) raw.Slice {
	if i < 0 {
		return raw.Slice{}
	}
	s := g.span(i)
	return g.value.Cut(g.values, s.from, s.to)
}

// indexOf returns d's index in n partitions. It stays with d, so a static collection is shuffled
// and indexed once, however many batches join with it; every node then has all its partitions.
func indexOf(op *Op, key *table.Key, d *Data, n int) *index {
	if known, ok := d.indexes.Load(n); ok {
		return known.(*index)
	}
	x := &index{parts: make([]groups, n)}
	keyed := partitionByKey(op, key, d, n, false)
	x.build = Once(func(ctx context.Context) error {
		return keyed.Each(ctx, op, func(t *Task, p int) (err error) {
			x.parts[p], err = groupPartition(t, op, key, keyed, p)
			return err
		})
	})
	known, _ := d.indexes.LoadOrStore(n, x)
	return known.(*index)
}

// groupPartition numbers the keys of partition p, and sorts the values by those numbers, by counting.
func groupPartition(t *Task, op *Op, key *table.Key, d *Data, p int) (groups, error) {
	value := d.Type.Field("Value")
	g := groups{keys: table.NewMap(key, raw.TypeFor[span]()), value: value.Type}
	var entries []int32
	arrived := Buffer{typ: value.Type, room: t.room}
	err := d.scan(t, p, func(chunk raw.Slice) error {
		t.Enter(op)
		if cap(entries)-len(entries) < chunk.Len {
			if err := t.room.reserve(2 * 4 * int64(len(entries))); err != nil {
				return op.Errorf("%w", err)
			}
		}
		entries = g.keys.InsertAll(d.Type.Column(chunk, 0), entries)
		for i, entry := range entries[arrived.Len():] {
			g.span(int(entry)).to++
			value.Move(arrived.Add(), value.In(d.Type.At(chunk, i)))
		}
		return nil
	})
	if err != nil {
		return g, err
	}
	t.Enter(op)
	total := 0
	for i := range g.keys.Len() {
		s := g.span(i)
		*s, total = span{total, total}, total+s.to
	}
	if err := t.room.reserve(arrived.loadedSize()); err != nil {
		return g, op.Errorf("it holds a partition's %d values at once: %w", total, err)
	}
	g.values = value.Make(total)
	return g, arrived.Scan(t, func(chunk raw.Slice) error {
		for i, entry := range entries[:chunk.Len] {
			s := g.span(int(entry))
			value.Move(value.At(g.values, s.to), value.At(chunk, i))
			s.to++
		}
		entries = entries[chunk.Len:]
		return nil
	})
}

// GroupsOf returns the type that GroupByKey makes of a type of pairs.
func GroupsOf(pair *raw.Type) *raw.Type {
	return raw.PairOf(pair.Field("Key").Type, pair.Field("Value").SliceOf())
}

// GroupByKey gathers each key's values, in the order of their source.
func GroupByKey(op *Op, key *table.Key, d *Data) *Data {
	d = PartitionByKey(op, key, d, true)
	typ := GroupsOf(d.Type)
	values := typ.Field("Value")
	return KeyedStage(op, d.env, key, typ, func(ctx context.Context, parts []Buffer) error {
		return d.Each(ctx, op, func(t *Task, p int) error {
			g, err := groupPartition(t, op, key, d, p)
			for i := 0; err == nil && i < g.keys.Len(); i++ {
				pair := parts[p].Add()
				key.Move(pair, g.keys.Key(i))
				*raw.At[raw.Slice](values.In(pair)) = g.at(i)
			}
			return err
		})
	})
}
