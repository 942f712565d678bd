// Package timeline decides which batch runs next, and on what terms. It has no clock and does no I/O:
// the JobGenerator tells it the time and what has happened.
package timeline

import (
	"time"

	"github.com/millrace/millrace/messages"
)

// Time is a batch time, or a length of batch time, in milliseconds.
type Time = messages.Time

// Outlook is actors.Outlook: the next tick that must run, that would report new data, and that is
// wanted if the job can afford it. A zero time stands for none.
type Outlook struct{ Due, Unreported, Wanted Time }

// Merge returns the outlook of two parts of a job together.
func (a Outlook) Merge(b Outlook) Outlook {
	return Outlook{earlier(a.Due, b.Due), earlier(a.Unreported, b.Unreported), earlier(a.Wanted, b.Wanted)}
}

func earlier(a, b Time) Time {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// maxUnsaved bounds the batches that may complete while one checkpoint is being written.
const maxUnsaved = 64

// Config is where a timeline begins. Its fields are those of actors.JobGeneratorConfig.
type Config struct {
	Interval, Last Time
	Outlook        Outlook
	Replay         []Time
	Layouts        []messages.Layout
	Limit          int
	Absent, Shift  Time
	Ahead, Resumed bool
	// Plain says that a batch has nothing but its time, and takes all input.
	Plain bool
}

// Timeline keeps only two times for the batches that are owed: the latest tick, and the latest batch.
// However far the job falls behind, it uses no more memory.
//
// Invariant: committed <= encoded <= last. Batch n+1 reads the state that batch n writes and that
// a checkpoint encodes, so busy allows only one of these at a time.
type Timeline struct {
	cfg     Config // Replay and Layouts lose each batch as it begins, and Limit counts down
	outlook Outlook
	hearing hearing
	layout  messages.Layout // of the latest batch

	due       Time // the latest tick
	last      Time // the latest batch that was begun
	encoded   Time // the latest batch whose state was encoded
	committed Time // the latest batch whose checkpoint is durable
	unsaved   int  // batches begun since encoded
	busy      bool

	stop    *messages.StopGenerator
	ranLast bool // the stop's last batch has begun
}

// New returns a timeline on which no batch has begun.
func New(cfg Config) *Timeline {
	l := &Timeline{cfg: cfg, outlook: cfg.Outlook, due: cfg.Last, last: cfg.Last, encoded: cfg.Last, committed: cfg.Last}
	l.hearing = hearing{interval: cfg.Interval, heard: cfg.Last, listened: cfg.Last - cfg.Absent, resumed: cfg.Resumed}
	l.layout = l.nextLayout()
	return l
}

// Tick says that the batches up to t are due.
func (l *Timeline) Tick(t Time) { l.due = max(l.due, t) }

// Stop says that the input is logged, and the job is to end.
func (l *Timeline) Stop(request messages.StopGenerator) { l.stop = &request }

// Allocated gives the batch that has begun, as it was logged.
func (l *Timeline) Allocated(batch messages.Batch) {
	l.cfg.Shift = batch.Shift
	l.hearing.allocated(batch)
}

// Completed says that the batch has run, and what the job needs next.
func (l *Timeline) Completed(outlook Outlook) { l.busy, l.outlook = false, outlook }

// MayEncode reports whether to encode the last batch's state now. While the previous checkpoint
// is being written, changes gather for the next.
func (l *Timeline) MayEncode() bool {
	return !l.busy && l.encoded != l.last && l.committed == l.encoded
}

// BeginEncoding holds the next batch back until Encoded.
func (l *Timeline) BeginEncoding() { l.encoded, l.unsaved, l.busy = l.last, 0, true }

// Encoded says that the state may change again.
func (l *Timeline) Encoded() { l.busy = false }

// Committed says that the checkpoint of batch t is durable.
func (l *Timeline) Committed(t Time) { l.committed = t }

// Last returns the time of the latest batch that has begun.
func (l *Timeline) Last() Time { return l.last }

// NextTick returns the earliest time that the next batch can have.
// The latest batch is at no multiple of the interval if that has changed.
func (l *Timeline) NextTick() Time { return l.last - l.last%l.cfg.Interval + l.cfg.Interval }

// Busy reports whether a batch is running or being encoded.
func (l *Timeline) Busy() bool { return l.busy }

// Stopping reports whether Stop has been called.
func (l *Timeline) Stopping() bool { return l.stop != nil }

// RanLast reports whether the stop's last batch has begun.
func (l *Timeline) RanLast() bool { return l.ranLast }

// Finished reports whether a stop has begun every batch that it needs.
func (l *Timeline) Finished() bool {
	return l.stop != nil && (l.stop.HandOver || l.ranLast && (!l.stop.Final || l.outlook.Unreported <= l.last))
}

// LastIsDue reports whether the batch that is due is the last that the limit allows.
func (l *Timeline) LastIsDue() bool {
	return l.stop == nil && l.cfg.Limit == 1 && l.due >= l.NextTick()
}

func (l *Timeline) nextLayout() messages.Layout {
	if len(l.cfg.Layouts) == 0 {
		return messages.Layout{}
	}
	return l.cfg.Layouts[0]
}

// Begin returns the batch to start now, if there is one. The ticks up to missed may be skipped.
func (l *Timeline) Begin(now, missed time.Time) (batch messages.AllocateBlocks, ok bool) {
	present := Time(missed.UnixMilli())
	present -= present % l.cfg.Interval
	l.hearing.observe(present, l.NextTick(), l.busy)
	layout := l.nextLayout()
	switch {
	// Under another layout the operators start afresh, from a checkpoint that must be up to date.
	case l.busy, l.unsaved >= maxUnsaved, l.Finished(), layout != l.layout && l.committed != l.last:
		return batch, false
	case len(l.cfg.Replay) > 0:
		batch.Time, l.cfg.Replay = l.cfg.Replay[0], l.cfg.Replay[1:]
		l.cfg.Layouts = l.cfg.Layouts[min(1, len(l.cfg.Layouts)):]
		l.hearing.replaying = true
	case l.ranLast:
		batch = l.flush()
	case l.stop != nil:
		batch = l.upcoming(now, present, l.cfg.Limit != 1)
		l.ranLast = !batch.Hold
		batch.Final = l.ranLast && l.stop.Final
		batch.Recovering = batch.Recovering && !batch.Final
	case l.due >= l.NextTick() && l.cfg.Limit != 1:
		batch = l.upcoming(now, present, true)
		l.cfg.Limit--
	default:
		return batch, false
	}
	l.last, l.layout, l.busy = batch.Time, layout, true
	l.unsaved++
	if l.cfg.Plain {
		return messages.AllocateBlocks{Time: batch.Time, Final: batch.Final}, true
	}
	batch.Layout = layout
	return batch, true
}

// upcoming returns the next batch: at the present tick, or at an earlier one that the job needs, and at
// least one interval on.
func (l *Timeline) upcoming(now time.Time, present Time, mayHold bool) messages.AllocateBlocks {
	t := present
	if l.outlook.Due > l.last {
		t = min(t, l.outlook.Due)
	}
	if l.outlook.Wanted > l.last && l.hearing.affords(now, l.last) {
		t = min(t, l.outlook.Wanted)
	}
	t = max(t, l.NextTick())
	batch := messages.AllocateBlocks{Time: t, Shift: l.cfg.Shift, Hold: mayHold && !l.cfg.Plain && l.hearing.isStale(t, present)}
	if batch.Hold {
		batch.Absent, batch.Recovering = l.hearing.hold(t, now)
	} else {
		batch.Absent, batch.Recovering = l.hearing.take(t)
	}
	return batch
}

// flush returns the next of the batches that run early at the end of the input, until every window has
// reported. If batch time is ahead of the clock already, only the windows' time moves on that far.
func (l *Timeline) flush() messages.AllocateBlocks {
	t, shift := l.outlook.Unreported, l.cfg.Shift
	if l.cfg.Ahead {
		t, shift = l.NextTick(), shift+t-l.NextTick()
	} else if l.outlook.Wanted > l.last {
		t = min(t, l.outlook.Wanted)
	}
	return messages.AllocateBlocks{Time: t, Final: true, Shift: shift, Absent: t - l.hearing.listened}
}
