package event

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// windowPart holds the windows of one partition's keys that may still change. This file has how panes
// come in, and closing.go how results go out.
//
// Invariant: between batches a key's panes do not overlap, and its time on the agenda is at most that of
// the next thing to do for it.
type windowPart struct {
	*folder
	owner  *windower
	index  int               // of the partition
	held   *state.SeriesPart // of panes
	agenda *state.Agenda
	sums   *state.Cache[*runningSums] // nil for the keys with few panes

	// These belong to the running batch.
	changed    []change // panes whose windows may need a result before they close, or after
	withdrawn  []change // the starts of sessions that were shown, and have become part of an earlier one
	stragglers []straggler

	entries []int32
	merged  []int
}

// change says that the pane of a key that holds a time has changed.
type change struct {
	key int
	at  int64
}

func byKeyAndTime(a, b change) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.at, b.at)) }

// changesOf returns those of key i among sorted changes.
func changesOf(all []change, i int) []change {
	byKey := func(c change, key int) int { return cmp.Compare(c.key, key) }
	from, _ := slices.BinarySearchFunc(all, i, byKey)
	to, _ := slices.BinarySearchFunc(all, i+1, byKey)
	return all[from:to]
}

// straggler is a record whose own session would be over. It counts only if it is part of another.
type straggler struct {
	change
	timed raw.Slice
}

func newWindowPart(owner *windower, index int, held *state.SeriesPart) *windowPart {
	w := &windowPart{folder: owner.aggregation.newFolder(), owner: owner, index: index, held: held}
	w.sums = state.NewCache[*runningSums](&held.Keys)
	w.agenda = held.NewAgenda(func(i int) int64 { return held.Items(i).At(0) })
	return w
}

func (w *windowPart) take(_ *graph.Moment, input int, chunk raw.Slice, _ *engine.Emitter) {
	if input == 1 {
		w.takeStragglers(chunk)
		return
	}
	w.entries = w.held.InsertAll(w.travelling.Column(chunk, 0), w.entries[:0])
	for n, entry := range w.entries {
		i, came := int(entry), w.travelling.At(chunk, n)
		start, pane := *raw.At[int64](came.Add(w.startAt)), came.Add(w.paneAt)
		w.detach.One(pane.Add(w.accAt))
		w.noteChange(i, start, *raw.At[int64](pane))
		w.place(i, start, pane)
	}
}

// noteChange says that key i gets a pane from start to end.
func (w *windowPart) noteChange(i int, start, end int64) {
	w.held.Touch(i)
	if w.Updates || w.withdraws || end <= w.owner.closed {
		w.changed = append(w.changed, change{i, start})
	}
}

// overlapping returns the range of panes that share some of the time from start to end.
func overlapping(panes state.Items, start, end int64) (from, to int) {
	to = panes.Search(end)
	from = to
	for from > 0 && endOf(panes, from-1) > start {
		from--
	}
	return from, to
}

// place gives key i a pane. It is merged with those that it overlaps, at once or when the batch settles.
// A fixed pane overlaps only its equal.
func (w *windowPart) place(i int, start int64, pane raw.Ref) {
	if !w.held.InOrder(i) {
		w.pane.Move(w.held.Append(i, start), pane)
		return
	}
	panes, end := w.held.Items(i), *raw.At[int64](pane)
	from, to := overlapping(panes, start, end)
	if to == from+1 && start >= panes.At(from) {
		w.held.Merge(i, from, pane)
		return
	}
	w.pane.Move(w.held.Append(i, start), pane)
	if from < to && w.held.InOrder(i) {
		w.coalesce(i, from, to+1)
	}
}

// absorb merges other into pane, which starts no later.
func (a *aggregation) absorb(pane, other raw.Ref) {
	a.merge(pane.Add(a.accAt), other.Add(a.accAt))
	end := raw.At[int64](pane)
	*end = max(*end, *raw.At[int64](other))
}

// coalesce merges the panes of key i from one index up to another with all that they overlap.
func (w *windowPart) coalesce(i, from, to int) {
	panes, head := w.held.Items(i), max(from-1, 0)
	w.merged = w.merged[:0]
	for j := head + 1; j < panes.Len(); j++ {
		if panes.At(j) >= endOf(panes, head) {
			if j >= to {
				break
			}
			head = j
			continue
		}
		if w.withdraws && *w.isShown(panes.Value(j)) {
			w.withdrawn = append(w.withdrawn, change{i, panes.At(j)})
		}
		w.held.Merge(i, head, panes.Value(j))
		w.merged = append(w.merged, j)
	}
	w.held.RemoveEach(i, w.merged)
}

func (w *windowPart) isShown(pane raw.Ref) *bool { return raw.At[bool](pane.Add(w.shownAt)) }

func (w *windowPart) takeStragglers(chunk raw.Slice) {
	pair := w.straggling
	chunk = pair.Clone(chunk)
	w.entries = w.held.InsertAll(pair.Column(chunk, 0), w.entries[:0])
	for n, i := range w.entries {
		one := pair.At(chunk, n)
		w.stragglers = append(w.stragglers, straggler{change{int(i), pair.at(one)}, raw.Slice{Data: pair.timed.In(one), Len: 1, Cap: 1}})
		w.held.Touch(int(i))
	}
}

// placeStragglers adds each to the session that it overlaps, or sets it aside. The latest go first, since
// one may stretch a session back to another.
func (w *windowPart) placeStragglers() {
	slices.SortStableFunc(w.stragglers, func(a, b straggler) int { return cmp.Compare(b.at, a.at) })
	for _, s := range w.stragglers {
		from, to := overlapping(w.held.Items(s.key), s.at, s.at+w.gap)
		if from == to {
			w.owner.late[0].add(nil, w.index, w.held.Key(s.key), s.timed.Data.Add(w.straggling.value.Offset-w.straggling.timed.Offset))
			continue
		}
		pane := w.held.Add(s.key, s.at)
		*raw.At[int64](pane) = s.at + w.gap
		w.addOne(pane.Add(w.accAt), s.timed)
		w.detach.One(pane.Add(w.accAt))
		w.coalesce(s.key, from, to+1)
		w.noteChange(s.key, s.at, s.at+w.gap)
	}
	w.stragglers = nil
}
