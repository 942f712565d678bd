package journal

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/messages"
)

const (
	mergeWidth    = 32      // this many files of one level become one of the next
	minDeltaBytes = 1 << 20 // fewer are not worth a full checkpoint
)

// Checkpoint records that the state after batch t is the previous checkpoint's plus files, or
// files alone if full, and leaves what recovery no longer needs to [Log.Collect]. The batch must
// have been allocated in the log, and must not be before the last checkpointed one.
func (l *Log) Checkpoint(ctx context.Context, t messages.Time, full bool, files []StateFile) error {
	if err := l.checkpointing.acquire(ctx); err != nil {
		return err
	}
	defer l.checkpointing.release()
	if err := l.locked(ctx, func() error { return l.checkFiles(files) }); err != nil {
		return err
	}
	if err := l.checkpoint(ctx, int64(t), full, files); err != nil {
		return l.locked(ctx, func() error { return err })
	}
	return nil
}

// WantsFull reports whether the next checkpoint should be a full one, because the changes since
// the last outweigh it and 1 MiB. It never waits.
func (l *Log) WantsFull() bool { return l.wantsFull.Load() }

func (l *Log) checkFiles(files []StateFile) error {
	for _, f := range files {
		if err := l.checkOwn(f.Name, stateKind); err != nil {
			return fmt.Errorf("journal: %w", err)
		}
	}
	return nil
}

func (l *Log) checkpoint(ctx context.Context, t int64, full bool, files []StateFile) error {
	chain, needless, err := l.extend(ctx, full, files)
	if err != nil {
		return err
	}
	next := l.manifest
	next.Time, next.Files = t, chain
	err = l.locked(ctx, func() error {
		batch, found := l.pending.checkpoint(t)
		if found {
			next.From, next.Shift, next.Absent = batch.segment, batch.shift, batch.absent
		} else if t != l.manifest.Time {
			return fmt.Errorf("journal: cannot checkpoint batch %d: the log has no such batch after %d", t, l.manifest.Time)
		}
		next.Torn = slices.DeleteFunc(slices.Clone(next.Torn), func(tear storedTear) bool { return !next.keepsSegment(tear.Segment) })
		needless = append(needless, l.pending.release(t, l.epoch)...)
		return l.write(ctx, record{Manifest: &next})
	})
	if err != nil {
		return err
	}
	for number := l.manifest.From; number < next.From; number++ {
		if !next.keepsSegment(number) {
			needless = append(needless, segmentName(number))
		}
	}
	l.adopt(next)
	l.dead.add(slices.DeleteFunc(needless, next.keepsState))
	return nil
}

// extend returns the chain of state files after a checkpoint, and the files that left it.
func (l *Log) extend(ctx context.Context, full bool, files []StateFile) (chain []storedFile, replaced []string, err error) {
	name := func(f storedFile) string { return f.Name }
	if full {
		chain = convert(files, func(f StateFile) storedFile { return storedFile{Name: f.Name, Bytes: f.Bytes, Base: true} })
		return chain, convert(l.manifest.Files, name), nil
	}
	chain = slices.Clone(l.manifest.Files)
	for _, f := range files {
		chain = append(chain, storedFile{Name: f.Name, Bytes: f.Bytes})
		for endsInFullLevel(chain) {
			start := len(chain) - mergeWidth
			merged, err := l.merge(ctx, chain[start:])
			if err != nil {
				return nil, nil, err
			}
			replaced = append(replaced, convert(chain[start:], name)...)
			chain = append(chain[:start], merged)
		}
	}
	return chain, replaced, nil
}

func endsInFullLevel(chain []storedFile) bool {
	if len(chain) < mergeWidth {
		return false
	}
	tail := chain[len(chain)-mergeWidth:]
	return !slices.ContainsFunc(tail, func(f storedFile) bool { return f.Base || f.Level != tail[0].Level })
}

func (l *Log) merge(ctx context.Context, files []storedFile) (storedFile, error) {
	sections := make([][]Section, len(files))
	var readers errgroup.Group
	for i, f := range files {
		readers.Go(func() (err error) {
			sections[i], err = ReadState(ctx, l.store, StateFile(f))
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return storedFile{}, err
	}
	merged, err := WriteState(ctx, l.store, l.epoch, slices.Concat(sections...))
	merged.Level = files[0].Level + 1
	return storedFile(merged), err
}

// adopt makes a durable manifest the current one.
func (l *Log) adopt(m storedManifest) {
	l.manifest = m
	var base, deltas int64
	for _, f := range m.Files {
		if f.Base {
			base += f.Bytes
		} else {
			deltas += f.Bytes
		}
	}
	l.wantsFull.Store(deltas > max(base, minDeltaBytes))
}

func (m *storedManifest) keepsSegment(number uint64) bool {
	return number >= m.From || slices.Contains(m.Claims, number)
}

func (m *storedManifest) keepsState(name string) bool {
	return slices.ContainsFunc(m.Files, func(f storedFile) bool { return f.Name == name })
}
