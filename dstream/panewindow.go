package dstream

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// reducer is the user's functions. Only merge is always set.
type reducer[K comparable, V any] struct {
	merge, inverse func(V, V) V
	keep           func(Pair[K, V]) bool
}

// total is a key's result over the panes of a window with an inverse.
type total[V any] struct {
	Value V
	Panes int // how many hold the key
}

// paneWindow reduces by key over panes, each as wide as the greatest divisor of length and slide.
//
// Invariant: what filling holds belongs to the next pane to end. A tick at which a pane with data
// ends is never skipped, so no time needs to be stored with it.
type paneWindow[K comparable, V any] struct {
	reducer[K, V]
	windowing
	op     *engine.Op
	width  graph.Time
	detach func(V) V
	// mergePane is merge for a second argument that later windows need: merge may return it, and
	// change it in its next call.
	mergePane func(V, V) V

	filling state.Keyed[K, V]
	panes   state.Panes[Pair[K, V]]
	totals  state.Keyed[K, total[V]] // of panes; used only with an inverse
}

func (w *paneWindow[K, V]) init(n *graph.Node, timing windowing) {
	w.windowing, w.op, w.width = timing, n.Op, timing.length
	for rest := w.slide; rest != 0; {
		w.width, rest = rest, w.width%rest
	}
	if w.detach = clone.Value[V](); w.detach == nil {
		w.detach = func(v V) V { return v }
	}
	w.mergePane = w.merge
	if fresh := clone.Mutable[V](); fresh != nil {
		w.mergePane = func(a, b V) V { return w.merge(a, fresh(b)) }
	}
	group, _ := keygroup.For[K]() // the tables check it if it is stored
	w.panes.Group = func(p *Pair[K, V]) int { return group(p.Key) }
	n.Keep("open pane", &w.filling)
	n.Keep("panes", &w.panes)
	if w.inverse != nil {
		n.Keep("totals", &w.totals)
	}
	n.Sends = engine.Shufflable[K, V]
	n.Outlook = func(r *graph.Run, t graph.Time) actors.Outlook {
		if end := r.Next(t, w.width); w.filling.Len() > 0 {
			return actors.Outlook{Due: end, Unreported: end}
		}
		panes := w.panes.All()
		if len(panes) == 0 {
			return actors.Outlook{}
		}
		return w.outlook(r, t, panes[len(panes)-1].Time, true)
	}
}

// advance takes in the parent's batch, and returns the window if it fires.
func (w *paneWindow[K, V]) advance(b *graph.Batch, in *engine.Data[Pair[K, V]]) *engine.Data[Pair[K, V]] {
	horizon := w.horizon(b.Run, b.Time)
	if b.Time <= horizon {
		return nil // it falls in the gap between two windows
	}
	reduced, homes, fires := engine.ReduceByKey(w.op, in, w.merge), w.filling.Homes(), b.On(w.slide)
	window := engine.Keyed(engine.Stage(b.Env, homes, func(ctx context.Context, parts []engine.Buffer[Pair[K, V]]) error {
		pane := &state.Pane[Pair[K, V]]{Time: b.Time, Homes: homes, Parts: make([][]Pair[K, V], len(homes))}
		left := w.panes.Evict(horizon)
		err := reduced.Each(ctx, w.op, func(t *engine.Task, p int) (err error) {
			if pane.Parts[p], err = w.gather(t, reduced, p, b.On(w.width)); err != nil {
				return err
			}
			switch {
			case w.inverse != nil:
				if err = w.retotal(p, left, pane.Parts[p]); err == nil && fires {
					w.listTotals(p, &parts[p])
				}
			case fires:
				for _, old := range w.panes.All() {
					parts[p].Keep(engine.Origin{}, old.Parts[p])
				}
				parts[p].Keep(engine.Origin{}, pane.Parts[p])
			}
			return err
		})
		if pane.Len() > 0 {
			w.panes.Add(pane)
		}
		if w.inverse == nil { // with one, a pane stays until it has been taken out of the totals
			w.panes.Evict(w.horizon(b.Run, b.Time+1))
		}
		return err
	}))
	switch b.Always(window.Prepare); {
	case !fires:
		return nil
	case w.inverse != nil || w.width == w.length:
		return window
	}
	return engine.ReduceByKey(w.op, window, w.mergePane)
}

// gather adds partition p of a reduced batch to the filling pane, and returns that pane if it ends.
func (w *paneWindow[K, V]) gather(t *engine.Task, reduced *engine.Data[Pair[K, V]], p int, ends bool) (pane []Pair[K, V], err error) {
	filling := w.filling.Part(p)
	direct := ends && filling.Len() == 0
	if direct {
		pane = make([]Pair[K, V], 0, reduced.Size(t, p))
	}
	err = reduced.Scan(t, p, func(chunk []Pair[K, V]) error {
		t.Enter(w.op, 0)
		for _, pair := range chunk {
			if direct {
				pane = append(pane, KV(pair.Key, w.detach(pair.Value)))
				continue
			}
			i, added := filling.Insert(pair.Key)
			value := filling.Edit(i)
			if !added {
				pair.Value = w.merge(*value, pair.Value)
			}
			*value = w.detach(pair.Value)
		}
		return nil
	})
	if ends && !direct {
		pane = make([]Pair[K, V], 0, filling.Len())
		for i := range filling.All() {
			pane = append(pane, KV(filling.Key(i), *filling.Value(i)))
			filling.Delete(i)
		}
	}
	return pane, err
}

// retotal takes the panes that have left out of partition p's totals, and adds the one that came.
func (w *paneWindow[K, V]) retotal(p int, left []*state.Pane[Pair[K, V]], came []Pair[K, V]) error {
	totals, fresh := w.totals.Part(p), engine.Copier[V]()
	var entries []int32
	for _, pane := range left {
		for chunk := range slices.Chunk(pane.Parts[p], engine.ChunkSize) {
			entries = state.FindAll(totals, chunk, entries[:0])
			for n, i := range entries {
				sum := totals.Edit(int(i))
				sum.Value, sum.Panes = w.inverse(sum.Value, chunk[n].Value), sum.Panes-1
			}
		}
	}
	for chunk := range slices.Chunk(came, engine.ChunkSize) {
		entries = state.InsertAll(totals, chunk, entries[:0])
		for n, i := range entries {
			sum, pair := totals.Edit(int(i)), &chunk[n]
			if sum.Panes++; sum.Panes > 1 {
				sum.Value = w.mergePane(sum.Value, pair.Value)
			} else if sum.Value = fresh(pair.Value); totals.Key(int(i)) != pair.Key {
				return fmt.Errorf("%v: the key %v does not equal itself, so it could never leave the window; filter it out first", w.op, pair.Key)
			}
		}
	}
	return nil
}

// listTotals lists the totals that keep accepts. It forgets a refused one only if no pane holds its
// key, since that pane has yet to be taken out of it.
func (w *paneWindow[K, V]) listTotals(p int, out *engine.Buffer[Pair[K, V]]) {
	totals, fresh := w.totals.Part(p), engine.Copier[V]()
	for i := range totals.All() {
		sum := totals.Value(i)
		if pair := KV(totals.Key(i), fresh(sum.Value)); w.keep == nil || w.keep(pair) {
			out.Add(pair)
		} else if sum.Panes == 0 {
			totals.Delete(i)
		}
	}
}
