package journal

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace/millrace/messages"
)

// Revision is all that a checkpoint holds, as it is to be from now on.
type Revision struct {
	Manifest    Manifest
	Batches     []messages.Batch
	Unallocated []messages.ReceivedBlockInfo
}

// Revision returns a copy of what was recovered, for the caller to change.
func (r *Recovered) Revision() Revision {
	v := Revision{Manifest: *r.manifest.load(), Batches: slices.Clone(r.Batches), Unallocated: slices.Clone(r.Unallocated)}
	for i := range v.Batches {
		b := &v.Batches[i]
		b.Blocks, b.Partitions, b.Ended = slices.Clone(b.Blocks), slices.Clone(b.Partitions), slices.Clone(b.Ended)
	}
	return v
}

// Revise is [Recovered.Claim] that replaces the checkpoint by v, in one write. The state files that v adds must
// have been written for the next epoch.
func (r *Recovered) Revise(ctx context.Context, v Revision) (*Log, error) {
	claim := r.newest + 1
	opening, pending, err := r.restate(v, claim)
	if err != nil {
		return nil, err
	}
	m := opening.Manifest
	m.Claims = withClaim(m.Claims, claim)
	m.Torn = slices.DeleteFunc(slices.Clone(m.Torn), func(tear storedTear) bool { return !m.keepsSegment(tear.Segment) })
	return r.claim(ctx, opening, pending)
}

// Overtaken reports whether anyone has written to the log since it was recovered.
func (r *Recovered) Overtaken(ctx context.Context) (bool, error) {
	names, err := list(ctx, r.store)
	return newestSegment(names) != r.newest, err
}

// restate returns a record that holds all of v, so that a log which has it under the given number needs no
// earlier segment.
func (r *Recovered) restate(v Revision, number uint64) (record, *pending, error) {
	m, is := *r.manifest, v.Manifest
	m.From, m.Job, m.Interval, m.Shift = number, is.Job, int64(is.Interval), int64(is.Shift)
	m.Operators, m.NextTable = convert(is.Operators, storeOperator), is.NextTable
	m.Files = convert(is.Files, func(f StateFile) storedFile { return storedFile(f) })
	m.Saved, m.Rewinds, m.SkipsUntil = int64(is.Saved), is.Rewinds, int64(is.SkipsUntil)
	m.Ancestors = convert(is.Ancestors, func(a Ancestor) storedAncestor { return storedAncestor{a.Job, int64(a.Logged)} })

	restated, pending := record{Manifest: &m}, newPending(m.Time)
	if m.Time != m.Zero {
		restated.Events = []storedEvent{{Allocated: &storedBatch{Time: m.Time}}} // where recovery begins
	}
	for _, batch := range v.Batches {
		stored, err := pending.refer(&batch)
		if err == nil {
			_, err = pending.allocate(stored, number)
		}
		if err != nil {
			return record{}, nil, fmt.Errorf("journal: %w", err)
		}
		restated.Events = append(restated.Events, storedEvent{Allocated: stored})
	}
	for _, info := range v.Unallocated {
		block := storeBlock(info)
		pending.add(block, number)
		restated.Events = append(restated.Events, storedEvent{Added: &block})
	}
	return restated, pending, nil
}
