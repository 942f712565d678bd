package event

import (
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

func (w *windowPart) settle(_ *graph.Moment, m marks, out *engine.Emitter) {
	w.held.Arrange(w.coalesce)
	w.placeStragglers()
	slices.SortFunc(w.changed, byKeyAndTime)
	slices.SortFunc(w.withdrawn, byKeyAndTime)
	w.agenda.Wake(m.after)
	for i := range w.held.Touched() {
		out.About(w.held.Key(i))
		var changes []change
		if len(w.changed) > 0 {
			changes = changesOf(w.changed, i)
			for _, gone := range changesOf(w.withdrawn, i) {
				w.emitEmpty(out, w.held.Key(i), gone.at, gone.at)
			}
		}
		var done int
		var next int64
		if w.slide < w.size {
			done, next = w.settleSliding(i, changes, m.after, out)
		} else {
			done, next = w.settlePanes(i, changes, m, out)
		}
		if w.allowed > 0 {
			done, next = w.retain(i, m.after, next)
		}
		w.agenda.Set(i, next)
		w.held.Expire(i, done)
	}
	w.changed, w.withdrawn = nil, nil
}

// retain returns how many panes of key i can no longer be corrected at mark, and the earlier of next and
// the time when that is true of one more.
func (w *windowPart) retain(i int, mark, next int64) (done int, _ int64) {
	for panes := w.held.Items(i); done < panes.Len(); done++ {
		end := endOf(panes, done)
		if w.slide < w.size {
			end = w.lastEnd(panes.At(done))
		}
		if end+w.allowed > mark {
			return done, min(next, end+w.allowed)
		}
	}
	return done, next
}

// settlePanes puts out the results of key i where each window is one pane. It returns how many panes
// are closed, and when there is more to do.
func (w *windowPart) settlePanes(i int, changes []change, m marks, out *engine.Emitter) (done int, next int64) {
	panes := w.held.Items(i)
	if w.allowed > 0 {
		done, _ = overlapping(panes, w.owner.closed, w.owner.closed)
		w.showChanged(i, changes, 0, done, true, out)
	}
	for ; done < panes.Len() && endOf(panes, done) <= m.after; done++ {
		if w.allowed > 0 {
			w.show(i, done, true, out)
		} else {
			w.emit(out, w.held.Key(i), panes.At(done), endOf(panes, done), w.accOf(panes, done), true)
		}
	}
	if done == panes.Len() {
		return done, state.Never
	}
	// A session is shown only once the watermark has reached its start, which until then may move.
	switch start := panes.At(done); {
	case !w.Updates:
	case !w.sessions:
		w.showChanged(i, changes, done, panes.Len(), false, out)
	case start > m.after:
		return done, start
	case start > m.before:
		w.show(i, done, false, out)
	default:
		w.showChanged(i, changes, done, done+1, false, out)
	}
	return done, endOf(panes, done)
}

// showChanged shows those panes of key i, from one index up to another, that have changed.
func (w *windowPart) showChanged(i int, changes []change, from, to int, closed bool, out *engine.Emitter) {
	panes := w.held.Items(i)
	for _, c := range changes {
		if j := panes.Search(c.at+1) - 1; from <= j && j < to {
			w.show(i, j, closed, out)
			from = j + 1
		}
	}
}

// show puts out the result of pane j of key i, which stays.
func (w *windowPart) show(i, j int, closed bool, out *engine.Emitter) {
	panes := w.held.Items(i)
	w.sumEach(panes.Cut(j, j+1))
	w.emit(out, w.held.Key(i), panes.At(j), endOf(panes, j), w.sum, closed)
	if w.withdraws {
		*w.isShown(w.held.Edit(i, j)) = true
	}
}

// settleSliding is settlePanes for sliding windows.
func (w *windowPart) settleSliding(i int, changes []change, mark int64, out *engine.Emitter) (done int, next int64) {
	closed := w.owner.closed
	if len(changes) > 0 && w.firstStart(changes[0].at)+w.size <= closed {
		*w.sums.At(i) = nil
		w.showSliding(i, changes, closed-w.allowed, closed, true, out)
	}
	done, next = w.closeSliding(i, closed, mark, out)
	if w.Updates && mark != watermark.Forever {
		w.showSliding(i, changes, mark, watermark.Forever, false, out)
	}
	return done, next
}

// closeSliding closes the windows of key i that end by mark. Those that end by closed are out already.
func (w *windowPart) closeSliding(i int, closed, mark int64, out *engine.Emitter) (done int, next int64) {
	panes := w.held.Items(i)
	for start := w.firstStart(max(panes.At(0), closed)); ; start += w.slide {
		for done < panes.Len() && panes.At(done) < start {
			done++
		}
		if done == panes.Len() {
			return done, state.Never
		}
		if panes.At(done) >= start+w.size {
			start = w.firstStart(panes.At(done))
		}
		if start+w.size > mark {
			return done, start + w.size
		}
		inside := panes.Cut(done, panes.Search(start+w.size))
		if inside.Len() <= fewPanes {
			w.sumEach(inside)
		} else {
			sums := w.sums.At(i)
			if *sums == nil {
				*sums = new(runningSums)
			}
			w.sumRunning(*sums, start, inside)
		}
		w.emit(out, w.held.Key(i), start, start+w.size, w.sum, true)
	}
}

// showSliding puts out the windows of key i that hold a changed pane, and end after one time and by another.
func (w *windowPart) showSliding(i int, changes []change, after, by int64, closed bool, out *engine.Emitter) {
	var sums runningSums
	panes, next := w.held.Items(i), int64(watermark.Never) // the windows that start before next are out
	for _, c := range changes {
		for next = max(next, w.firstStart(max(c.at, after))); next <= c.at && next+w.size <= by; next += w.slide {
			w.sumRunning(&sums, next, panes.Cut(panes.Search(next), panes.Search(next+w.size)))
			w.emit(out, w.held.Key(i), next, next+w.size, w.sum, closed)
		}
	}
}
