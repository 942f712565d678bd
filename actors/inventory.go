package actors

import (
	"maps"
	"math"
	"slices"

	"github.com/millrace/millrace/messages"
)

// inventory is the tracker's record of blocks. It changes only by applying events that are logged.
//
// Invariant: a block in live is either in queued or in exactly one of batches, and every time in
// batches is at most last.
type inventory struct {
	queued  []messages.ReceivedBlockInfo
	batches map[messages.Time]messages.Batch
	last    messages.Time

	live map[messages.BlockID]bool
	// cleaned has the highest Seq that was cleaned up in each run, whose ID has Seq 0. A receiver
	// adds in order, so this remembers all its old blocks in bounded space.
	cleaned map[messages.BlockID]uint64
}

func newInventory(batches []messages.Batch, queued []messages.ReceivedBlockInfo) *inventory {
	v := &inventory{
		batches: map[messages.Time]messages.Batch{},
		last:    math.MinInt64,
		live:    map[messages.BlockID]bool{},
		cleaned: map[messages.BlockID]uint64{},
	}
	for _, batch := range batches {
		v.add(batch.Blocks...)
		v.allocate(batch)
	}
	v.add(queued...)
	return v
}

func runOf(id messages.BlockID) messages.BlockID {
	id.Seq = 0
	return id
}

func (v *inventory) has(id messages.BlockID) bool {
	highest, ok := v.cleaned[runOf(id)]
	return v.live[id] || ok && id.Seq <= highest
}

func (v *inventory) add(blocks ...messages.ReceivedBlockInfo) {
	for _, b := range blocks {
		v.live[b.ID] = true
	}
	v.queued = append(v.queued, blocks...)
}

// allocate records batch, which holds every queued block or none.
func (v *inventory) allocate(batch messages.Batch) {
	v.batches[batch.Time], v.last = batch, batch.Time
	if len(batch.Blocks) > 0 {
		v.queued = nil
	}
}

// batch returns what was allocated to t, which is nothing if t was skipped or cleaned up.
func (v *inventory) batch(t messages.Time) messages.Batch {
	batch := v.batches[t]
	batch.Time = t
	return batch
}

// clean forgets the batches up to t and returns their blocks.
func (v *inventory) clean(t messages.Time) (ids []messages.BlockID) {
	for _, old := range slices.Sorted(maps.Keys(v.batches)) {
		if old > t {
			break
		}
		for _, b := range v.batches[old].Blocks {
			ids = append(ids, b.ID)
			delete(v.live, b.ID)
			v.cleaned[runOf(b.ID)] = max(v.cleaned[runOf(b.ID)], b.ID.Seq)
		}
		delete(v.batches, old)
	}
	return ids
}
