package dstream

import (
	"context"
	"reflect"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/graph"
)

// UpdateStateByKey calls f in each batch for every key that has values or state, and puts out all the
// state. f gets the key's values in order, and returns its new state, or false to remove it. A batch
// therefore costs what the state holds; [MapWithState] does not.
func UpdateStateByKey[K comparable, V, S any](s *DStream[Pair[K, V]], f func(values []V, state S, exists bool) (S, bool),
) (*DStream[Pair[K, S]], *KeyedState[K, S]) {
	out := graph.NewStream[Pair[K, S]](s.node().Graph, "UpdateStateByKey", s.node())
	n := out.Node()
	n.Sends = engine.Shufflable[K, V]
	refuseNil(n, f)
	u := &stateUpdater[K, V, S]{KeyedState: newKeyedState[K, S](n), f: f, fresh: engine.Copier[S](), equal: equality[S]()}
	out.Compute(func(b *graph.Batch) (*engine.Data[Pair[K, S]], error) {
		groups := engine.GroupByKey(n.Op, s.data())
		u.updated = engine.Once(func(ctx context.Context) error {
			return u.update(ctx, b, groups.Prepare, func(t *engine.Task, p int, part *statePart[K, S]) error {
				return u.apply(t, b.Time, groups, p, part)
			})
		})
		b.Always(u.updated)
		return u.snapshot(b.Env, u.updated), nil
	})
	return wrap(out), u.KeyedState
}

type stateUpdater[K comparable, V, S any] struct {
	*KeyedState[K, S]
	f     func([]V, S, bool) (S, bool)
	fresh func(S) S
	equal func(a, b S) bool
}

// equality returns the test that keeps a state that f left as it was out of the next checkpoint.
func equality[S any]() func(a, b S) bool {
	if clone.Mutable[S]() == nil && reflect.TypeFor[S]().Comparable() {
		return func(a, b S) bool { return any(a) == any(b) }
	}
	return func(a, b S) bool { return reflect.DeepEqual(a, b) }
}

func (u *stateUpdater[K, V, S]) apply(t *engine.Task, now graph.Time, groups *engine.Data[Pair[K, []V]], p int, part *statePart[K, S]) error {
	step := func(i int, values []V, exists bool) {
		old := part.Value(i).State
		if next, keep := u.f(values, u.fresh(old), exists); !keep {
			part.remove(i)
		} else if !exists || !u.equal(old, next) {
			part.edit(i, now).State = next
		}
	}
	var done []bool // by entry
	err := groups.Scan(t, p, func(chunk []Pair[K, []V]) error {
		t.Enter(u.node.Op, 0)
		for _, group := range chunk {
			i, added := part.Insert(group.Key)
			done = covering(done, i)
			done[i] = true
			step(i, group.Value, !added)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i := range part.All() {
		if i >= len(done) || !done[i] {
			step(i, nil, true)
		}
	}
	return nil
}
