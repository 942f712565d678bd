package relation

import (
	"context"
	"sync"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// View is a table.View: a second copy of a table's rows, which every node has whole.
type View struct {
	table      *Table
	assignment assignment

	mu   sync.RWMutex
	rows *state.Mirror // nil before the job starts; each epoch has its own
}

// View adds an output that keeps a view of the table.
func (t *Table) View() *View {
	v := &View{table: t, assignment: assignmentOf(t.shape)}
	spec := graph.Spec{Kind: "View", Output: true, Inputs: graph.Reading(t.vertex), Sends: []engine.Cargo{{Type: v.assignment.Type}}}
	spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
		rows, err := state.NewMirror(t.key, t.row.value, c.Tier)
		if err != nil {
			return nil, err
		}
		o := &viewer{Context: c, shape: t.shape, assignment: v.assignment, detach: clone.Value(t.row.value), rows: rows}
		if err := o.fill(ctx); err != nil {
			rows.Discard()
			return nil, err
		}
		v.replace(rows)
		return o, nil
	}
	graph.Add(spec)
	return v
}

func (v *View) replace(rows *state.Mirror) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.rows != nil {
		v.rows.Discard()
	}
	v.rows = rows
}

// Get copies the row of a key to into, and reports whether there is one.
func (v *View) Get(key, into raw.Ref) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.rows != nil && v.rows.Get(key, into)
}

// Pairs returns a copy of all keys and rows, in the layout of record.Pair.
func (v *View) Pairs() raw.Slice {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if v.rows == nil {
		return raw.Slice{}
	}
	return v.rows.Pairs()
}

type viewer struct {
	*graph.Context
	shape
	assignment assignment
	detach     clone.Func // a Map may have given a row memory that others change
	rows       *state.Mirror
	pending    raw.Slice // the assignments of the running batch
}

// assign fills in a pair from a key and its optional row.
func (o *viewer) assign(pair, key, row raw.Ref) {
	o.key.Move(pair, key)
	o.row.Move(pair.Add(o.assignment.rowAt), row)
	o.detach.One(pair.Add(o.assignment.rowAt))
}

// fill gives the view the rows that have been loaded on all nodes, a few of each partition at a time.
func (o *viewer) fill(ctx context.Context) error {
	pages, typ := make([]func() (raw.Slice, raw.Slice, bool), o.Env.Parts()), o.assignment.Type
	round := engine.Source(o.Env, typ, o.Env.Spread(len(pages)), func(t *engine.Task, p int, emit engine.Emit) error {
		if pages[p] == nil {
			pages[p] = o.Parents[0].(reader).pages(p)
		}
		var keys, rows raw.Slice
		for more := true; more && keys.Len == 0; {
			keys, rows, more = pages[p]()
		}
		pairs := typ.Make(keys.Len)
		for i := range keys.Len {
			o.assign(typ.At(pairs, i), o.key.At(keys, i), o.row.At(rows, i))
		}
		return engine.EmitAll(t, typ, pairs, emit)
	})
	for {
		pairs, err := engine.Collect(ctx, o.Op, round)
		if err != nil || pairs.Len == 0 {
			return err
		}
		o.show(pairs)
	}
}

func (o *viewer) Build(b *graph.Batch) (*engine.Data, error) {
	assign := func(delta raw.Ref, out *engine.Emitter) { o.assign(out.Add(), delta, o.new.In(delta)) }
	pairs := engine.Rewrite(o.Op, b.Inputs[0], o.assignment.Type, func(int) func(raw.Ref, *engine.Emitter) { return assign })
	b.Always(func(ctx context.Context) (err error) {
		o.pending, err = engine.Collect(ctx, o.Op, pairs)
		return err
	})
	return nil, nil
}

// Complete shows the batch's changes, now that its outputs have succeeded.
func (o *viewer) Complete() {
	o.show(o.pending)
	o.pending = raw.Slice{}
}

func (o *viewer) show(pairs raw.Slice) {
	o.rows.Change(func(set func(key, value raw.Ref)) {
		for i := range pairs.Len {
			pair := o.assignment.At(pairs, i)
			set(pair, o.row.get(pair.Add(o.assignment.rowAt)))
		}
	})
}
