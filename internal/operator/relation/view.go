package relation

import (
	"context"
	"sync"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
)

// View is a table.View: a second copy of a table's rows, which every node has whole.
type View struct {
	table      *Table
	assignment assignment
	fresh      clone.Func

	mu   sync.RWMutex
	rows *table.Map
}

// View adds an output that keeps a view of the table.
func (t *Table) View() *View {
	v := &View{table: t, assignment: assignmentOf(t.shape), fresh: clone.Mutable(t.row.value), rows: table.NewMap(t.key, t.row.value)}
	spec := graph.Spec{Kind: "View", Output: true, Inputs: graph.Reading(t.vertex), Sends: []engine.Cargo{{Type: v.assignment.Type}}}
	spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
		o := &viewer{Context: c, view: v}
		if err := o.gather(ctx, t.whole(c, c.Parents[0].(reader), func(context.Context) error { return nil })); err != nil {
			return nil, err
		}
		o.show(table.NewMap(t.key, t.row.value))
		return o, nil
	}
	graph.Add(spec)
	return v
}

// Get copies the row of a key to into, and reports whether there is one.
func (v *View) Get(key, into raw.Ref) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	i := v.rows.Find(key)
	if i >= 0 {
		v.table.row.value.Move(into, v.rows.Value(i))
		v.fresh.One(into)
	}
	return i >= 0
}

// Pairs returns a copy of all keys and rows, in the layout of record.Pair.
func (v *View) Pairs() raw.Slice {
	pair := raw.PairOf(v.table.key.Type, v.table.row.value)
	row := pair.Field("Value")
	v.mu.RLock()
	defer v.mu.RUnlock()
	pairs := pair.Make(v.rows.Len()).Emptied()
	for i := range v.rows.All() {
		to := pair.Push(&pairs)
		v.table.key.Move(to, v.rows.Key(i))
		row.Move(row.In(to), v.rows.Value(i))
		v.fresh.One(row.In(to))
	}
	return pairs
}

type viewer struct {
	*graph.Context
	view    *View
	pending raw.Slice // the assignments of the running batch
}

func (o *viewer) Build(b *graph.Batch) (*engine.Data, error) {
	b.Always(func(ctx context.Context) error { return o.gather(ctx, b.Inputs[0]) })
	return nil, nil
}

// gather brings the new rows of deltas to every node.
func (o *viewer) gather(ctx context.Context, deltas *engine.Data) (err error) {
	t, a := o.view.table, o.view.assignment
	detach := clone.Value(t.row.value) // a Map may have given the row memory that others change
	assign := func(delta raw.Ref, out *engine.Emitter) {
		pair := out.Add()
		t.key.Move(pair, delta)
		t.row.Move(pair.Add(a.rowAt), t.new.In(delta))
		detach.One(pair.Add(a.rowAt))
	}
	o.pending, err = engine.Collect(ctx, o.Op, engine.Rewrite(o.Op, deltas, a.Type, func(int) func(raw.Ref, *engine.Emitter) { return assign }))
	return err
}

// Complete shows the batch's changes, now that its outputs have succeeded.
func (o *viewer) Complete() { o.show(o.view.rows) }

// show applies what is pending to rows, and makes those the view's.
func (o *viewer) show(rows *table.Map) {
	v, a := o.view, o.view.assignment
	v.mu.Lock()
	defer v.mu.Unlock()
	for n, i := range rows.InsertAll(a.Column(o.pending, 0), nil) {
		if row := a.row.get(a.At(o.pending, n).Add(a.rowAt)); row.IsNil() {
			rows.Delete(int(i))
		} else {
			a.row.value.Move(rows.Value(int(i)), row)
		}
	}
	v.rows, o.pending = rows, raw.Slice{}
}
