package event

import (
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/graph"
)

// Windows is what an eventtime.Windows is.
type Windows struct {
	size, slide, offset int64 // of fixed windows
	gap                 int64 // of sessions
	sessions            bool
	counted             bool // size and slide are numbers of records
	calendar            *calendar
}

// Fixed returns windows of one size.
func Fixed(size, slide time.Duration) Windows { return Windows{size: int64(size), slide: int64(slide)} }

// Sessions returns windows that a gap ends.
func Sessions(gap time.Duration) Windows { return Windows{gap: int64(gap), sessions: true} }

// Counted returns windows of so many records.
func Counted(size, slide int) Windows {
	return Windows{size: int64(size), slide: int64(slide), counted: true}
}

// Offset returns the windows, starting d later.
func (w Windows) Offset(d time.Duration) Windows {
	w.offset = int64(d)
	return w
}

// maxOverlap bounds the results that one record can cause.
const maxOverlap = 100_000

func (w Windows) check(spec *graph.Spec) {
	length(spec, "the offset", time.Duration(w.offset), -maxLength)
	switch {
	case w.sessions:
		length(spec, "the session gap", time.Duration(w.gap), time.Millisecond)
		if w.offset != 0 {
			spec.Faultf("sessions start with a record, so they take no Offset")
		}
	case w.counted:
		w.checkCounted(spec)
	case w.calendar == nil:
		w.checkFixed(spec)
	case w.calendar.fault != nil:
		spec.Faultf("%w", w.calendar.fault)
	}
}

func (w Windows) checkCounted(spec *graph.Spec) {
	switch {
	case w.size < 1 || w.slide < 1 || w.size%w.slide != 0:
		spec.Faultf("windows of %d records every %d; use a slide of at least 1, and a size that is a multiple of it", w.size, w.slide)
	case w.size/w.slide > maxOverlap:
		spec.Faultf("each record would be in %d windows, and the limit is %d; slide by more", w.size/w.slide, maxOverlap)
	case w.offset != 0:
		spec.Faultf("count windows start with a record, so they take no Offset")
	}
}

func (w Windows) checkFixed(spec *graph.Spec) {
	size, slide := time.Duration(w.size), time.Duration(w.slide)
	length(spec, "the window size", size, time.Millisecond)
	switch {
	case slide == size:
	case slide < time.Millisecond || slide > size:
		spec.Faultf("the slide is %v; use at least 1ms and at most the window size, %v", slide, size)
	case size/slide > maxOverlap:
		spec.Faultf("each record would be in %d windows, and the limit is %d; slide by %v or more", size/slide, maxOverlap, size/maxOverlap)
	}
}

// settings describes the windows in a checkpoint.
func (w Windows) settings() string {
	switch {
	case w.sessions:
		return fmt.Sprintf("sessions with a gap of %v", time.Duration(w.gap))
	case w.counted:
		return fmt.Sprintf("windows of %d records every %d", w.size, w.slide)
	case w.calendar != nil:
		return fmt.Sprintf("%v at offset %v", w.calendar, time.Duration(w.offset))
	}
	return fmt.Sprintf("windows of %v every %v at offset %v", time.Duration(w.size), time.Duration(w.slide), time.Duration(w.offset))
}

// floor returns the greatest multiple of step that is at most at.
func floor(at, step int64) int64 {
	rest := at % step
	if rest < 0 {
		rest += step
	}
	return at - rest
}

// lastStart returns the start of the last fixed window that holds at, and firstStart that of the first.
func (w *Windows) lastStart(at int64) int64  { return floor(at-w.offset, w.slide) + w.offset }
func (w *Windows) firstStart(at int64) int64 { return w.lastStart(at-w.size) + w.slide }

// pane returns the stretch around at in which no fixed window starts or ends, or the session of a
// single record.
func (w *Windows) pane(at int64) (start, end int64) {
	if w.sessions {
		return at, at + w.gap
	}
	if w.calendar != nil {
		return w.calendar.around(at, w.offset)
	}
	start = w.lastStart(at)
	if cut := start + w.size%w.slide; at < cut {
		return start, cut
	}
	return start + w.size%w.slide, start + w.slide
}

// lastEnd returns the end of the last window that a record at a time is in.
func (w *Windows) lastEnd(at int64) int64 {
	if w.sessions || w.calendar != nil {
		_, end := w.pane(at)
		return end
	}
	return w.lastStart(at) + w.size
}
