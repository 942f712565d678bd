package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/messages"
)

// Log is the right to write a job's log for one epoch. It is safe for concurrent use.
// After any failure every write returns that failure: what was stored is then known only
// to a new [Recover].
type Log struct {
	// OnSavepoint, if set before [Log.Collect], is told of the latest savepoint and of each new one.
	OnSavepoint func(Savepoint)

	store   storage.Storage
	epoch   int64
	writer  []byte // tells our segments from those of a rival with the same epoch
	rewrite atomic.Pointer[messages.Rewrite]

	deleting lock
	dead     *deadFiles
	readers  readers

	// Checkpoints merge files under this lock alone, so appends do not wait for that.
	checkpointing lock
	manifest      storedManifest
	rewriting     rewriting

	writing lock
	next    uint64
	pending *pending
	err     error
}

// Epoch returns the number of the claim that made this log. It counts from 1.
func (l *Log) Epoch() int64 { return l.epoch }

// Append stores events, all or none, and returns once they are durable. An allocation must
// take every block that waits, or none, and blocks must be of this epoch.
// Cleaned events are not stored, since the manifest says as much, and so they wait for nothing.
func (l *Log) Append(ctx context.Context, events []messages.TrackerEvent) error {
	events = slices.DeleteFunc(slices.Clone(events), func(e messages.TrackerEvent) bool { return e.Cleaned != nil })
	if len(events) == 0 {
		return nil
	}
	return l.locked(ctx, func() error {
		stored := make([]storedEvent, len(events))
		for i, event := range events {
			var err error
			stored[i], err = l.apply(event)
			if err != nil {
				return fmt.Errorf("journal: %w", err)
			}
		}
		return l.write(ctx, record{Events: stored})
	})
}

// locked runs f unless the log has failed, and fails the log if f does.
func (l *Log) locked(ctx context.Context, f func() error) error {
	if err := l.writing.acquire(ctx); err != nil {
		return err
	}
	defer l.writing.release()
	if l.err == nil {
		l.err = f()
	}
	return l.err
}

// apply notes an event as pending, and returns its stored form.
func (l *Log) apply(event messages.TrackerEvent) (storedEvent, error) {
	switch {
	case event.Added != nil:
		block := storeBlock(*event.Added)
		l.pending.add(block, l.next)
		return storedEvent{Added: &block}, l.checkOwn(block.File, blocksKind)
	case event.Allocated != nil:
		batch, err := l.pending.refer(event.Allocated)
		if err != nil {
			return storedEvent{}, err
		}
		for _, block := range batch.Inline {
			if err := l.checkOwn(block.File, blocksKind); err != nil && l.pending.files[block.File] == nil {
				return storedEvent{}, err
			}
		}
		_, err = l.pending.allocate(batch, l.next)
		return storedEvent{Allocated: batch}, err
	default:
		return storedEvent{}, errors.New("an event has no field set")
	}
}

// checkOwn refuses a new reference to a file of another epoch, which a claim may have swept.
func (l *Log) checkOwn(name string, want kind) error {
	if name == "" && want == blocksKind {
		return nil // a span
	}
	if parsed := parseName(name); parsed.kind != want || parsed.epoch != l.epoch {
		return fmt.Errorf("file %q was not written for epoch %d", name, l.epoch)
	}
	return nil
}

// write stores a record as the next segment.
func (l *Log) write(ctx context.Context, r record) error {
	r.Number, r.Epoch, r.Writer = l.next, l.epoch, l.writer
	f := file{l.store, segmentName(l.next)}
	content := newBuilder(segmentMagic)
	if err := content.addCBOR(r); err != nil {
		return fmt.Errorf("journal: cannot store %v: %w", f, err)
	}
	if err := l.store.Create(ctx, f.name, content.pieces...); err != nil {
		if err := f.settle(ctx, content, err); err != nil {
			return err
		}
	}
	l.next++
	return nil
}

// settle finds out what a failed Create means. A store that retries can report a failure,
// even fs.ErrExist, for a write that took effect.
func (f file) settle(ctx context.Context, content *builder, cause error) error {
	if errors.Is(cause, storage.ErrNotDurable) {
		return fmt.Errorf("journal: %w", cause)
	}
	found, err := f.store.Get(ctx, f.name, 0, -1)
	switch {
	case err == nil && bytes.Equal(found, bytes.Join(content.pieces, nil)):
		return nil
	case err == nil, errors.Is(cause, fs.ErrExist) && errors.Is(err, fs.ErrNotExist):
		return f.fenced()
	case errors.Is(cause, fs.ErrExist):
		return fmt.Errorf("journal: %v exists, and reading it to learn who wrote it failed: %w", f, err)
	default:
		return fmt.Errorf("journal: writing %v: %w", f, cause)
	}
}

func (f file) fenced() error {
	return fmt.Errorf("journal: %w: it wrote %v", ErrFenced, f)
}
