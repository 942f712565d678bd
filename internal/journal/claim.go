package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// keptClaims is how many claim segments outlive the rest of the log. A paused writer's next
// number is its successor's claim, so it is fenced for as long as that segment exists.
const keptClaims = 100

// Claim starts a new epoch by writing m to the log, and leaves to [Log.Collect] the files of earlier
// epochs that nothing refers to. It fails with [ErrFenced] if anyone has written since [Recover].
//
// The manifest m is a first one, or the recovered one with the new program's Operators and
// NextTable. Its Time, Shift, Absent and Files are ignored, as only checkpoints change them.
func (r *Recovered) Claim(ctx context.Context, m Manifest) (*Log, error) {
	manifest, err := r.successor(m, r.newest+1)
	if err != nil {
		return nil, err
	}
	return r.claim(ctx, record{Manifest: &manifest}, cmp.Or(r.pending, newPending(manifest.Time)))
}

// claim writes the record that opens the next epoch.
func (r *Recovered) claim(ctx context.Context, opening record, pending *pending) (*Log, error) {
	l := &Log{
		store: r.store, epoch: r.epoch + 1, writer: randomID(),
		checkpointing: newLock(), writing: newLock(), deleting: newLock(), dead: newDeadFiles(),
		next: r.newest + 1, pending: pending,
	}
	claim := l.next
	if err := l.write(ctx, opening); err != nil {
		return nil, err
	}
	l.adopt(*opening.Manifest, resumeRewriting(opening.Manifest))

	// The number may have been free only because a live writer had used and deleted it.
	names, err := list(ctx, r.store)
	if err != nil {
		return nil, err
	}
	if newest := newestSegment(names); newest > claim {
		return nil, file{r.store, segmentName(newest)}.fenced()
	}
	l.dead.add(slices.DeleteFunc(names, l.keeps))
	return l, nil
}

// successor returns the manifest for the claim with the given segment number.
func (r *Recovered) successor(m Manifest, claim uint64) (storedManifest, error) {
	next := storedManifest{Job: m.Job, Interval: int64(m.Interval), Zero: int64(m.Zero), Time: int64(m.Zero), From: 1}
	if old := r.manifest; old != nil {
		if old.Job != next.Job || old.Interval != next.Interval || old.Zero != next.Zero {
			return next, fmt.Errorf("journal: the checkpoint is of job %q with interval %d ms and zero time %d, not %q with %d ms and %d",
				old.Job, old.Interval, old.Zero, next.Job, next.Interval, next.Zero)
		}
		next = *old
	}
	next.Operators, next.NextTable = convert(m.Operators, storeOperator), m.NextTable
	next.Claims = withClaim(next.Claims, claim)
	return next, nil
}

func withClaim(claims []uint64, claim uint64) []uint64 {
	return slices.Concat(claims[max(0, len(claims)-keptClaims+1):], []uint64{claim})
}

// keeps reports whether the sweep after a claim leaves a file alone.
func (l *Log) keeps(name string) bool {
	switch parsed := parseName(name); parsed.kind {
	case segmentKind:
		return l.manifest.keepsSegment(parsed.number)
	case blocksKind:
		return parsed.epoch >= l.epoch || l.pending.files[name] != nil
	case stateKind:
		return parsed.epoch >= l.epoch || l.manifest.keepsState(name)
	case answersKind:
		t, _ := answersTime(name)
		return int64(t) > l.manifest.Time
	default:
		return true
	}
}
