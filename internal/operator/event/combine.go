package event

import (
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

const (
	// maxPanes is how many panes a combiner gathers before it hands them on, which bounds its memory.
	maxPanes = 1 << 16
	// maxLookBack is how many of a key's panes are tried for a record. Past that it gets a new one.
	maxLookBack = 8
)

// combiner folds one task's records into panes before the shuffle, so that only accumulators are moved.
// Each key's panes form a chain from the newest to the oldest.
type combiner struct {
	*aggregation
	newest *table.Map // to one more than an index of panes
	panes  raw.Slice  // travelling ones
	older  []int32    // for each pane, as in newest; 0 at the end of a chain

	from, to int64 // the last fixed pane that was worked out
	keys     raw.Slice
	entries  []int32
}

func (w *windower) combine(d *engine.Data) *engine.Data {
	rehearse := w.aggregation.rehearsal(d.Type)
	d = engine.Compact(d)
	a, all := w.aggregation, make([]*combiner, len(d.Homes()))
	copy(all, w.combiners)
	w.combiners = all
	return engine.Summary(d, a.travelling, func(t *engine.Task, p int, emit engine.Emit) error {
		own, folded := all[p], 0
		all[p] = nil // one that fails half full is not used again
		if own == nil {
			own = &combiner{aggregation: a, newest: table.NewMap(a.key, raw.TypeFor[int32]())}
		}
		// Where panes are handed on decides how floats round, so that follows the records and not their chunks.
		err := d.Scan(t, p, func(chunk raw.Slice) error {
			for chunk.Len > 0 {
				n := chunk.Len
				if own.panes.Len+n >= maxPanes {
					n = min(n, engine.ChunkSize-folded%engine.ChunkSize)
				}
				t.Enter(w.Op)
				next := d.Type.Cut(chunk, 0, n)
				if err := engine.Blaming(t, d.Type, next, func() { own.fold(d.Type, next) }, rehearse); err != nil {
					return err
				}
				folded, chunk = folded+n, d.Type.Cut(chunk, n, chunk.Len)
				if own.panes.Len < maxPanes || folded%engine.ChunkSize != 0 {
					continue
				}
				if err := own.drain(t, emit); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		err, all[p] = own.drain(t, emit), own
		return err
	})
}

// rehearsal returns a function that folds records into panes which nobody sees.
func (a *aggregation) rehearsal(timed *raw.Type) func(chunk raw.Slice) {
	return func(chunk raw.Slice) {
		scratch := &combiner{aggregation: a, newest: table.NewMap(a.key, raw.TypeFor[int32]())}
		scratch.fold(timed, chunk)
		if a.pairwise {
			a.tryEach(chunk)
		}
	}
}

// tryEach adds each record to a new accumulator of its own, as often as it takes for the user's function to see it.
func (a *aggregation) tryEach(chunk raw.Slice) {
	accs, own := a.acc.Column(a.acc.Make(chunk.Len), 0), make([]int32, chunk.Len)
	for i := range own {
		own[i] = int32(i)
	}
	a.add(accs, own, chunk)
	if a.pairwise {
		a.add(accs, own, chunk)
	}
}

// bounds returns the start and end of pane i.
func (c *combiner) bounds(i int32) (start, end *int64) {
	pane := c.panes.Data.Index(int(i), c.travelling.Size)
	return raw.At[int64](pane.Add(c.startAt)), raw.At[int64](pane.Add(c.paneAt))
}

func (c *combiner) fold(timed *raw.Type, chunk raw.Slice) {
	c.keys = c.key.Grow(c.keys.Emptied(), chunk.Len)
	c.keys.Len = chunk.Len
	keys, times := c.key.Column(c.keys, 0), timed.Column(chunk, 0)
	c.find(keys, chunk)
	c.entries = c.newest.InsertAll(keys, c.entries[:0])
	c.key.Clear(c.keys) // they would pin their block

	// A record at least reach before a pane's start, or at its end, is not part of it.
	gap, reach := c.gap, max(c.gap, 1)
	for i, entry := range c.entries {
		at, next := *raw.At[int64](times.At(i)), *raw.At[int32](c.newest.Value(int(entry)))
		for tries := 0; ; next, tries = c.older[next-1], tries+1 {
			if next == 0 || tries == maxLookBack {
				next = c.begin(int(entry), at)
				break
			}
			start, end := c.bounds(next - 1)
			if at >= *end || at <= *start-reach {
				continue
			}
			if gap > 0 {
				*start, *end = min(*start, at), max(*end, at+gap)
			}
			break
		}
		c.entries[i] = next - 1
	}
	c.add(c.travelling.Column(c.panes, c.paneAt+c.accAt), c.entries, chunk)
}

// begin gives a key a new pane for a record at a time, and returns one more than its index.
func (c *combiner) begin(entry int, at int64) int32 {
	if c.sessions || at < c.from || at >= c.to {
		c.from, c.to = c.Windows.pane(at)
	}
	c.key.Move(c.travelling.Push(&c.panes), c.newest.Key(entry))
	newest := raw.At[int32](c.newest.Value(entry))
	c.older, *newest = append(c.older, *newest), int32(c.panes.Len)
	start, end := c.bounds(*newest - 1)
	*start, *end = c.from, c.to
	return *newest
}

func (c *combiner) drain(t *engine.Task, emit engine.Emit) error {
	err := engine.EmitAll(t, c.travelling, c.panes, emit)
	c.travelling.Clear(c.panes)
	c.panes, c.older = c.panes.Emptied(), c.older[:0]
	c.newest.Reset()
	return err
}
