package journal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/messages"
)

const (
	mergeWidth = 32 // this many files of one level become one of the next, if they fit in one
	// keptMarks is how many of its parts' marks a merged file has. A node needs its latest.
	keptMarks = 64
)

// Checkpoint records that the state after batch t is the previous checkpoint's plus files, or
// files alone if full, and leaves what recovery no longer needs to [Log.Collect]. The batch must
// have been allocated in the log, and must not be before the last checkpointed one.
func (l *Log) Checkpoint(ctx context.Context, t messages.Time, full bool, files []StateFile) error {
	return l.commit(ctx, func() error {
		if full {
			l.rewriting.obsolete = len(l.manifest.Files)
		}
		return l.checkpoint(ctx, int64(t), files, full, func(*storedManifest) rewriting { return rewriting{} })
	})
}

// Rewrite returns which of their unchanged entries the nodes are to write for the next checkpoint. It never waits.
func (l *Log) Rewrite() messages.Rewrite { return *l.rewrite.Load() }

// Advance is [Log.Checkpoint] for all nodes' files together, which hold their changes and the step that
// [Log.Rewrite] has asked for. It drops the files that a complete rewrite replaces, and plans the next step.
func (l *Log) Advance(ctx context.Context, written messages.StateWritten) error {
	files := convert(written.Files, func(f messages.StateFile) StateFile { return StateFile{Name: f.Name, Bytes: f.Bytes, Marks: f.Mark} })
	return l.commit(ctx, func() error {
		return l.checkpoint(ctx, int64(written.Time), files, l.rewriting.next.To == 1, func(next *storedManifest) rewriting {
			next.Live = written.Live
			planned := l.rewriting
			planned.plan(&l.manifest, next, written.Changed)
			return planned
		})
	})
}

// commit runs one checkpoint at a time. A failure ends the log.
func (l *Log) commit(ctx context.Context, checkpoint func() error) error {
	if err := l.checkpointing.acquire(ctx); err != nil {
		return err
	}
	defer l.checkpointing.release()
	if err := checkpoint(); err != nil {
		return l.locked(ctx, func() error { return err })
	}
	return nil
}

func (l *Log) checkFiles(files []StateFile) error {
	for _, f := range files {
		if err := l.checkOwn(f.Name, stateKind); err != nil {
			return fmt.Errorf("journal: %w", err)
		}
	}
	return nil
}

func (l *Log) checkpoint(ctx context.Context, t int64, files []StateFile, rewritten bool, plan func(next *storedManifest) rewriting) error {
	if err := l.locked(ctx, func() error { return l.checkFiles(files) }); err != nil {
		return err
	}
	chain, needless, err := l.extend(ctx, files, rewritten)
	if err != nil {
		return err
	}
	next := l.manifest
	next.Time, next.Files = t, chain
	planned := plan(&next)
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
	l.adopt(next, planned)
	l.dead.add(slices.DeleteFunc(needless, next.keepsState))
	return nil
}

// extend returns the chain of state files after a checkpoint, and the files that left it. With rewritten,
// the checkpoint completes a rewrite.
func (l *Log) extend(ctx context.Context, files []StateFile, rewritten bool) (chain []storedFile, replaced []string, err error) {
	name := func(f storedFile) string { return f.Name }
	chain, obsolete := slices.Clone(l.manifest.Files), l.rewriting.obsolete
	if rewritten {
		chain, replaced, obsolete = chain[obsolete:], convert(chain[:obsolete], name), 0
	}
	whole := rewritten && len(chain) == 0
	for _, f := range files {
		chain = append(chain, storedFile{Name: f.Name, Bytes: f.Bytes, Base: whole, Marks: f.Marks})
		for endsInFullLevel(chain[obsolete:]) {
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
	return totalBytes(tail) <= maxStateFile && !slices.ContainsFunc(tail, func(f storedFile) bool { return f.Base || f.Level != tail[0].Level })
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
	merged, err := WriteState(ctx, l.store, l.epoch, arrange(slices.Concat(sections...)))
	marks := strings.Join(convert(files, func(f storedFile) string { return f.Marks }), "")
	merged.Level, merged.Marks = files[0].Level+1, marks[max(len(marks)-keptMarks*markSize, 0):]
	return storedFile(merged), err
}

// adopt makes a durable manifest the current one.
func (l *Log) adopt(m storedManifest, planned rewriting) {
	l.manifest, l.rewriting = m, planned
	l.rewrite.Store(&planned.next)
}

func (m *storedManifest) keepsSegment(number uint64) bool {
	return number >= m.From || slices.Contains(m.Claims, number)
}

func (m *storedManifest) keepsState(name string) bool {
	return slices.ContainsFunc(m.Files, func(f storedFile) bool { return f.Name == name })
}
