package eventtime

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/internal/agenda"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// windowPart holds the open windows of one partition's keys.
//
// Invariant: a key's panes do not overlap, and its time on the agenda is at most the end of its next
// window to close.
type windowPart[K comparable, A, V any] struct {
	*aggregator[K, A, V]
	held    *state.SeriesPart[K, pane[A]]
	agenda  agenda.Agenda
	sums    []*runningSums[A] // by key; nil for those with few panes
	changed []change          // in this batch, with WithUpdates

	// Scratch space. Accumulators are passed by pointer, so locals would be allocated.
	entries    []int32
	acc, other A
}

// change says that the pane of a key that holds a time has changed.
type change struct {
	key int
	at  int64
}

func (a *aggregator[K, A, V]) open(p int) *windowPart[K, A, V] {
	w := &windowPart[K, A, V]{aggregator: a, held: a.panes.Part(p)}
	for i := range w.held.All() {
		w.agenda.Touch(i)
	}
	return w
}

func (w *windowPart[K, A, V]) take(chunk []engine.Pair[K, timed[pane[A]]], _ *emitter[Result[K, V]]) {
	w.entries = state.InsertKeys(w.held, chunk, w.entries[:0])
	for n, entry := range w.entries {
		i, start, p := int(entry), chunk[n].Value.At, chunk[n].Value.Value
		if w.detach != nil {
			p.Acc = w.detach(p.Acc)
		}
		w.place(i, start, p)
		if w.agenda.Touch(i); w.updates {
			w.changed = append(w.changed, change{i, start})
		}
	}
}

// place merges p with the panes of key i that it overlaps. A fixed pane overlaps only its equal.
func (w *windowPart[K, A, V]) place(i int, start int64, p pane[A]) {
	panes := w.held.Items(i)
	to := state.Search(panes, p.End)
	from := to
	for from > 0 && panes[from-1].Value.End > start {
		from--
	}
	if from == to {
		*w.held.Add(i, start) = p
		return
	}
	first := w.held.Edit(i, from)
	for j := from + 1; j < to; j++ {
		w.merge(&first.Acc, &panes[j].Value.Acc)
	}
	w.other = p.Acc
	w.merge(&first.Acc, &w.other)
	first.End = max(p.End, panes[to-1].Value.End)
	if start < panes[from].At {
		p = *first
		w.held.Remove(i, from, to)
		*w.held.Add(i, start) = p
	} else if to > from+1 {
		w.held.Remove(i, from+1, to)
	}
}

func (w *windowPart[K, A, V]) Settle(_ *graph.Batch, m marks, out *emitter[Result[K, V]]) {
	slides, closed := w.slide < w.size, w.closedUpTo()
	for i := range w.agenda.Due(m.after) {
		var done int
		var next int64
		if slides {
			done, next = w.closeSliding(i, closed, m.after, out)
		} else {
			done, next = w.closePanes(i, m.after, out)
		}
		w.agenda.Set(i, next)
		w.held.Expire(i, done)
	}
	w.reportChanges(max(closed, m.after), out)
}

// closePanes closes the windows of key i that end by mark, where each is one pane. It returns how many
// panes are done with, and when the next window ends.
func (w *windowPart[K, A, V]) closePanes(i int, mark int64, out *emitter[Result[K, V]]) (done int, next int64) {
	panes := w.held.Items(i)
	for ; done < len(panes); done++ {
		p := &panes[done]
		if p.Value.End > mark {
			return done, p.Value.End
		}
		w.emit(out, i, p.At, p.Value.End, &p.Value.Acc, true)
	}
	return done, agenda.None
}

// closeSliding is closePanes for sliding windows, of which those that end by closed are out already.
func (w *windowPart[K, A, V]) closeSliding(i int, closed, mark int64, out *emitter[Result[K, V]]) (done int, next int64) {
	panes := w.held.Items(i)
	start := w.firstStart(max(panes[0].At, closed))
	for ; ; start += w.slide {
		for done < len(panes) && panes[done].At < start {
			done++
		}
		if done == len(panes) {
			if i < len(w.sums) {
				w.sums[i] = nil
			}
			return done, agenda.None
		}
		if panes[done].At >= start+w.size {
			start = w.firstStart(panes[done].At)
		}
		if start+w.size > mark {
			return done, start + w.size
		}
		inside := panes[done:]
		if inside = inside[:state.Search(inside, start+w.size)]; len(inside) <= fewPanes {
			w.sum(inside)
		} else {
			if w.sums = agenda.Cover(w.sums, i); w.sums[i] == nil {
				w.sums[i] = new(runningSums[A])
			}
			w.sumRunning(w.sums[i], start, inside)
		}
		w.emit(out, i, start, start+w.size, &w.acc, true)
	}
}

// reportChanges puts out the windows that end after mark and hold a changed pane.
func (w *windowPart[K, A, V]) reportChanges(mark int64, out *emitter[Result[K, V]]) {
	slices.SortFunc(w.changed, func(a, b change) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.at, b.at)) })
	var sums runningSums[A]
	key, next := -1, int64(0) // the key's windows that start before next have been reported
	for _, c := range w.changed {
		panes := w.held.Items(c.key)
		if len(panes) == 0 || c.at < panes[0].At {
			continue // all its windows have closed
		}
		if c.key != key {
			key, next, sums = c.key, watermark.Never, runningSums[A]{}
		}
		if w.slide == w.size {
			if j := state.Search(panes, c.at+1) - 1; panes[j].At >= next {
				w.sum(panes[j : j+1])
				w.emit(out, key, panes[j].At, panes[j].Value.End, &w.acc, false)
				next = panes[j].Value.End
			}
			continue
		}
		for next = max(next, w.firstStart(max(c.at, mark))); next <= c.at; next += w.slide {
			w.sumRunning(&sums, next, panes[state.Search(panes, next):state.Search(panes, next+w.size)])
			w.emit(out, key, next, next+w.size, &w.acc, false)
		}
	}
	w.changed = nil
}

// emit puts out the result of acc, which nothing else refers to.
func (w *windowPart[K, A, V]) emit(out *emitter[Result[K, V]], i int, start, end int64, acc *A, closed bool) {
	value := w.result(acc)
	r := out.add(end - 1)
	r.Key, r.Start, r.End, r.Value, r.Closed = w.held.Key(i), instant(start), instant(end), value, closed
}
