package dstream

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/rdd"
)

// KeyedState is the state of a [MapWithState] or an [UpdateStateByKey]: an S for each key. It needs no
// checkpoint. Call its methods while building the graph.
type KeyedState[K comparable, S any] struct {
	node    *graph.Node
	table   state.Keyed[K, stateEntry[S]]
	flags   state.Shared[string, bool]
	initial *engine.Data[Pair[K, S]]
	view    *StateView[K, S]
	detach  func(S) S // nil if an S can pin no block

	parts   []*statePart[K, S]
	updated func(context.Context) error // runs this batch's update, once
}

// stateEntry is what is stored for a key.
type stateEntry[S any] struct {
	State S
	Seen  graph.Time // the last batch that changed it or, with a timeout, had a record for it
}

// begunFlag is set once the operator has run a batch, and so has taken in its initial state.
const begunFlag = "begun"

func newKeyedState[K comparable, S any](n *graph.Node) *KeyedState[K, S] {
	ks := &KeyedState[K, S]{node: n, detach: clone.Value[S]()}
	n.Keep("state", &ks.table)
	n.Keep("flags", &ks.flags)
	n.Open = ks.open
	n.Complete = func(*graph.Batch) {
		if ks.view != nil {
			ks.view.publish()
		}
	}
	return ks
}

// SetInitial gives keys their state before the operator's first batch, in which they count as seen.
// It has no effect once the operator has a checkpoint.
func (ks *KeyedState[K, S]) SetInitial(initial *rdd.RDD[Pair[K, S]]) {
	ks.initial = (*engine.Data[Pair[K, S]])(initial)
}

// Snapshots returns a stream with, in each batch, a copy of every key's state after that batch.
func (ks *KeyedState[K, S]) Snapshots() *DStream[Pair[K, S]] {
	out := graph.NewStream[Pair[K, S]](ks.node.Graph, "Snapshots", ks.node)
	out.Compute(func(b *graph.Batch) (*engine.Data[Pair[K, S]], error) { return ks.snapshot(b.Env, ks.updated), nil })
	return wrap(out)
}

func (ks *KeyedState[K, S]) open(ctx context.Context, r *graph.Run) error {
	ks.parts = make([]*statePart[K, S], len(ks.table.Homes()))
	for p, home := range ks.table.Homes() {
		if home == r.Env.Self() {
			ks.parts[p] = &statePart[K, S]{Part: ks.table.Part(p), watched: ks.view != nil, tracked: ks.view != nil || ks.detach != nil}
		}
	}
	if ks.view == nil {
		return nil
	}
	all, err := engine.Collect(ctx, ks.node.Op, ks.snapshot(r.Env, func(context.Context) error { return nil }))
	ks.view.reset(all)
	return err
}

// snapshot returns a copy of the state as it is after update.
func (ks *KeyedState[K, S]) snapshot(env *engine.Env, update func(context.Context) error) *engine.Data[Pair[K, S]] {
	homes, fresh := ks.table.Homes(), engine.Copier[S]()
	return engine.Keyed(engine.Stage(env, homes, func(ctx context.Context, parts []engine.Buffer[Pair[K, S]]) error {
		if err := update(ctx); err != nil {
			return err
		}
		return env.Each(ctx, ks.node.Op, homes, func(_ *engine.Task, p int) error {
			part := ks.parts[p]
			pairs := make([]Pair[K, S], 0, part.Len())
			for i := range part.All() {
				pairs = append(pairs, KV(part.Key(i), fresh(part.Value(i).State)))
			}
			parts[p].Keep(engine.Origin{}, pairs)
			return nil
		})
	}))
}

// update runs a batch: it takes in the initial state if that is due, and then apply on each partition,
// once prepare has made its input ready.
func (ks *KeyedState[K, S]) update(ctx context.Context, b *graph.Batch, prepare func(context.Context) error,
	apply func(t *engine.Task, p int, part *statePart[K, S]) error,
) error {
	if err := ks.begin(ctx, b); err != nil {
		return err
	}
	if err := prepare(ctx); err != nil {
		return err
	}
	op, homes := ks.node.Op, ks.table.Homes()
	changes := engine.Stage(b.Env, homes, func(ctx context.Context, changes []engine.Buffer[Pair[K, Optional[S]]]) error {
		return b.Env.Each(ctx, op, homes, func(t *engine.Task, p int) error {
			if err := apply(t, p, ks.parts[p]); err != nil {
				return err
			}
			ks.parts[p].settle(ks.detach, &changes[p])
			return nil
		})
	})
	if ks.view == nil {
		return changes.Prepare(ctx)
	}
	var err error
	ks.view.pending, err = engine.Collect(ctx, op, changes)
	return err
}

func (ks *KeyedState[K, S]) begin(ctx context.Context, b *graph.Batch) error {
	if begun, _ := ks.flags.Get(begunFlag); begun {
		return nil
	}
	if ks.flags.Set(begunFlag, true); ks.initial == nil {
		return nil
	}
	op, fresh := ks.node.Op, engine.Copier[S]()
	return engine.PartitionByKey(op, engine.In(b.Env, ks.initial)).Foreach(ctx, op, func(_ *engine.Task, p int, chunk []Pair[K, S]) error {
		for _, pair := range chunk {
			i, _ := ks.parts[p].Insert(pair.Key)
			ks.parts[p].edit(i, b.Time).State = fresh(pair.Value)
		}
		return nil
	})
}

// statePart is one partition of the state, with what a batch has done to it.
type statePart[K comparable, S any] struct {
	*state.Part[K, stateEntry[S]]
	recency *recency // nil without a timeout

	tracked bool    // settle has something to do with the changed entries
	changed []int32 // may list an entry twice, or one that is gone
	marked  []bool  // by entry: changed, and not settled yet
	watched bool    // a view follows the state
	removed []K
}

// edit returns entry i for changing, in the batch of time now.
func (p *statePart[K, S]) edit(i int, now graph.Time) *stateEntry[S] {
	if p.tracked {
		if p.marked = covering(p.marked, i); !p.marked[i] {
			p.marked[i], p.changed = true, append(p.changed, int32(i))
		}
	}
	entry := p.Edit(i)
	if entry.Seen = now; p.recency != nil {
		p.recency.touch(i)
	}
	return entry
}

func (p *statePart[K, S]) remove(i int) {
	if i < len(p.marked) {
		p.marked[i] = false
	}
	if p.watched {
		p.removed = append(p.removed, p.Key(i))
	}
	if p.recency != nil {
		p.recency.remove(i)
	}
	p.Delete(i)
}

// settle replaces each changed state by a copy, which pins no block and which nothing that the batch
// has put out refers to. It lists the changes if a view wants them.
func (p *statePart[K, S]) settle(detach func(S) S, changes *engine.Buffer[Pair[K, Optional[S]]]) {
	for _, key := range p.removed {
		changes.Add(KV(key, Optional[S]{}))
	}
	fresh := engine.Copier[S]()
	for _, i := range p.changed {
		if !p.marked[i] {
			continue
		}
		entry := p.Edit(int(i))
		if p.marked[i] = false; detach != nil {
			entry.State = detach(entry.State)
		}
		if p.watched {
			changes.Add(KV(p.Key(int(i)), Optional[S]{Value: fresh(entry.State), Valid: true}))
		}
	}
	p.changed, p.removed = p.changed[:0], nil
}

// covering returns s, lengthened with zero values if it has no index i.
func covering[T any](s []T, i int) []T {
	if i < len(s) {
		return s
	}
	return append(s, make([]T, i+1-len(s))...)
}
