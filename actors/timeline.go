package actors

import (
	"time"

	"github.com/millrace/millrace/messages"
)

// maxUnsaved bounds the batches that may complete while one checkpoint is being written.
const maxUnsaved = 64

// timeline decides which batch runs next. A backlog is the gap between last and due, not a queue.
//
// Invariant: committed <= encoded <= last. Batch n+1 reads the state that batch n writes and that
// a checkpoint encodes, so busy allows only one of these at a time.
type timeline struct {
	interval messages.Time
	replay   []messages.Time // logged batches, which run before any other
	outlook  Outlook

	due       messages.Time // the latest tick
	last      messages.Time // the latest batch that was started
	encoded   messages.Time // the latest batch whose state was encoded
	committed messages.Time // the latest batch whose checkpoint is durable
	unsaved   int           // batches started since encoded
	left      int           // batches until the limit; 0 or less without one
	busy      bool

	stopping bool
	final    bool // the stop makes windows report
	ranLast  bool // the stop's last batch has started
}

// upcoming returns the time of the next batch: the latest missed tick, or an earlier one at which
// the graph has something due, and at least one interval on.
func (l *timeline) upcoming(missed time.Time) messages.Time {
	ms := messages.Time(missed.UnixMilli())
	next := ms - ms%l.interval
	if l.outlook.Due > l.last {
		next = min(next, l.outlook.Due)
	}
	return max(next, l.last+l.interval)
}

// next returns the batch to start now, if there is one.
func (l *timeline) next(missed time.Time) (messages.AllocateBlocks, bool) {
	var batch messages.AllocateBlocks
	switch {
	case l.busy || l.unsaved >= maxUnsaved:
		return batch, false
	case len(l.replay) > 0:
		batch.Time, l.replay = l.replay[0], l.replay[1:]
	case l.stopping && !l.ranLast:
		batch.Time, batch.Final, l.ranLast = l.upcoming(missed), l.final, true
	case l.stopping && l.final && l.outlook.Unreported > l.last:
		batch.Time, batch.Final = l.outlook.Unreported, true
	case !l.stopping && l.due >= l.last+l.interval && l.left != 1:
		batch.Time = l.upcoming(missed)
		l.left--
	default:
		return batch, false
	}
	l.last, l.busy = batch.Time, true
	l.unsaved++
	return batch, true
}

// lastIsDue reports whether the batch that is due is the last that the limit allows.
func (l *timeline) lastIsDue() bool { return !l.stopping && l.left == 1 && l.due >= l.last+l.interval }

// encodeNext reports whether to encode the last batch's state now. While the previous checkpoint
// is being written, changes gather for the next.
func (l *timeline) encodeNext() bool {
	if l.busy || l.encoded == l.last || l.committed != l.encoded {
		return false
	}
	l.encoded, l.unsaved, l.busy = l.last, 0, true
	return true
}
