// Package keyed holds the operators that keep a state of the user's for each key, in batch time.
package keyed

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
	"github.com/millrace/millrace/internal/operator/collection"
	"github.com/millrace/millrace/internal/state"
)

// Handle is a dstream.KeyedState: what the program can add to the operator while it builds the graph.
type Handle struct {
	vertex *graph.Vertex
	key    *table.Key
	value  *raw.Type // of the state
	// entry is what is stored for a key: the field State, and in Seen the last batch that changed it or,
	// with a timeout, had a record for it. That is in the time of [graph.Moment.Listened].
	entry *raw.Type

	initial *engine.Data
	view    *View
}

const (
	// begunFlag is set once the operator has run a batch, and so has taken in its initial state.
	begunFlag    = "begun"
	snapshotPort = 1
)

// declare returns the handle and the spec of an operator on the pairs of in.
func declare(in *graph.Vertex, kind string, key *table.Key, value *raw.Type, f any) (*Handle, graph.Spec) {
	entry := raw.StructOf(raw.Field{Name: "State", Type: value}, raw.Field{Name: "Seen", Type: raw.TypeFor[graph.Time]()})
	spec := graph.Spec{
		Kind: kind, Inputs: []graph.Edge{{From: in, Mode: graph.ByKeyInOrder, Key: key}},
		Tables: []state.Spec{{Name: "state", Key: key, Value: entry}, state.NotesSpec("flags", raw.TypeFor[bool]())},
	}
	spec.RefuseNil(f)
	return &Handle{key: key, value: value, entry: entry}, spec
}

func (h *Handle) pair() *raw.Type { return raw.PairOf(h.key.Type, h.value) }

// SetInitial gives keys their state before the first batch.
func (h *Handle) SetInitial(initial *engine.Data) { h.initial = initial }

// Snapshots adds the stream of every key's state after each batch.
func (h *Handle) Snapshots() *graph.Vertex {
	return operator.Aside(h.vertex, snapshotPort, "Snapshots", h.pair())
}

// keeper is what both operators do with their state.
type keeper struct {
	*graph.Context
	*Handle
	flags state.Notes[bool]
	parts []*part // nil where another node is at home
	// changes are the batch's, for the view.
	changes raw.Slice
}

// part is one partition of the state.
type part struct {
	*state.Part
	seen     raw.Field
	timeouts *state.Agenda // nil without a timeout; a key's time there may be early
	timeout  graph.Time
	detach   clone.Func // nil if a state can pin no block
	fresh    clone.Func
	changes  *changeLog        // nil without a view
	scope    *collection.Scope // nil without collections
}

func newKeeper(ctx context.Context, c *graph.Context, h *Handle, timeout graph.Time) (*keeper, error) {
	k := &keeper{Context: c, Handle: h, flags: state.Notes[bool]{Table: c.Tables["flags"].(*state.Shared)}, parts: make([]*part, c.Env.Parts())}
	err := c.EachPart(ctx, func(p int) {
		own := &part{
			Part: c.Tables["state"].(*state.Keyed).Part(p), seen: h.entry.Field("Seen"), timeout: timeout,
			detach: clone.Value(h.value), fresh: clone.Mutable(h.value),
		}
		if timeout > 0 {
			own.timeouts = own.NewAgenda(own.overdue)
		}
		if h.view != nil {
			own.changes = h.view.newLog()
		}
		k.parts[p] = own
	})
	if err != nil || h.view == nil {
		return k, err
	}
	return k, k.fillView(ctx)
}

// overdue returns the first time at which key i has had no record for longer than the timeout.
func (p *part) overdue(i int) int64 {
	return int64(*raw.At[graph.Time](p.seen.In(p.Value(i))) + p.timeout + 1)
}

// edit returns the state of key i for changing.
func (p *part) edit(i int, added bool, now graph.Time) raw.Ref {
	entry := p.Edit(i)
	*raw.At[graph.Time](p.seen.In(entry)) = now
	if added && p.timeouts != nil {
		p.timeouts.Set(i, p.overdue(i))
	}
	if p.detach != nil || p.changes != nil {
		p.Touch(i)
	}
	return entry
}

func (p *part) remove(i int) {
	if p.changes != nil {
		p.changes.add(p.Key(i), raw.Ref{})
	}
	p.Delete(i)
}

// settle replaces each changed state by a copy, which pins no block and which nothing that the batch
// has put out refers to.
func (p *part) settle() {
	for i := range p.Touched() {
		p.detach.One(p.Value(i))
		if p.changes != nil {
			p.changes.add(p.Key(i), p.Value(i))
		}
	}
}

// run completes one batch of the operator, and returns its results.
func (k *keeper) run(b *graph.Batch, work engine.Keyed) *engine.Data {
	work.Op, work.Key, work.Before = k.Op, k.key, func(ctx context.Context) error { return k.begin(ctx, b.Listened) }
	results := work.Results()
	b.Always(results.Prepare)
	if k.view != nil {
		b.Always(k.gatherChanges)
	}
	b.Asides = append(b.Asides, k.snapshot(results.Prepare))
	return results
}

// begin takes in the initial state, if that is due.
func (k *keeper) begin(ctx context.Context, now graph.Time) error {
	if begun, _ := k.flags.Get(begunFlag); begun {
		return nil
	}
	k.flags.Set(begunFlag, true)
	if k.initial == nil {
		return nil
	}
	pairs := engine.PartitionByKey(k.Op, k.key, engine.In(k.Env, k.initial), false)
	value := pairs.Type.Field("Value")
	return pairs.Each(ctx, k.Op, func(t *engine.Task, p int) error {
		return pairs.Scan(t, p, func(chunk raw.Slice) error {
			t.Enter(k.Op)
			for n := range chunk.Len {
				pair := pairs.Type.At(chunk, n)
				i, added := k.parts[p].Insert(pair)
				stored := k.parts[p].edit(i, added, now)
				value.Move(stored, value.In(pair))
				k.parts[p].fresh.One(stored)
			}
			return nil
		})
	})
}

// snapshot returns a copy of the state as it is after update.
func (k *keeper) snapshot(update func(context.Context) error) *engine.Data {
	typ := k.pair()
	value := typ.Field("Value")
	return engine.KeyedStage(k.Op, k.Env, k.key, typ, func(ctx context.Context, parts []engine.Buffer) error {
		if err := update(ctx); err != nil {
			return err
		}
		return k.EachPart(ctx, func(p int) {
			own := k.parts[p]
			pairs := typ.Make(own.Len())
			for n, i := range own.Listed() {
				pair := typ.At(pairs, n)
				k.key.Move(pair, own.Key(int(i)))
				value.Move(value.In(pair), own.Value(int(i)))
			}
			own.fresh.All(typ.Column(pairs, value.Offset))
			parts[p].Keep(engine.Origin{}, pairs)
		})
	})
}
