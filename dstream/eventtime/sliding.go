package eventtime

import "github.com/millrace/millrace/internal/state"

// fewPanes is the most panes that a window merges one by one.
const fewPanes = 8

// runningSums lets one key's sliding windows share their merges, so that each costs about three however
// many panes it has. Every window holds one multiple of its size, the cut. The panes before the cut are
// summed from it backwards, once, and those after it as the window reaches them.
//
// The cut depends on the window alone, so sums that are rebuilt after a restart round as before.
type runningSums[A any] struct {
	cut    int64
	before []A // before[n] is the sum of the last n+1 panes before the cut
	after  A
	taken  int // panes in after
}

// copyOf returns an accumulator that shares nothing that can change with acc.
func (w *windowPart[K, A, V]) copyOf(acc *A) A {
	if w.fresh == nil {
		return *acc
	}
	return w.fresh(*acc)
}

// mergeCopy merges other into acc, and leaves other as it is.
func (w *windowPart[K, A, V]) mergeCopy(acc, other *A) {
	w.other = w.copyOf(other)
	w.merge(acc, &w.other)
}

// sum sets w.acc to the sum of panes.
func (w *windowPart[K, A, V]) sum(panes []state.Item[pane[A]]) {
	w.acc = w.copyOf(&panes[0].Value.Acc)
	for j := 1; j < len(panes); j++ {
		w.mergeCopy(&w.acc, &panes[j].Value.Acc)
	}
}

// sumRunning is sum for the panes of the window at start. The windows that s has served started earlier,
// and their panes have not changed since.
func (w *windowPart[K, A, V]) sumRunning(s *runningSums[A], start int64, panes []state.Item[pane[A]]) {
	cut := floor(start-1, w.size) + w.size
	early := state.Search(panes, cut)
	if s.cut != cut {
		clear(s.before)
		*s = runningSums[A]{cut: cut, before: s.before[:0]}
	}
	for n := len(s.before); n < early; n++ {
		if s.before = append(s.before, w.copyOf(&panes[early-1-n].Value.Acc)); n > 0 {
			w.mergeCopy(&s.before[n], &s.before[n-1])
		}
	}
	for ; early+s.taken < len(panes); s.taken++ {
		if next := &panes[early+s.taken].Value.Acc; s.taken == 0 {
			s.after = w.copyOf(next)
		} else {
			w.mergeCopy(&s.after, next)
		}
	}
	if early == 0 {
		w.acc = w.copyOf(&s.after)
	} else if w.acc = w.copyOf(&s.before[early-1]); s.taken > 0 {
		w.mergeCopy(&w.acc, &s.after)
	}
}
