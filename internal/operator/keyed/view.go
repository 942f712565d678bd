package keyed

import (
	"context"
	"sync"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// View is a dstream.StateView: a second copy of the state, which every node has whole.
type View struct {
	key    *table.Key
	value  *raw.Type
	fresh  clone.Func
	change *raw.Type // a key, its Value, and whether it is Gone

	mu     sync.RWMutex
	values *state.Mirror // nil before the job starts; each epoch has its own
}

// View returns the view of the state. The operator then counts as an output.
func (h *Handle) View() *View {
	if h.view != nil {
		return h.view
	}
	v := &View{key: h.key, value: h.value, fresh: clone.Mutable(h.value)}
	v.change = raw.TupleOf(raw.Field{Name: "Key", Type: h.key.Type}, raw.Field{Name: "Value", Type: h.value}, raw.Field{Name: "Gone", Type: raw.TypeFor[bool]()})
	h.vertex.Amend("View", func(spec *graph.Spec) {
		h.view, spec.Output, spec.Sends = v, true, append(spec.Sends, engine.Cargo{Type: h.value})
	})
	return v
}

// Get copies the state of a key to into, and reports whether there is one.
func (v *View) Get(key, into raw.Ref) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.values != nil && v.values.Get(key, into)
}

// fillView gives the view the state that has been loaded on all nodes, a few keys of each partition at a time.
func (k *keeper) fillView(ctx context.Context) error {
	v := k.view
	values, err := state.NewMirror(v.key, v.value, k.Tier)
	if err != nil {
		return err
	}
	pages := make([]func(func(int)) bool, len(k.parts))
	for p, own := range k.parts {
		if own != nil {
			pages[p] = own.Pages()
		}
	}
	for more := true; more; more = k.changes.Len > 0 {
		err := k.EachPart(ctx, func(p int) {
			own := k.parts[p]
			note := func(i int) { own.changes.add(own.Key(i), own.Value(i)) }
			for left := true; left && own.changes.changes.Len == 0; { // a round with no keys is the last
				left = pages[p](note)
			}
		})
		if err == nil {
			err = k.gatherChanges(ctx)
		}
		if err != nil {
			values.Discard()
			return err
		}
		v.apply(values, k.changes)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.values != nil {
		v.values.Discard()
	}
	v.values = values
	return nil
}

func (v *View) apply(to *state.Mirror, changes raw.Slice) {
	value, gone := v.change.Field("Value"), v.change.Field("Gone")
	to.Change(func(set func(key, value raw.Ref)) {
		for n := range changes.Len {
			if change := v.change.At(changes, n); *raw.At[bool](gone.In(change)) {
				set(change, raw.Ref{})
			} else {
				set(change, value.In(change))
			}
		}
	})
}

// changeLog is what a batch has done to one partition, in order.
type changeLog struct {
	view        *View
	value, gone raw.Field
	changes     raw.Slice
}

func (v *View) newLog() *changeLog {
	return &changeLog{view: v, value: v.change.Field("Value"), gone: v.change.Field("Gone")}
}

// add notes a key's new state, which is nil if it has none.
func (l *changeLog) add(key, value raw.Ref) {
	change := l.view.change.Push(&l.changes)
	l.view.key.Move(change, key)
	*raw.At[bool](l.gone.In(change)) = value.IsNil()
	if !value.IsNil() {
		l.value.Move(l.value.In(change), value)
		l.view.fresh.One(l.value.In(change))
	}
}

// gatherChanges brings the batch's changes to every node.
func (k *keeper) gatherChanges(ctx context.Context) (err error) {
	typ := k.view.change
	k.changes, err = engine.Collect(ctx, k.Op, engine.Source(k.Env, typ, k.Env.Spread(len(k.parts)), func(t *engine.Task, p int, emit engine.Emit) error {
		log := k.parts[p].changes
		defer func() { log.changes = raw.Slice{} }()
		return engine.EmitAll(t, typ, log.changes, emit)
	}))
	return err
}

// Complete shows the batch's changes, now that its outputs have succeeded.
func (k *keeper) Complete() {
	if k.view != nil {
		k.view.apply(k.view.values, k.changes)
		k.changes = raw.Slice{}
	}
}
