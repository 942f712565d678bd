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

// sumRunning is sumEach for the panes of the window at start. The windows that s has served started
// earlier, and their panes have not changed since.
func (f *folder) sumRunning(s *runningSums, start int64, panes state.Items) {
	cut := floor(start-1, f.size) + f.size
	early := panes.Search(cut)
	if s.cut != cut {
		f.acc.Clear(s.before)
		s.cut, s.before, s.taken = cut, s.before.Emptied(), 0
	}
	for n := s.before.Len; n < early; n++ {
		sum := f.acc.Push(&s.before)
		f.copyAcc(sum, f.accOf(panes, early-1-n))
		if n > 0 {
			f.mergeCopy(sum, f.acc.At(s.before, n-1))
		}
	}
	if s.after.IsNil() {
		s.after = f.acc.New()
	}
	for ; early+s.taken < panes.Len(); s.taken++ {
		if next := f.accOf(panes, early+s.taken); s.taken == 0 {
			f.copyAcc(s.after, next)
		} else {
			f.mergeCopy(s.after, next)
		}
	}
	if early == 0 {
		f.copyAcc(f.sum, s.after)
		return
	}
	f.copyAcc(f.sum, f.acc.At(s.before, early-1))
	if s.taken > 0 {
		f.mergeCopy(f.sum, s.after)
	}
}
