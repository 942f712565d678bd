package timeline

import (
	"time"

	"github.com/millrace/millrace/messages"
)

// These are lengths of batch time. Where a number of intervals is given too, the longer counts.
const (
	// An idle job whose timer fires this late was not running meanwhile.
	stall = 1000
	// A tick this far in the past takes no input, which would be dated wrongly and make more ticks due.
	staleAfter, staleIntervals = 1000, 4
	// One batch that takes this long may have been a frozen process, so it counts as an absence.
	freezeAfter, freezeIntervals = 10_000, 10
	// After an absence, its backlog may be waited for as long as it lasted, and this much more.
	recoveryMargin = 10_000
)

// patience is how long input waits for ticks that are only wanted, in a job that is not gaining on the clock.
const patience = time.Second

// hearing keeps the time in which the job was listening, and decides which ticks take input.
//
// Invariant: listened never falls. It stands still in a tick that holds input back, and a batch that
// follows an absence adds only one interval to it.
type hearing struct {
	interval Time
	heard    Time // the latest batch that took input
	listened Time // the latest batch's time, less its Absent

	awake       bool // the run has seen the clock
	onTime      bool // the job has been idle, and waiting for the next tick
	absentUntil Time // the ticks before this one passed while the job was not running
	slow        bool // the latest batch followed one that took long enough to be a freeze
	replaying   bool
	resumed     bool // the run follows another, and none of its own batches has taken input

	holdingSince time.Time // zero unless the latest batch held input back
	recoverUntil Time
}

// observe notices when the job has been down or stalled.
func (h *hearing) observe(present, next Time, busy bool) {
	if !h.awake || h.onTime && present-next >= stall {
		h.absentUntil = present
	}
	h.awake, h.onTime = true, !busy && present < next
}

// allocated takes up a batch as it was logged.
func (h *hearing) allocated(batch messages.Batch) {
	switch {
	case h.replaying:
		h.heard, h.listened, h.replaying, h.recoverUntil = batch.Time, batch.Time-batch.Absent, false, 0
		if batch.Backlog {
			h.recoverUntil = batch.Time + recoveryMargin
		}
	case !batch.Backlog && h.holdingSince.IsZero():
		h.recoverUntil = 0
	}
}

// isStale reports whether the tick at t must leave input to a later one.
func (h *hearing) isStale(t, present Time) bool {
	return t < present && (!h.holdingSince.IsZero() || t < h.absentUntil || present-t > max(staleAfter, staleIntervals*h.interval))
}

// affords reports whether a tick after last that is only wanted may run.
func (h *hearing) affords(now time.Time, last Time) bool {
	held := now.Sub(h.holdingSince)
	return h.holdingSince.IsZero() || held < patience || last-h.heard > 2*Time(held.Milliseconds())
}

func (h *hearing) wasAbsent() bool { return h.absentUntil > h.heard+h.interval }

// hold returns the Absent and Recovering of a batch that takes no input.
func (h *hearing) hold(t Time, now time.Time) (absent Time, recovering bool) {
	if h.holdingSince.IsZero() {
		h.holdingSince = now
	}
	return t - h.listened, h.resumed || h.wasAbsent() || t <= h.recoverUntil
}

// take is hold for a batch that takes input.
func (h *hearing) take(t Time) (absent Time, recovering bool) {
	gap := t - h.heard - h.interval
	long := gap > max(freezeAfter, freezeIntervals*h.interval)
	h.listened += h.interval
	// A job whose batches always take long is slow, and is listening all the same.
	if h.wasAbsent() || long && !h.slow {
		h.recoverUntil = max(h.recoverUntil, t+gap+recoveryMargin)
	} else {
		h.listened += gap
	}
	// The run before may have died while it read the backlog of any absence so far. And even if no tick
	// was missed, the sources take their time to connect.
	if h.resumed {
		h.recoverUntil = max(h.recoverUntil, t+(t-h.listened)+recoveryMargin)
	}
	h.heard, h.slow, h.resumed, h.holdingSince = t, long, false, time.Time{}
	return t - h.listened, t <= h.recoverUntil
}
