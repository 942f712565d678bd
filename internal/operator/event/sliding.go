package event

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/state"
)

// fewPanes is the most panes that a window merges one by one.
const fewPanes = 8

// runningSums lets one key's sliding windows share their merges, so that each costs about three however
// many panes it has. Every window holds one multiple of its size, the cut. The panes before the cut are
// summed from it backwards, once, and those after it as the window reaches them.
//
// The cut depends on the window alone, so sums that are rebuilt after a restart round as before.
type runningSums struct {
	cut    int64
	before raw.Slice // element n is the sum of the last n+1 panes before the cut
	after  raw.Ref
	taken  int // panes in after
}

// copyAcc sets dst to an accumulator that shares nothing that can change with acc.
func (w *windowPart) copyAcc(dst, acc raw.Ref) {
	w.acc.Move(dst, acc)
	w.fresh.One(dst)
}

// mergeCopy merges other into acc, and leaves other as it is.
func (w *windowPart) mergeCopy(acc, other raw.Ref) {
	w.copyAcc(w.other, other)
	w.merge(acc, w.other)
}

// sumEach sets w.sum to the sum of panes.
func (w *windowPart) sumEach(panes state.Items) {
	w.copyAcc(w.sum, w.accOf(panes, 0))
	for j := 1; j < panes.Len(); j++ {
		w.mergeCopy(w.sum, w.accOf(panes, j))
	}
}

// sumRunning is sumEach for the panes of the window at start. The windows that s has served started
// earlier, and their panes have not changed since.
func (w *windowPart) sumRunning(s *runningSums, start int64, panes state.Items) {
	cut := floor(start-1, w.size) + w.size
	early := panes.Search(cut)
	if s.cut != cut {
		w.acc.Clear(s.before)
		s.cut, s.before, s.taken = cut, s.before.Emptied(), 0
	}
	for n := s.before.Len; n < early; n++ {
		sum := w.acc.Push(&s.before)
		w.copyAcc(sum, w.accOf(panes, early-1-n))
		if n > 0 {
			w.mergeCopy(sum, w.acc.At(s.before, n-1))
		}
	}
	if s.after.IsNil() {
		s.after = w.acc.New()
	}
	for ; early+s.taken < panes.Len(); s.taken++ {
		if next := w.accOf(panes, early+s.taken); s.taken == 0 {
			w.copyAcc(s.after, next)
		} else {
			w.mergeCopy(s.after, next)
		}
	}
	if early == 0 {
		w.copyAcc(w.sum, s.after)
		return
	}
	w.copyAcc(w.sum, w.acc.At(s.before, early-1))
	if s.taken > 0 {
		w.mergeCopy(w.sum, s.after)
	}
}
