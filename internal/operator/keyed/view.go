package keyed

import (
	"context"
	"sync"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
)

// View is a dstream.StateView: a second copy of the state, which every node has whole.
type View struct {
	key    *table.Key
	value  *raw.Type
	fresh  clone.Func
	change *raw.Type // a key, its Value, and whether it is Gone

	mu     sync.RWMutex
	values *table.Map
}

// View returns the view of the state. The operator then counts as an output.
func (h *Handle) View() *View {
	if h.view != nil {
		return h.view
	}
	v := &View{key: h.key, value: h.value, fresh: clone.Mutable(h.value), values: table.NewMap(h.key, h.value)}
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
	i := v.values.Find(key)
	if i >= 0 {
		v.value.Move(into, v.values.Value(i))
		v.fresh.One(into)
	}
	return i >= 0
}

// reset replaces the contents by pairs.
func (v *View) reset(pairs raw.Slice) {
	values, typ := table.NewMap(v.key, v.value), raw.PairOf(v.key.Type, v.value)
	value := typ.Field("Value")
	for n, i := range values.InsertAll(typ.Column(pairs, 0), nil) {
		value.Move(values.Value(int(i)), value.In(typ.At(pairs, n)))
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.values = values
}

func (v *View) apply(changes raw.Slice) {
	value, gone := v.change.Field("Value"), v.change.Field("Gone")
	v.mu.Lock()
	defer v.mu.Unlock()
	for n := range changes.Len {
		change := v.change.At(changes, n)
		i, _ := v.values.Insert(change)
		if *raw.At[bool](gone.In(change)) {
			v.values.Delete(i)
		} else {
			value.Move(v.values.Value(i), value.In(change))
		}
	}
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
		k.view.apply(k.changes)
		k.changes = raw.Slice{}
	}
}
