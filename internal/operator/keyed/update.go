package keyed

import (
	"bytes"
	"context"
	"reflect"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// Updater is the user's function for an UpdateStateByKey.
type Updater struct {
	Key   *table.Key
	State *raw.Type
	// Apply calls the function F with a key's values, and replaces the state at current by its result.
	Apply func(batch time.Time, key raw.Ref, values raw.Slice, current raw.Ref, exists bool) (keep bool)
	F     any
}

// Add adds the operator.
func (u Updater) Add(in *graph.Vertex) (*graph.Vertex, *Handle) {
	h, spec := declare(in, "UpdateStateByKey", u.Key, u.State, u.F)
	spec.Type, spec.Tolerance = h.pair(), graph.Tolerant
	spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
		k, err := newKeeper(ctx, c, h, 0)
		return &updater{keeper: k, user: u}, err
	}
	h.vertex = graph.Add(spec)
	return h.vertex, h
}

type updater struct {
	*keeper
	user  Updater
	batch time.Time // of the running one
}

func (u *updater) Build(b *graph.Batch) (*engine.Data, error) {
	u.batch = b.At()
	groups := engine.GroupByKey(u.Op, u.key, b.Inputs[0])
	values, done := groups.Type.Field("Value"), make([][]bool, len(u.parts)) // by partition and key
	sieves := u.newSieves(b.Inputs[0])
	updates := u.run(b, engine.Keyed{
		Type: u.value, Inputs: []*engine.Data{groups}, Grouped: true,
		Take: func(p, _ int, chunk raw.Slice, out *engine.Emitter) {
			next := u.value.New()
			for n := range chunk.Len {
				group := groups.Type.At(chunk, n)
				i, added := u.parts[p].Insert(group)
				done[p] = state.Cover(done[p], i)
				done[p][i] = true
				out.On(n)
				if sieves != nil {
					done[p][i] = sieves[p].step(i, added, *raw.At[raw.Slice](values.In(group)), next, b.Listened, out)
					continue
				}
				u.step(u.parts[p], i, added, *raw.At[raw.Slice](values.In(group)), next, b.Listened)
			}
		},
		Settle: func(p int, out *engine.Emitter) {
			next := u.value.New()
			for i := range u.parts[p].All() {
				if i >= len(done[p]) || !done[p][i] {
					out.About(u.parts[p].Key(i))
					u.step(u.parts[p], i, false, raw.Slice{}, next, b.Listened)
				}
			}
			u.parts[p].settle()
		},
	})
	return u.snapshot(updates.Prepare), nil
}

// step updates key i, by way of the scratch space next. A state that the function leaves as it was stays
// out of the next checkpoint.
func (u *updater) step(own *part, i int, added bool, values raw.Slice, next raw.Ref, now graph.Time) {
	u.value.Move(next, own.Value(i))
	own.fresh.One(next)
	keep := u.user.Apply(u.batch, own.Key(i), values, next, !added)
	switch {
	case !keep:
		own.remove(i)
	case added || !u.equal(own, own.Value(i), next):
		u.value.Move(own.edit(i, added, now), next)
	}
}

func (u *updater) equal(own *part, a, b raw.Ref) bool {
	if size := int(u.value.Size); bytes.Equal(a.Bytes(size), b.Bytes(size)) {
		return true
	}
	return own.detach != nil && reflect.DeepEqual(u.value.Any(a), u.value.Any(b))
}
