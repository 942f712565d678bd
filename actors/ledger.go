package actors

import (
	"maps"
	"math"
	"slices"

	"github.com/millrace/millrace/messages"
)

// ledger is the tracker's record of blocks. It changes only by applying events that are logged.
//
// Invariant: a block in live is either in queued or in exactly one of batches, and every time in
// batches is at most last.
type ledger struct {
	queued  []messages.ReceivedBlockInfo
	batches map[messages.Time]messages.Batch
	last    messages.Time

	live map[messages.BlockID]bool
	// cleaned has the highest Seq that was cleaned up in each run, whose ID has Seq 0. A receiver
	// adds in order, so this remembers all its old blocks in bounded space.
	cleaned map[messages.BlockID]uint64
}

func newLedger(batches []messages.Batch, queued []messages.ReceivedBlockInfo) *ledger {
	l := &ledger{
		batches: map[messages.Time]messages.Batch{},
		last:    math.MinInt64,
		live:    map[messages.BlockID]bool{},
		cleaned: map[messages.BlockID]uint64{},
	}
	for _, batch := range batches {
		l.add(batch.Blocks...)
		l.allocate(batch)
	}
	l.add(queued...)
	return l
}

func runOf(id messages.BlockID) messages.BlockID {
	id.Seq = 0
	return id
}

func (l *ledger) has(id messages.BlockID) bool {
	highest, ok := l.cleaned[runOf(id)]
	return l.live[id] || ok && id.Seq <= highest
}

func (l *ledger) add(blocks ...messages.ReceivedBlockInfo) {
	for _, b := range blocks {
		l.live[b.ID] = true
	}
	l.queued = append(l.queued, blocks...)
}

// allocate records batch, which holds every queued block.
func (l *ledger) allocate(batch messages.Batch) {
	l.batches[batch.Time], l.last, l.queued = batch, batch.Time, nil
}

// batch returns what was allocated to t, which is nothing if t was skipped or cleaned up.
func (l *ledger) batch(t messages.Time) messages.Batch {
	batch := l.batches[t]
	batch.Time = t
	return batch
}

// clean forgets the batches up to t and returns their blocks.
func (l *ledger) clean(t messages.Time) (ids []messages.BlockID) {
	for _, old := range slices.Sorted(maps.Keys(l.batches)) {
		if old > t {
			break
		}
		for _, b := range l.batches[old].Blocks {
			ids = append(ids, b.ID)
			delete(l.live, b.ID)
			l.cleaned[runOf(b.ID)] = max(l.cleaned[runOf(b.ID)], b.ID.Seq)
		}
		delete(l.batches, old)
	}
	return ids
}
