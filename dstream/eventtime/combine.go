package eventtime

import (
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/table"
)

const (
	// maxPanes is how many panes a combiner gathers before it hands them on, which bounds its memory.
	maxPanes = 1 << 16
	// maxLookBack is how many of a key's panes are tried for a record. Past that it gets a new one.
	maxLookBack = 8
)

// combiners folds records into panes before the shuffle, so that only accumulators are moved.
type combiners[T any, K comparable, A any] struct {
	windows Windows
	key     func(T) K
	add     func(*A, T)
	all     []*combiner[T, K, A] // by partition, kept from batch to batch
}

// combiner holds the panes of one task, each key's in a chain from the newest to the oldest.
type combiner[T any, K comparable, A any] struct {
	*combiners[T, K, A]
	newest *table.Map[K, int32] // one more than an index of panes
	panes  []engine.Pair[K, timed[pane[A]]]
	older  []int32 // for each pane, as in newest; 0 at the end of a chain

	start, end int64 // the last fixed pane that was worked out
	keys       []engine.Pair[K, struct{}]
	entries    []int32
}

func (c *combiners[T, K, A]) combine(op *engine.Op, d *engine.Data[timed[T]]) *engine.Data[engine.Pair[K, timed[pane[A]]]] {
	d = engine.Compact(d)
	all := make([]*combiner[T, K, A], len(d.Homes()))
	copy(all, c.all)
	c.all = all
	return engine.Narrow(d, func(t *engine.Task, p int, emit engine.Emit[engine.Pair[K, timed[pane[A]]]]) error {
		own := all[p]
		if all[p] = nil; own == nil { // one that fails half full is not used again
			own = &combiner[T, K, A]{combiners: c, newest: table.NewMap[K, int32]()}
		}
		err := d.Scan(t, p, func(chunk []timed[T]) error {
			t.Enter(op, len(chunk))
			if own.fold(chunk); len(own.panes) < maxPanes {
				return nil
			}
			return own.drain(t, emit)
		})
		if err != nil {
			return err
		}
		err, all[p] = own.drain(t, emit), own
		return err
	})
}

func (c *combiner[T, K, A]) fold(chunk []timed[T]) {
	keys, key := c.keys[:0], c.key
	for i := range chunk {
		keys = append(keys, engine.Pair[K, struct{}]{Key: key(chunk[i].Value)})
	}
	c.keys, c.entries = keys, table.InsertAll(c.newest, keys, c.entries[:0])
	clear(keys) // they would pin their block

	// A record at least reach before a pane's start, or at its end, is not part of it.
	add, gap, reach := c.add, c.windows.gap, max(c.windows.gap, 1)
	for i, e := range c.entries {
		at, entry := chunk[i].At, c.newest.At(int(e))
		var p *timed[pane[A]]
		for next, tries := entry.Value, 0; ; next, tries = c.older[next-1], tries+1 {
			if next == 0 || tries == maxLookBack {
				p = c.begin(entry, at)
				break
			}
			if p = &c.panes[next-1].Value; at < p.Value.End && at > p.At-reach {
				break
			}
		}
		if gap > 0 {
			p.At, p.Value.End = min(p.At, at), max(p.Value.End, at+gap)
		}
		add(&p.Value.Acc, chunk[i].Value)
	}
}

// begin gives a key a new pane for a record at a time.
func (c *combiner[T, K, A]) begin(entry *engine.Pair[K, int32], at int64) *timed[pane[A]] {
	if c.windows.sessions || at < c.start || at >= c.end {
		c.start, c.end = c.windows.pane(at)
	}
	c.panes = append(c.panes, engine.Pair[K, timed[pane[A]]]{Key: entry.Key, Value: timed[pane[A]]{At: c.start, Value: pane[A]{End: c.end}}})
	c.older, entry.Value = append(c.older, entry.Value), int32(len(c.panes))
	return &c.panes[len(c.panes)-1].Value
}

func (c *combiner[T, K, A]) drain(t *engine.Task, emit engine.Emit[engine.Pair[K, timed[pane[A]]]]) error {
	err := engine.EmitAll(t, c.panes, emit)
	clear(c.panes)
	c.panes, c.older = c.panes[:0], c.older[:0]
	c.newest.Reset()
	return err
}
