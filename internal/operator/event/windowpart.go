package event

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// windowPart holds the open windows of one partition's keys.
//
// Invariant: a key's panes do not overlap, and its time on the agenda is at most the end of its next
// window to close.
type windowPart struct {
	*aggregation
	owner   *windower
	held    *state.SeriesPart // of panes
	agenda  *state.Agenda
	sums    []*runningSums // by key; nil for those with few panes
	changed []change       // in this batch, with updates

	entries           []int32
	sum, other, spare raw.Ref // scratch space: two accumulators and a pane
}

// change says that the pane of a key that holds a time has changed.
type change struct {
	key int
	at  int64
}

func byKeyAndTime(a, b change) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.at, b.at)) }

func newWindowPart(owner *windower, held *state.SeriesPart) *windowPart {
	a := owner.aggregation
	w := &windowPart{aggregation: a, owner: owner, held: held, sum: a.acc.New(), other: a.acc.New(), spare: a.pane.New()}
	w.agenda = held.NewAgenda(func(i int) int64 { return held.Items(i).At(0) })
	return w
}

func endOf(panes state.Items, j int) int64 { return *raw.At[int64](panes.Value(j)) }

func (w *windowPart) accOf(panes state.Items, j int) raw.Ref { return panes.Value(j).Add(w.accAt) }

func (w *windowPart) take(_ *graph.Moment, _ int, chunk raw.Slice, _ *engine.Emitter) {
	w.entries = w.held.InsertAll(w.travelling.Column(chunk, 0), w.entries[:0])
	for n, entry := range w.entries {
		i, came := int(entry), w.travelling.At(chunk, n)
		start := *raw.At[int64](came.Add(w.startAt))
		w.place(i, start, came.Add(w.paneAt))
		w.held.Touch(i)
		if w.Updates {
			w.changed = append(w.changed, change{i, start})
		}
	}
}

// place merges a pane with those of key i that it overlaps. A fixed pane overlaps only its equal.
func (w *windowPart) place(i int, start int64, pane raw.Ref) {
	panes, end := w.held.Items(i), *raw.At[int64](pane)
	to := panes.Search(end)
	from := to
	for from > 0 && endOf(panes, from-1) > start {
		from--
	}
	if from == to {
		added := w.held.Add(i, start)
		w.pane.Move(added, pane)
		w.detach.One(added.Add(w.accAt))
		return
	}
	first := w.held.Edit(i, from)
	for j := from + 1; j < to; j++ {
		w.merge(first.Add(w.accAt), w.accOf(panes, j))
	}
	w.acc.Move(w.other, pane.Add(w.accAt))
	w.detach.One(w.other)
	w.merge(first.Add(w.accAt), w.other)
	*raw.At[int64](first) = max(end, endOf(panes, to-1))
	if start < panes.At(from) {
		w.pane.Move(w.spare, first)
		w.held.Remove(i, from, to)
		w.pane.Move(w.held.Add(i, start), w.spare)
	} else if to > from+1 {
		w.held.Remove(i, from+1, to)
	}
}

func (w *windowPart) settle(_ *graph.Moment, m marks, out *engine.Emitter) {
	slides, closed := w.slide < w.size, w.owner.closedUpTo()
	slices.SortFunc(w.changed, byKeyAndTime)
	w.agenda.Wake(m.after)
	for i := range w.held.Touched() {
		out.About(w.held.Key(i))
		var done int
		var next int64
		if slides {
			done, next = w.closeSliding(i, closed, m.after, out)
		} else {
			done, next = w.closePanes(i, m.after, out)
		}
		if panes := w.held.Items(i); w.Updates && done < panes.Len() {
			w.reportChanges(i, panes.Cut(done, panes.Len()), max(closed, m.after), out)
		}
		w.agenda.Set(i, next)
		w.held.Expire(i, done)
	}
	w.changed = nil
}

// closePanes closes the windows of key i that end by mark, where each is one pane. It returns how many
// panes are done with, and when the next window ends.
func (w *windowPart) closePanes(i int, mark int64, out *engine.Emitter) (done int, next int64) {
	panes := w.held.Items(i)
	for ; done < panes.Len(); done++ {
		end := endOf(panes, done)
		if end > mark {
			return done, end
		}
		w.emit(out, i, panes.At(done), end, w.accOf(panes, done), true)
	}
	return done, state.Never
}

// closeSliding is closePanes for sliding windows, of which those that end by closed are out already.
func (w *windowPart) closeSliding(i int, closed, mark int64, out *engine.Emitter) (done int, next int64) {
	panes := w.held.Items(i)
	for start := w.firstStart(max(panes.At(0), closed)); ; start += w.slide {
		for done < panes.Len() && panes.At(done) < start {
			done++
		}
		if done == panes.Len() {
			if i < len(w.sums) {
				w.sums[i] = nil
			}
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
			w.sums = state.Cover(w.sums, i)
			if w.sums[i] == nil {
				w.sums[i] = new(runningSums)
			}
			w.sumRunning(w.sums[i], start, inside)
		}
		w.emit(out, i, start, start+w.size, w.sum, true)
	}
}

// reportChanges puts out the windows of key i that end after mark and hold a changed one of its open panes.
func (w *windowPart) reportChanges(i int, panes state.Items, mark int64, out *engine.Emitter) {
	first, _ := slices.BinarySearchFunc(w.changed, change{i, panes.At(0)}, byKeyAndTime)
	var sums runningSums
	next := int64(watermark.Never) // the windows that start before it have been reported
	for _, c := range w.changed[first:] {
		if c.key != i {
			return
		}
		if w.slide == w.size {
			if j := panes.Search(c.at+1) - 1; panes.At(j) >= next {
				w.sumEach(panes.Cut(j, j+1))
				next = endOf(panes, j)
				w.emit(out, i, panes.At(j), next, w.sum, false)
			}
			continue
		}
		for next = max(next, w.firstStart(max(c.at, mark))); next <= c.at; next += w.slide {
			w.sumRunning(&sums, next, panes.Cut(panes.Search(next), panes.Search(next+w.size)))
			w.emit(out, i, next, next+w.size, w.sum, false)
		}
	}
}

// emit puts out the result of acc, which nothing else refers to.
func (w *windowPart) emit(out *engine.Emitter, i int, start, end int64, acc raw.Ref, closed bool) {
	result := add(out, end-1, w.valueAt)
	w.key.Move(result, w.held.Key(i))
	*raw.At[time.Time](w.start.In(result)), *raw.At[time.Time](w.end.In(result)) = instant(start), instant(end)
	*raw.At[bool](w.closedResult.In(result)) = closed
	w.result(acc, w.value.In(result))
}
