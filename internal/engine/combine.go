package engine

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// Combining says how each key's values are folded into one, before the shuffle and after it.
type Combining struct {
	Key   *table.Key
	Value *raw.Type // what they are folded into

	add, merge table.Folder
	counts     bool // the records are keys, each with the value 1
}

var sumFolder = table.NewFolder(nil, func(a, b int) int { return a + b })

// Counting returns the combining that counts the occurrences of each record.
func Counting(key *table.Key) Combining {
	return Combining{Key: key, Value: raw.TypeFor[int](), add: sumFolder, merge: sumFolder, counts: true}
}

// Merging returns the combining for pairs that c has made.
func (c Combining) Merging() Combining {
	c.add, c.counts = c.merge, false
	return c
}

// Cargo returns what the combining sends between nodes, which is also what it puts out.
func (c Combining) Cargo() Cargo { return Cargo{Type: raw.PairOf(c.Key.Type, c.Value), Key: c.Key} }

// Apply returns one pair for each key of d.
func (c Combining) Apply(op *Op, d *Data) *Data {
	run := combiner{Combining: c, op: op, in: Compact(d), cargo: c.Cargo()} // the fewer tables, the more they combine
	compute := run.shuffle
	if parts := d.env.Parts(); parts == 1 || run.in.keyed && !c.counts && len(run.in.homes) == parts {
		compute = run.inPlace
	}
	return KeyedStage(op, d.env, c.Key, run.cargo.Type, compute)
}

// combiner is one run of a combining.
type combiner struct {
	Combining
	op    *Op
	in    *Data
	cargo Cargo
}

func (c combiner) kind(bucket bool) spareKind { return spareKind{c.Key.Type, c.Value, bucket} }

// withTable lends f a table, which it must leave empty unless it fails.
func (c combiner) withTable(t *Task, f func(*table.Combiner) error) error {
	tab := borrow(c.in.env, c.kind(false), func() *table.Combiner { return table.NewCombiner(c.Key, c.Value) })
	if err := c.blame(t, tab, f); err != nil {
		return err
	}
	c.in.env.giveBack(c.kind(false), tab)
	return nil
}

var one = 1

// fill combines each partition in a table, which finish must leave empty.
func (c combiner) fill(ctx context.Context, finish func(p int, tab *table.Combiner)) error {
	typ := c.in.Type
	values := func(chunk raw.Slice) raw.Column { return raw.Column{First: raw.RefOf(&one), Len: chunk.Len} }
	if !c.counts {
		offset := typ.Field("Value").Offset
		values = func(chunk raw.Slice) raw.Column { return typ.Column(chunk, offset) }
	}
	return c.in.Each(ctx, c.op, func(t *Task, p int) error {
		return c.withTable(t, func(tab *table.Combiner) error {
			err := c.in.scan(t, p, func(chunk raw.Slice) error {
				t.Enter(c.op)
				tab.Fold(typ.Column(chunk, 0), values(chunk), c.add)
				// A table doubles as it grows, and is copied when it is drained.
				if err := t.room.reserve(2 * int64(tab.Len()) * int64(c.cargo.Type.Size)); err != nil {
					return c.op.Errorf("it holds %d keys at once: %w", tab.Len(), err)
				}
				return nil
			})
			if err == nil {
				t.Enter(c.op)
				finish(p, tab)
			}
			return err
		})
	})
}

// inPlace serves input whose keys are where they belong.
func (c combiner) inPlace(ctx context.Context, parts []Buffer) error {
	return c.fill(ctx, func(p int, tab *table.Combiner) { parts[p].Keep(Origin{}, tab.Drain()) })
}

func (c combiner) shuffle(ctx context.Context, parts []Buffer) error {
	env, homes := c.in.env, c.in.env.Spread(len(parts))
	// What a partition has for one on the same node stays in a bucket. The rest travels as pairs.
	buckets, travelling := make([][]*table.Bucket, len(c.in.homes)), make([][]Buffer, len(c.in.homes))
	for from := range travelling {
		travelling[from] = NewBuffers(c.cargo.Type, len(parts))
	}
	release := func(b *table.Bucket) {
		b.Reset()
		env.giveBack(c.kind(true), b)
	}
	err := c.fill(ctx, func(from int, tab *table.Combiner) {
		for range parts {
			buckets[from] = append(buckets[from], borrow(env, c.kind(true), func() *table.Bucket { return new(table.Bucket) }))
		}
		tab.Split(buckets[from])
		for to, b := range buckets[from] {
			if !env.Here(homes[to]) {
				travelling[from][to].Keep(Origin{}, b.Pairs())
				release(b)
			}
		}
	})
	if err == nil {
		err = transfer(ctx, c.op, env, c.cargo, c.in.homes, homes, travelling)
	}
	if err != nil {
		return err
	}
	return env.Each(ctx, c.op, homes, func(t *Task, to int) error {
		return c.withTable(t, func(tab *table.Combiner) error {
			for from, local := range buckets {
				if local == nil {
					tab.MergePairs(travelling[from][to].Slice(), c.merge)
					continue
				}
				tab.Merge(local[to], c.merge)
				release(local[to])
			}
			parts[to].Keep(Origin{}, tab.Drain())
			return nil
		})
	})
}
