package window

import (
	"context"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// Records adds a window that keeps a copy of each of its parent's batches, as a pane. With a key, its
// result is grouped by that.
func Records(in *graph.Vertex, kind string, key *table.Key, length, slide time.Duration) *graph.Vertex {
	spec := graph.Spec{
		Kind: kind, Type: in.Type, Inputs: graph.Reading(in), Tables: []state.Spec{{Name: "panes", Shape: state.PanesShape, Value: in.Type}},
	}
	if key != nil {
		spec.Type, spec.Sends, spec.Ordered = engine.GroupsOf(in.Type), []engine.Cargo{{Type: in.Type, Key: key}}, true
	}
	times := newTiming(&spec, in, length, slide)
	spec.Tolerance = graph.Tolerant
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		panes := c.Tables["panes"].(*state.Panes)
		w := &recordWindow{Context: c, schedule: newSchedule(times, panes), key: key, size: clone.Size(in.Type), detach: clone.Value(in.Type)}
		_ = c.Retain(w.bytes(panes.All())) // the next batch fails if it adds to too much
		return w, nil
	}
	return graph.Add(spec)
}

type recordWindow struct {
	*graph.Context
	schedule
	key    *table.Key
	size   func(raw.Slice) int64
	detach clone.Func
}

func (w *recordWindow) bytes(panes []*state.Pane) (size int64) {
	for _, pane := range panes {
		for _, piece := range pane.Pieces {
			size += w.size(piece.Records)
		}
	}
	return size
}

func (w *recordWindow) evict(horizon graph.Time) {
	_ = w.Retain(-w.bytes(w.panes.Evict(horizon))) // less cannot be too much
}

// Build takes in the parent's batch, and returns the window if it fires.
func (w *recordWindow) Build(b *graph.Batch) (*engine.Data, error) {
	horizon := w.horizon(b.Moment, b.Tick)
	w.evict(horizon)
	if b.Tick <= horizon {
		return nil, nil // it falls in the gap between two windows
	}
	in, fires, fresh := w.KeepingOrder(b.Inputs[0]), b.On(w.slide), b.Fresh
	b.Fresh = fresh || w.shows(b.Tick)
	var older []state.Piece
	var homes []int
	if fires {
		for _, pane := range w.panes.All() {
			older = append(older, pane.Pieces...)
		}
		for _, piece := range older {
			homes = append(homes, piece.Home)
		}
		homes = append(homes, in.Homes()...)
	}
	window := engine.Stage(w.Env, in.Type, homes, func(ctx context.Context, parts []engine.Buffer) error {
		latest, err := w.fill(ctx, b.Moment, fresh, in)
		if err != nil || !fires {
			return err
		}
		for p, piece := range older {
			parts[p].Keep(engine.Origin{}, piece.Records)
		}
		for p, records := range latest {
			parts[len(older)+p].Keep(engine.Origin{}, records)
		}
		return nil
	})
	b.Always(window.Prepare)
	switch {
	case !fires:
		return nil, nil
	case w.key != nil:
		return engine.GroupByKey(w.Op, w.key, engine.Compact(window)), nil
	}
	return engine.Compact(window), nil
}

// fill copies the partitions of a batch into its pane, and returns them. It drops the panes that no later
// window holds.
func (w *recordWindow) fill(ctx context.Context, now graph.Moment, fresh bool, in *engine.Data) ([]raw.Slice, error) {
	typ, homes := in.Type, in.Homes()
	copies, sizes := make([]raw.Slice, len(homes)), make([]int, len(homes))
	err := in.Each(ctx, w.Op, func(t *engine.Task, p int) error {
		kept := engine.NewBuffers(typ, 1)[0]
		err := in.Scan(t, p, func(chunk raw.Slice) error {
			t.Enter(w.Op)
			chunk = typ.Clone(chunk)
			w.detach.All(typ.Column(chunk, 0))
			kept.Keep(engine.Origin{}, chunk)
			return w.Retain(w.size(chunk))
		})
		copies[p], sizes[p] = kept.Slice(), kept.Len()
		return err
	})
	if err != nil {
		return nil, err
	}
	// All nodes must agree on the pieces, and a restore knows only those that are not empty.
	allSizes, err := engine.Share(ctx, w.Op, w.Env, homes, raw.TypeFor[int](), raw.Erase(sizes))
	if err != nil {
		return nil, err
	}
	pane := &state.Pane{Time: now.Tick}
	for p, size := range raw.As[int](allSizes) {
		if size > 0 {
			pane.Pieces = append(pane.Pieces, state.Piece{Number: p*w.Env.Nodes + homes[p], Home: homes[p], Records: copies[p]})
		}
	}
	if len(pane.Pieces) > 0 {
		w.panes.Add(pane)
	}
	w.took(now, fresh, len(pane.Pieces), now.Tick)
	w.evict(w.horizon(now, now.Tick+1))
	return copies, nil
}
