package actors

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// TrackerLog makes a [ReceiverTracker]'s decisions durable.
type TrackerLog interface {
	// Append returns once the events would survive a crash.
	Append(ctx context.Context, events []messages.TrackerEvent) error
}

// ReceiverTrackerConfig configures a [ReceiverTracker].
type ReceiverTrackerConfig struct {
	Env
	// BlockManagers has one for each node. All are told which blocks to remove.
	BlockManagers []*actor.PID
	// Receivers is how many will register. Until all have, no stream's input counts as ended.
	Receivers int
	// Log is nil if nothing has to survive the process.
	Log TrackerLog
	// SealWait is how long an allocation waits for receivers to seal; by default 250 ms.
	// Blocks that come later go to the next batch.
	SealWait time.Duration
	// Batches and Unallocated are what an earlier run logged and did not clean up.
	Batches     []messages.Batch
	Unallocated []messages.ReceivedBlockInfo
}

// ReceiverTracker queues blocks and allocates each to exactly one batch. It logs a change before
// it makes it or answers, and holds later requests in order meanwhile. After a failed write it
// refuses every request with that error.
func ReceiverTracker(cfg ReceiverTrackerConfig) *actor.Props {
	cfg.SealWait = cmp.Or(cfg.SealWait, 250*time.Millisecond)
	return props("the receiver tracker", cfg.Env, func(s *shell) func(actor.Context) {
		return (&tracker{shell: s, cfg: cfg, inventory: newInventory(cfg.Batches, cfg.Unallocated)}).receive
	})
}

type (
	sealExpired  struct{ time messages.Time }
	eventsLogged struct{ err error }
)

// request is an AddBlock, AllocateBlocks or CleanupOldBatches, as the event that it asks for.
type request struct {
	from    *actor.PID
	event   messages.TrackerEvent
	changes bool                    // the event is new, so it is logged and applied
	asked   messages.AllocateBlocks // for an allocation
}

type tracker struct {
	*shell
	cfg       ReceiverTrackerConfig
	inventory *inventory
	receivers roster
	backlog   backlog
	reported  []string   // the streams whose end the owner has been told of
	stopper   *actor.PID // waits for ReceiversStopped

	// A request passes through these in turn. Only allocations wait in sealing, where the first
	// one's seal is under way if cancelSeal is set.
	sealing, held, writing []request
	cancelSeal             func()
	broken                 error
}

func (t *tracker) receive(ctx actor.Context) {
	from := ctx.Sender()
	switch m := ctx.Message().(type) {
	case messages.AddBlock:
		t.held = append(t.held, request{from: from, event: messages.TrackerEvent{Added: &m.Info}})
	case messages.AllocateBlocks:
		batch := &messages.Batch{Time: m.Time, Final: m.Final, Layout: m.Layout, Absent: m.Absent, Shift: m.Shift}
		t.sealing = append(t.sealing, request{from: from, event: messages.TrackerEvent{Allocated: batch}, asked: m})
	case messages.CleanupOldBatches:
		t.held = append(t.held, request{from: from, event: messages.TrackerEvent{Cleaned: &m.Time}})
	case sealExpired:
		if t.isSealing(m.time) {
			t.endSeal()
		}
	case eventsLogged:
		t.finishWrite(m.err)
	default:
		t.receiveForRoster(from, m)
	}
	t.seal()
	for len(t.writing) == 0 && len(t.held) > 0 {
		t.write()
	}
}

func (t *tracker) receiveForRoster(from *actor.PID, message any) {
	known := t.receivers.find(from)
	switch m := message.(type) {
	case messages.RegisterReceiver:
		t.receivers.register(from, m.Stream)
		t.reportEnds()
	case messages.BlocksSealed:
		if known != nil {
			known.partitions = m.Partitions
			known.sealing = known.sealing && !t.isSealing(m.Time)
		}
	case messages.ReceiverEnded:
		if known != nil {
			known.ended = true
			t.reportEnds()
		}
	case messages.StopReceivers:
		t.stopper = from
		for _, r := range t.receivers {
			t.send(r.pid, messages.StopReceiver{})
		}
	case messages.ReceiverStopped:
		if known != nil {
			known.stopped = true
		}
	}
	if t.stopper != nil && t.receivers.stopped() {
		t.send(t.stopper, messages.ReceiversStopped{})
		t.stopper = nil
	}
}

// reportEnds tells the owner of each stream that has ended, once.
func (t *tracker) reportEnds() {
	for _, stream := range t.receivers.ended() {
		if len(t.receivers) >= t.cfg.Receivers && !slices.Contains(t.reported, stream) {
			t.reported = append(t.reported, stream)
			t.send(t.Owner, messages.InputEnded{Stream: stream})
		}
	}
}

func (t *tracker) isSealing(at messages.Time) bool {
	return t.cancelSeal != nil && t.sealing[0].event.Allocated.Time == at
}

// seal moves allocations on to held, each once the receivers have sealed for it.
func (t *tracker) seal() {
	for len(t.sealing) > 0 {
		at := t.sealing[0].event.Allocated.Time
		if t.cancelSeal == nil && at > t.inventory.last {
			t.beginSeal(at)
		}
		if t.cancelSeal != nil && !t.receivers.sealed() {
			return
		}
		t.endSeal()
	}
}

func (t *tracker) beginSeal(at messages.Time) {
	t.cancelSeal = t.at(t.Clock.Now().Add(t.cfg.SealWait), sealExpired{at})
	for _, r := range t.receivers {
		r.sealing = !r.ended
		if r.sealing {
			t.send(r.pid, messages.SealBlocks{Time: at})
		}
	}
}

func (t *tracker) endSeal() {
	if t.cancelSeal != nil {
		t.cancelSeal()
		t.cancelSeal = nil
	}
	batch := t.sealing[0].event.Allocated
	batch.Partitions, batch.Ended = t.receivers.partitions(), t.receivers.ended()
	t.held, t.sealing = append(t.held, t.sealing[0]), t.sealing[1:]
}

// write logs the held requests, up to the first allocation, as one group.
func (t *tracker) write() {
	var events []messages.TrackerEvent
	var added []messages.ReceivedBlockInfo
	inGroup := map[messages.BlockID]bool{}
	for allocated := false; !allocated && len(t.held) > 0; t.held = t.held[1:] {
		r := t.held[0]
		switch e := r.event; {
		case e.Added != nil:
			r.changes = !t.inventory.has(e.Added.ID) && !inGroup[e.Added.ID]
			if r.changes {
				added, inGroup[e.Added.ID] = append(added, *e.Added), true
			}
		case e.Allocated != nil:
			allocated, r.changes = true, e.Allocated.Time > t.inventory.last
			if r.changes {
				t.backlog.fill(e.Allocated, r.asked, slices.Concat(t.inventory.queued, added))
			}
		default:
			r.changes = true
		}
		if r.changes {
			events = append(events, r.event)
		}
		t.writing = append(t.writing, r)
	}
	if t.cfg.Log == nil || t.broken != nil || len(events) == 0 {
		t.finishWrite(nil)
		return
	}
	t.background(
		func(ctx context.Context) error { return t.cfg.Log.Append(ctx, events) },
		func(err error) any { return eventsLogged{err} })
}

func (t *tracker) finishWrite(err error) {
	if err != nil {
		t.broken = fmt.Errorf("writing the log: %w", err)
	}
	for _, r := range t.writing {
		if r.changes && t.broken == nil {
			t.apply(r.event)
		}
		switch e := r.event; {
		case e.Added != nil:
			t.send(r.from, messages.BlockAdded{ID: e.Added.ID, Err: t.broken})
		case e.Allocated != nil:
			t.send(r.from, messages.BlocksAllocated{Batch: t.inventory.batch(e.Allocated.Time), Err: t.broken})
		default:
			t.send(r.from, messages.BatchesCleaned{Time: *e.Cleaned, Err: t.broken})
		}
	}
	t.writing = nil
}

func (t *tracker) apply(e messages.TrackerEvent) {
	switch {
	case e.Added != nil:
		t.inventory.add(*e.Added)
	case e.Allocated != nil:
		t.inventory.allocate(*e.Allocated)
	default:
		ids := t.inventory.clean(*e.Cleaned)
		for _, manager := range t.cfg.BlockManagers {
			if len(ids) > 0 {
				t.send(manager, messages.RemoveBlocks{IDs: ids})
			}
		}
	}
}
