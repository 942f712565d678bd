package window

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// paneWindow reduces by key over panes, each as wide as the greatest divisor of length and slide.
//
// Invariant: what filling holds belongs to the next pane to end. A tick at which a pane with data
// ends is never skipped, so no time needs to be stored with it.
type paneWindow struct {
	*graph.Context
	schedule
	user          Reduction
	width         graph.Time
	begun         bool // it has taken in a batch
	key           *table.Key
	pair          *raw.Type
	value, count  raw.Field // of a pair, and of a total: how many panes hold its key
	detach, fresh clone.Func

	filling *state.Keyed
	totals  *state.Keyed // of the panes; nil without an inverse
}

func newPaneWindow(c *graph.Context, r Reduction, times timing, total *raw.Type) *paneWindow {
	pair := r.Combining.Cargo().Type
	w := &paneWindow{
		Context: c, schedule: newSchedule(times, c.Tables["panes"].(*state.Panes)), user: r, width: times.length,
		key: r.Combining.Key, pair: pair, value: pair.Field("Value"), count: total.Field("Panes"),
		detach: clone.Value(r.Combining.Value), fresh: clone.Mutable(r.Combining.Value), filling: c.Tables["open pane"].(*state.Keyed),
	}
	for rest := w.slide; rest != 0; {
		w.width, rest = rest, w.width%rest
	}
	if r.Inverse != nil {
		w.totals, w.lingers = c.Tables["totals"].(*state.Keyed), w.slide
	}
	return w
}

// Outlook implements [graph.Scheduler].
func (w *paneWindow) Outlook(after graph.Moment) graph.Outlook {
	if end := after.Next(after.Tick, w.width); w.filling.Len() > 0 {
		return graph.Outlook{Due: end, Unreported: end}
	}
	return w.schedule.Outlook(after)
}

// Build takes in the parent's batch, and returns the window if it fires.
func (w *paneWindow) Build(b *graph.Batch) (*engine.Data, error) {
	now, fresh, horizon := b.Moment, b.Fresh, w.horizon(b.Moment, b.Tick)
	if now.Tick <= horizon {
		return nil, nil // it falls in the gap between two windows
	}
	end := now.Next(now.Tick-1, w.width)
	if !w.begun && w.filling.Len() > 0 {
		w.real = end // it was restored
	}
	w.begun, b.Fresh = true, fresh || w.shows(now.Tick)
	reduced, fires := w.user.Combining.Apply(w.Op, b.Inputs[0]), now.On(w.slide)
	window := engine.KeyedStage(w.Op, w.Env, w.key, w.pair, func(ctx context.Context, parts []engine.Buffer) error {
		pane, left := w.panes.NewKeyedPane(now.Tick), w.panes.Evict(horizon)
		var taken atomic.Int64
		err := reduced.Each(ctx, w.Op, func(t *engine.Task, p int) error {
			pairs, err := reduced.Partition(t, p)
			if err != nil {
				return err
			}
			t.Enter(w.Op)
			taken.Add(int64(pairs.Len))
			pane.Pieces[p].Records = w.gather(p, pairs, end == now.Tick)
			return w.report(p, left, pane, fires, &parts[p])
		})
		if pane.Len() > 0 {
			w.panes.Add(pane)
		}
		w.took(now, fresh, int(taken.Load()), end)
		if w.totals == nil { // with an inverse, a pane stays until it has been taken out of the totals
			w.panes.Evict(w.horizon(now, now.Tick+1))
		}
		return err
	})
	b.Always(window.Prepare)
	if !fires {
		return nil, nil
	}
	if w.totals == nil && w.width != w.length {
		window = w.user.Combining.Merging().Apply(w.Op, window)
	}
	if w.user.after != nil {
		window = w.user.after(w.Op, window)
	}
	return window, nil
}

// gather adds a reduced batch, which it owns, to partition p of the filling pane. It returns that pane if it ends.
func (w *paneWindow) gather(p int, pairs raw.Slice, ends bool) (pane raw.Slice) {
	filling, values := w.filling.Part(p), w.pair.Column(pairs, w.value.Offset)
	if ends && filling.Len() == 0 {
		w.detach.All(values)
		return pairs
	}
	for n := range pairs.Len {
		i, added := filling.Insert(w.pair.At(pairs, n))
		sum := filling.Edit(i)
		if added {
			w.value.Move(sum, values.At(n))
		} else {
			w.user.Merge.One(sum, values.At(n))
		}
		w.detach.One(sum)
	}
	if !ends {
		return raw.Slice{}
	}
	pane = w.pair.Make(filling.Len())
	for n, i := range filling.Listed() {
		w.set(w.pair.At(pane, n), filling, int(i))
		filling.Delete(int(i))
	}
	return pane
}

// set makes a pair of entry i, whose value begins with one of the window's.
func (w *paneWindow) set(pair raw.Ref, part *state.Part, i int) {
	w.key.Move(pair, part.Key(i))
	w.value.Move(w.value.In(pair), part.Value(i))
}

// report puts out partition p if the window fires: the totals, or else the panes for merging.
func (w *paneWindow) report(p int, left []*state.Pane, came *state.Pane, fires bool, out *engine.Buffer) error {
	if w.totals != nil {
		err := w.retotal(p, left, came.Pieces[p].Records)
		if err == nil && fires {
			w.listTotals(p, out)
		}
		return err
	}
	if !fires {
		return nil
	}
	for _, pane := range append(slices.Clip(w.panes.All()), came) {
		pairs := pane.Pieces[p].Records
		if w.fresh != nil && w.width != w.length { // merge may return its second argument, and change it in its next call
			pairs = w.pair.Clone(pairs)
			w.fresh.All(w.pair.Column(pairs, w.value.Offset))
		}
		out.Keep(engine.Origin{}, pairs)
	}
	return nil
}

// retotal takes the panes that have left out of partition p's totals, and adds the one that came.
func (w *paneWindow) retotal(p int, left []*state.Pane, came raw.Slice) error {
	totals := w.totals.Part(p)
	var entries []int32
	for _, pane := range left {
		pairs := pane.Pieces[p].Records
		entries = totals.FindAll(w.pair.Column(pairs, 0), entries[:0])
		for n, i := range entries {
			sum := totals.Edit(int(i))
			w.user.Inverse.One(sum, w.value.In(w.pair.At(pairs, n)))
			*raw.At[int](w.count.In(sum))--
		}
	}
	copied := w.value.New()
	for n, i := range totals.InsertAll(w.pair.Column(came, 0), entries[:0]) {
		sum, pair := totals.Edit(int(i)), w.pair.At(came, n)
		w.value.Move(copied, w.value.In(pair))
		w.fresh.One(copied)
		panes := raw.At[int](w.count.In(sum))
		*panes++
		switch {
		case *panes > 1:
			w.user.Merge.One(sum, copied)
		case w.key.Equal(pair, pair):
			w.value.Move(sum, copied)
		default:
			return w.Op.Errorf("the key %v does not equal itself, so it could never leave the window; filter it out first", w.key.Any(pair))
		}
	}
	return nil
}

// listTotals lists the totals that the user keeps. It forgets a refused one only if no pane holds its
// key, since that pane has yet to be taken out of it.
func (w *paneWindow) listTotals(p int, out *engine.Buffer) {
	totals := w.totals.Part(p)
	kept := w.pair.Make(totals.Len()).Emptied()
	for _, i := range totals.Listed() {
		pair := w.pair.Push(&kept)
		w.set(pair, totals, int(i))
		w.fresh.One(w.value.In(pair))
		if w.user.Keep == nil || w.user.Keep(pair) {
			continue
		}
		kept.Len--
		if *raw.At[int](w.count.In(totals.Value(int(i)))) == 0 {
			totals.Delete(int(i))
		}
	}
	out.Keep(engine.Origin{}, kept)
}
