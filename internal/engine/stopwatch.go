package engine

import "time"

// A chunk can pass through an operator in a microsecond, and reading the clock at each such visit
// would cost a few per cent. So once an operator has had firstVisits, and while they average under
// briefVisit, only the first sampledVisits of every samplePeriod of the task are timed.
const (
	firstVisits   = 64
	briefVisit    = 20 * time.Microsecond
	sampledVisits = 16
	samplePeriod  = 256
)

// stopwatch divides a task's time among its operators. A visit lasts from one enter to the next.
//
// Invariant: untimed and the tallies' spent add up to mark.
type stopwatch struct {
	elapsed func() time.Duration
	mark    time.Duration // the last reading
	untimed time.Duration // of the visits that were skipped
	tallies []tally       // kept here so that workers share no cache line
	timing  int           // the index of the operator whose visit is being timed, or -1
	visits  uint
}

type tally struct {
	op             *Op
	timed, skipped int           // visits
	spent          time.Duration // in the timed ones, until stop
}

func newStopwatch(op *Op, elapsed func() time.Duration) *stopwatch {
	return &stopwatch{elapsed: elapsed, tallies: []tally{{op: op, timed: 1}}}
}

func (s *stopwatch) enter(op *Op) {
	i := 0
	for s.tallies[i].op != op {
		i++
		if i == len(s.tallies) {
			s.tallies = append(s.tallies, tally{op: op})
		}
	}
	c := &s.tallies[i]
	s.visits++
	if s.visits%samplePeriod < sampledVisits || c.timed < firstVisits || c.spent >= time.Duration(c.timed)*briefVisit {
		s.lap(i)
		c.timed++
		return
	}
	c.skipped++
	if s.timing >= 0 {
		s.lap(-1)
	}
}

func (s *stopwatch) lap(next int) {
	now := s.elapsed()
	if s.timing >= 0 {
		s.tallies[s.timing].spent += now - s.mark
	} else {
		s.untimed += now - s.mark
	}
	s.mark, s.timing = now, next
}

// stop returns the tallies, with the time of the skipped visits dealt out as the timed ones suggest.
func (s *stopwatch) stop() []tally {
	s.lap(-1)
	var all float64
	for _, c := range s.tallies {
		all += c.estimate()
	}
	for i := 0; all > 0 && i < len(s.tallies); i++ {
		s.tallies[i].spent += time.Duration(float64(s.untimed) * s.tallies[i].estimate() / all)
	}
	return s.tallies
}

// estimate returns the nanoseconds that the skipped visits should have taken.
func (c tally) estimate() float64 { return float64(c.spent) * float64(c.skipped) / float64(c.timed) }
