package relation

import (
	"context"
	"fmt"
	"sync"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

const (
	rowsTable  = "rows"
	birthTable = "birth"
	birthKey   = "batch"
)

// keeperTables declares the tables of a keeper whose entries have a type that begins with the row.
func keeperTables(key *table.Key, entry *raw.Type) []state.Spec {
	return []state.Spec{{Name: rowsTable, Key: key, Value: entry}, state.NotesSpec(birthTable, raw.TypeFor[graph.Time]())}
}

// step applies a pair to the entry of its key, which is zero unless it exists. It says whether the entry
// exists afterwards.
type step func(entry raw.Ref, exists bool, pair raw.Ref) (bool, error)

// keeper stores the rows of a table, and turns what a batch does to them into net deltas.
type keeper struct {
	*graph.Context
	shape
	entries shape // like shape, with the stored entries for rows
	stored  *state.Keyed
	birth   state.Notes[graph.Time]
	detach  clone.Func
	fresh   clone.Func // set if a step changes memory that an entry refers to
	blames  bool       // each pair is one of the user's records, which may be set aside if its step panics
	spare   sync.Pool  // of emptied drafts, which would otherwise grow from nothing in every batch
}

func newKeeper(c *graph.Context, s shape, entry *raw.Type) *keeper {
	return &keeper{
		Context: c, shape: s, entries: shapeOf(s.key, entry), detach: clone.Value(entry),
		stored: c.Tables[rowsTable].(*state.Keyed), birth: state.Notes[graph.Time]{Table: c.Tables[birthTable].(*state.Shared)},
	}
}

func (k *keeper) find(p int, keys raw.Column, rows raw.Slice) {
	part := k.stored.Part(p)
	for n, i := range part.FindAll(keys, nil) {
		if i >= 0 {
			k.row.set(k.row.At(rows, n), part.Value(int(i)))
		}
	}
}

func (k *keeper) keys(p int) (keys raw.Slice) {
	part := k.stored.Part(p)
	for _, i := range part.Listed() {
		k.key.Move(k.key.Push(&keys), part.Key(int(i)))
	}
	return keys
}

func (k *keeper) pages(p int) func() (raw.Slice, raw.Slice, bool) {
	part := k.stored.Part(p)
	next := part.Pages()
	return func() (keys, rows raw.Slice, more bool) {
		more = next(func(i int) {
			k.key.Move(k.key.Push(&keys), part.Key(i))
			k.row.set(k.row.Push(&rows), part.Value(i))
		})
		return keys, rows, more
	}
}

func (k *keeper) born() graph.Time {
	born, _ := k.birth.Get(birthKey)
	return born
}

// begin takes up a batch of an operator that reads the given tables. In its first batch it replaces their
// deltas by all their rows, since it may have been added to a job whose tables are older.
func (k *keeper) begin(b *graph.Batch, tables ...*Table) error {
	born, begun := k.birth.Get(birthKey)
	if !begun {
		k.birth.Set(birthKey, b.Time)
	}
	for i, t := range tables {
		parent := k.Parents[i].(reader)
		if !begun {
			b.Inputs[i] = t.whole(k.Context, parent, b.Inputs[i].Prepare)
		} else if parent.born() > born {
			return fmt.Errorf("it was computed from a table that has since begun afresh; "+
				"give it another name and discard its state with WithDroppedState(%q), and it is computed again", k.Op.Name)
		}
	}
	return nil
}

// draft is one partition's share of a batch: a delta of entries for each key that the batch has touched.
type draft struct {
	*keeper
	part   *state.Part
	step   step
	places *table.Map // the number of a key's entry is the index of its delta
	deltas raw.Slice

	indexes, found []int32 // scratch space
}

// run applies pairs, which are partitioned by key, with the step of each partition, and returns the deltas.
// If clears is set, it is called first, and says whether all rows go before the pairs are applied.
func (k *keeper) run(b *graph.Batch, pairs *engine.Data, stepOf func(p int) step, clears func(context.Context) (bool, error)) *engine.Data {
	drafts := make([]*draft, k.Env.Parts())
	at := func(p int) *draft {
		if drafts[p] == nil {
			drafts[p] = k.newDraft(p, stepOf(p))
		}
		return drafts[p]
	}
	work := engine.Keyed{
		Op: k.Op, Key: k.key, Type: k.delta, Inputs: []*engine.Data{pairs},
		Take: func(p, _ int, chunk raw.Slice, out *engine.Emitter) { at(p).take(pairs.Type.Column(chunk, 0), out) },
		Settle: func(p int, out *engine.Emitter) {
			if drafts[p] != nil {
				drafts[p].settle(out)
				drafts[p].recycle()
				drafts[p] = nil
			}
		},
	}
	if clears != nil {
		work.Before = func(ctx context.Context) error {
			all, err := clears(ctx)
			if err != nil || !all {
				return err
			}
			return k.EachPart(ctx, func(p int) { at(p).clear() })
		}
	}
	deltas := work.Results()
	b.Always(deltas.Prepare)
	return deltas
}

func (k *keeper) newDraft(p int, s step) *draft {
	d, ok := k.spare.Get().(*draft)
	if !ok {
		d = &draft{keeper: k, places: table.NewMap(k.key, raw.TypeFor[struct{}]())}
	}
	d.part, d.step = k.stored.Part(p), s
	return d
}

// recycle offers d's memory to a later batch, unless this one has used little of it.
func (d *draft) recycle() {
	if d.deltas.Len < d.deltas.Cap/8 {
		return
	}
	d.places.Reset()
	d.entries.delta.Clear(d.deltas)
	d.part, d.step, d.deltas = nil, nil, d.deltas.Emptied()
	d.spare.Put(d)
}

// open sets d.indexes to the delta of each of keys. A new delta starts from what is stored.
func (d *draft) open(keys raw.Column) {
	e, known := &d.entries, d.deltas.Len
	d.indexes = d.places.InsertAll(keys, d.indexes[:0])
	for n, i := range d.indexes {
		if int(i) == d.deltas.Len {
			d.key.Move(e.delta.Push(&d.deltas), keys.At(n))
		}
	}
	added := e.delta.Column(e.delta.Cut(d.deltas, known, d.deltas.Len), 0)
	d.found = d.part.FindAll(added, d.found[:0])
	for n, i := range d.found {
		if i >= 0 {
			e.row.set(e.old.In(added.At(n)), d.part.Value(int(i)))
			e.row.set(e.new.In(added.At(n)), d.part.Value(int(i)))
			d.fresh.One(e.new.In(added.At(n)))
		}
	}
}

func (d *draft) entry(index int32) raw.Ref {
	return d.entries.new.In(d.entries.delta.At(d.deltas, int(index)))
}

func (d *draft) take(pairs raw.Column, out *engine.Emitter) {
	d.open(pairs)
	for n, i := range d.indexes {
		entry := d.entry(i)
		if d.blames {
			out.On(n)
		}
		exists, err := d.step(entry, *d.entries.row.valid(entry), pairs.At(n))
		if err != nil {
			out.Fail(d.Op.Errorf("%w", err))
			return
		}
		if exists {
			*d.entries.row.valid(entry) = true
		} else {
			d.entries.row.Zero(entry)
		}
	}
}

func (d *draft) clear() {
	var keys raw.Slice
	for _, i := range d.part.Listed() {
		d.key.Move(d.key.Push(&keys), d.part.Key(int(i)))
	}
	d.open(d.key.Column(keys, 0))
	for _, i := range d.indexes {
		d.entries.row.Zero(d.entry(i))
	}
}

// settle stores the entries that have changed, and puts out the deltas of their rows.
func (d *draft) settle(out *engine.Emitter) {
	e, changed := &d.entries, 0
	for n := range d.deltas.Len {
		if delta := e.delta.At(d.deltas, n); e.differ(e.rowsOf(delta)) {
			e.delta.Move(e.delta.At(d.deltas, changed), delta)
			changed++
		}
	}
	deltas := e.delta.Column(e.delta.Cut(d.deltas, 0, changed), 0)
	for n, i := range d.part.InsertAll(deltas, d.found[:0]) {
		before, after := e.rowsOf(deltas.At(n))
		if after.IsNil() {
			d.part.Delete(int(i))
		} else {
			d.detach.One(after)
			e.row.value.Move(d.part.Edit(int(i)), after)
		}
		d.emit(out, deltas.At(n), before, after)
	}
}
