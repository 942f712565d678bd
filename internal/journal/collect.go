package journal

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/retry"
)

const (
	concurrentDeletes = 32
	deleteTimeout     = 30 * time.Second

	// maxDead is reached only if deletes fail for long: they run side by side, and writes in turn.
	maxDead = 1 << 18
)

// deadFiles is the queue of files that a durable manifest does without. Nothing can come to need them
// again, so they may go in any order and at any later time, even after another writer's claim. The
// queue is not stored, as each claim finds the dead files anew.
type deadFiles struct {
	limit int
	added chan struct{} // holds a token once there is more to take

	mu        sync.Mutex
	names     []string
	forgotten int // since the last warning
}

func newDeadFiles() *deadFiles { return &deadFiles{limit: maxDead, added: make(chan struct{}, 1)} }

// add queues the names that there is room for, and forgets the others.
func (d *deadFiles) add(names []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	kept := min(len(names), max(d.limit-len(d.names), 0))
	d.names = append(d.names, names[:kept]...)
	d.forgotten += len(names) - kept
	select {
	case d.added <- struct{}{}:
	default:
	}
}

// take removes up to n of the oldest names.
func (d *deadFiles) take(n int) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	n = min(n, len(d.names))
	taken := slices.Clone(d.names[:n])
	d.names = d.names[n:]
	return taken
}

func (d *deadFiles) count() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.names)
}

func (d *deadFiles) takeForgotten() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	forgotten := d.forgotten
	d.forgotten = 0
	return forgotten
}

// Collect deletes files as claims and checkpoints make them needless, until ctx ends. A delete that
// fails is tried again with backoff, and the first of a series is logged.
func (l *Log) Collect(ctx context.Context, logger *slog.Logger) {
	var backoff retry.Backoff
	var failing bool
	for {
		err := l.Drain(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil && !failing {
			logger.Warn("cannot delete the checkpoint's old files, and will keep trying", "error", err)
		}
		failing = err != nil
		added := l.dead.added
		var again <-chan time.Time
		if failing {
			added, again = nil, time.After(backoff.Next())
		} else {
			backoff.Reset()
		}
		forgotten := l.dead.takeForgotten()
		if forgotten > 0 {
			logger.Warn("too many of the checkpoint's old files await deletion, so some stay until the next start", "files", forgotten)
		}
		select {
		case <-added:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

// Drain deletes the files that are needless by now, and returns the first failure. What it could not
// delete stays queued, as does everything while there is a [Pin]. It may run beside [Log.Collect], and after the log has failed.
func (l *Log) Drain(ctx context.Context) error {
	if err := l.deleting.acquire(ctx); err != nil {
		return err
	}
	defer l.deleting.release()
	// A pin that the listing misses is younger than these files' death, so its reader does without them.
	left := l.dead.count()
	if left == 0 {
		return nil
	}
	pinned, failure := l.heedReaders(ctx)
	if pinned || failure != nil {
		return failure
	}
	for ; left > 0; left -= concurrentDeletes {
		names := l.dead.take(min(left, concurrentDeletes))
		failed, err := l.delete(ctx, names)
		l.dead.add(failed)
		failure = cmp.Or(failure, err)
		if len(failed) == len(names) || ctx.Err() != nil {
			return cmp.Or(failure, context.Cause(ctx)) // the rest would most likely fail too
		}
	}
	return failure
}

// delete deletes files side by side, and returns those that stay with the first of their errors.
func (l *Log) delete(ctx context.Context, names []string) (failed []string, first error) {
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	faults := make([]error, len(names))
	var deletes sync.WaitGroup
	for i, name := range names {
		deletes.Go(func() { faults[i] = l.store.Delete(ctx, name) })
	}
	deletes.Wait()
	for i, err := range faults {
		if err != nil {
			failed = append(failed, names[i])
			first = cmp.Or(first, fmt.Errorf("journal: deleting %v: %w", file{l.store, names[i]}, err))
		}
	}
	return failed, first
}
