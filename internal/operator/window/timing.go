// Package window holds the windows over batch time.
package window

import (
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// timing is that of a window. It fires at each multiple of slide from the job's zero time, and at tick t
// holds the parent's batches in (t-length, t].
type timing struct{ length, slide graph.Time }

// newTiming checks the user's durations, and enters them in spec.
func newTiming(spec *graph.Spec, in *graph.Vertex, length, slide time.Duration) timing {
	of := "batch interval"
	if graph.Duration(in.Slide) != in.Terms().Interval {
		of = "slide of the stream that it reads"
	}
	w := timing{spec.Multiple("window", length, in.Slide, of), spec.Multiple("slide", slide, in.Slide, of)}
	spec.Slide, spec.Settings = w.slide, fmt.Sprintf("a window of %v sliding by %v", length, slide)
	spec.Timebound = true
	return w
}

// horizon returns the time up to which no window from the one at or after tick on holds anything.
func (w timing) horizon(m graph.Moment, tick graph.Time) graph.Time {
	return m.Next(tick-1, w.slide) - w.length
}

// shortWindow is the most slides for which a window repeats its result at missed ticks. A longer one
// runs only those at which it changes, so that catching up costs what its data costs.
const shortWindow = 64

// schedule says which ticks a window needs. Only real input counts. What catching up has made, such as the
// counts of empty batches, would keep a window filled through any downtime.
type schedule struct {
	timing
	panes *state.Panes
	real  graph.Time // of the newest pane with real input; 0 if there has been none
	// lingers is how long a pane still matters once it has left: a slide, if that shows in the next result.
	lingers graph.Time
}

func newSchedule(w timing, panes *state.Panes) schedule {
	s := schedule{timing: w, panes: panes}
	if all := panes.All(); len(all) > 0 {
		s.real = all[len(all)-1].Time
	}
	return s
}

// took notes that a batch has added to the pane that ends at end. While the job catches up, the node
// that knows the input to be real need not be the one that has got it.
func (s *schedule) took(b graph.Moment, fresh bool, records int, end graph.Time) {
	if fresh && (records > 0 || b.CatchingUp) {
		s.real = end
	}
}

// shows reports whether real input has a part in the window's result at a tick.
func (s *schedule) shows(tick graph.Time) bool {
	return s.real != 0 && s.real > tick-s.length-s.lingers
}

// Outlook implements [graph.Scheduler].
func (s *schedule) Outlook(after graph.Moment) graph.Outlook {
	next, panes := after.Next(after.Tick, s.slide), s.panes.All()
	switch {
	case !s.shows(next):
		return graph.Outlook{}
	case s.real > next-s.slide:
		return graph.Outlook{Due: next, Unreported: next}
	case s.length <= shortWindow*s.slide:
		return graph.Outlook{Wanted: next}
	case len(panes) == 0:
		return graph.Outlook{}
	}
	return graph.Outlook{Wanted: after.Next(max(after.Tick, panes[0].Time+s.length-1), s.slide)}
}
