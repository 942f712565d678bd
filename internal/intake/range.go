package intake

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Range stands for records that are still at their source. The batch that gets it has a task read them,
// so a backlog need not wait in memory.
type Range struct {
	Read    func(ctx context.Context, dst raw.Slice) (raw.Slice, error) // appends
	Release func()                                                      // called once, when the batch has run or the epoch has ended
}

const (
	// rangeBytes is the size that a range should have. A worker holds two at a time.
	rangeBytes = 4 << 20
	// rangeCredits is what a range takes of the budget, which bounds their number.
	rangeCredits = 256
	// crowdedShare is the part of the budget, as a divisor, that must be in use before ranges are asked
	// for. Text gets more, because a range of it is read twice.
	crowdedShare, crowdedTextShare = 8, 4
)

// RangeRoom is Room for a source that can give a range. It returns 0 if the job would rather have records.
func (b *Buffer) RangeRoom(ctx context.Context) (size int, err error) {
	budget := b.cfg.Budget
	crowded := budget.limit / crowdedShare
	if b.cfg.Format.Text {
		crowded = budget.limit / crowdedTextShare
	}
	err = b.admit(ctx, true, func(ctx context.Context, wait bool) error {
		size, err = b.room(ctx, wait, true, rangeBytes)
		if err != nil || !budget.ranges || budget.Used() < crowded {
			size = 0
			return err
		}
		return budget.withinReach(ctx, wait)
	})
	if err != nil {
		return 0, err
	}
	return size, nil
}

// holdRange returns r as one that is released at the end of the run, unless it has been by then.
func (b *Buffer) holdRange(r Range) *Range {
	release := r.Release
	stop := context.AfterFunc(b.cfg.Context, release)
	r.Release = func() {
		if stop() {
			release()
		}
	}
	return &r
}
