package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/messages"
)

const (
	// unfinishedName is a file that says that the others are an unfinished copy, unless there is a log.
	unfinishedName  = "unfinished-copy"
	unfinishedMagic = "MRUC"

	concurrentCopies = 4
)

// Copy makes a whole checkpoint in an empty place. Its log is one segment, which is written once all other
// files have been read back and checked, so a copy that is cut off is no checkpoint at all.
type Copy struct {
	From, To storage.Storage
	// Progress, if set, is called after each file, by one goroutine at a time.
	Progress func(done, total int)
}

// Save makes a savepoint: a copy that no job will run in. The job of From may be running.
func (c Copy) Save(ctx context.Context, now messages.Time) (Savepoint, error) {
	var ofSavepoint bool
	copied, bytes, err := c.run(ctx, func(_ *Recovered, m *Manifest) {
		ofSavepoint = m.Saved != 0
		m.Saved = cmp.Or(m.Saved, now, 1)
	})
	if err != nil {
		return Savepoint{}, err
	}
	m := copied.Manifest
	saved := Savepoint{Place: fmt.Sprint(c.To), Taken: m.Saved, Bytes: bytes}
	if m.Time != m.Zero {
		saved.Batch = m.Time
	}
	if !ofSavepoint {
		leaveNote(ctx, c.From, saved)
	}
	return saved, nil
}

// Restore makes the checkpoint of a new job that goes on where From is, and returns it. With rewind, that job
// may write to sinks that have gone further.
func (c Copy) Restore(ctx context.Context, rewind bool) (Revision, error) {
	copied, _, err := c.run(ctx, func(r *Recovered, m *Manifest) {
		m.Ancestors = append(m.Ancestors[max(len(m.Ancestors)-keptAncestors+1, 0):], Ancestor{m.Job, r.Logged()})
		m.Job, m.Saved, m.Rewinds = descendantOf(m.Job), 0, rewind
	})
	return copied, err
}

// RecoverExisting is [Recover] for a place that has to hold a checkpoint.
func RecoverExisting(ctx context.Context, s storage.Storage) (*Recovered, error) {
	r, err := Recover(ctx, s)
	if err == nil && r.Manifest == nil {
		return nil, fmt.Errorf("%v holds no checkpoint; give a savepoint, or the place that the job passes to WithCheckpoint or WithStorage", s)
	}
	return r, err
}

// Steadily calls read with what s holds, and keeps its job, if that is running, from deleting any of it. Should
// a file go all the same, read is called again with what s holds then.
func Steadily(ctx context.Context, s storage.Storage, read func(*Recovered) error) error {
	names, err := list(ctx, s)
	if err != nil {
		return err
	}
	if mayChange(ctx, s, newestSegment(names)) {
		defer Pin(ctx, s)()
	}
	var previous error
	for range recoverAttempts {
		r, err := RecoverExisting(ctx, s)
		if err != nil {
			return err
		}
		err = read(r)
		if !errors.Is(err, errMissing) || previous != nil && previous.Error() == err.Error() {
			return err
		}
		previous = err
	}
	return fmt.Errorf("journal: the job deletes the files in %v faster than they can be read; "+
		"with the right to write there, a reader can ask it to wait", s)
}

// mayChange reports whether s has a log that a job may be writing. That of a savepoint ends in a manifest that says so.
func mayChange(ctx context.Context, s storage.Storage, newest uint64) bool {
	if newest == 0 {
		return false
	}
	last, _ := readSegment(ctx, s, newest) // if it cannot be read, a job has deleted it or Recover will say why
	return last.record == nil || last.record.Manifest == nil || last.record.Manifest.Saved == 0
}

// run returns what it has copied, once amend has changed the manifest, and how many bytes that takes.
func (c Copy) run(ctx context.Context, amend func(*Recovered, *Manifest)) (copied Revision, bytes int64, err error) {
	var target *target
	defer func() { target.close() }()
	err = Steadily(ctx, c.From, func(r *Recovered) error {
		if target == nil {
			opened, err := openTarget(ctx, c.To)
			if err != nil {
				return err
			}
			target = opened
		}
		copied = r.Revision()
		amend(r, &copied.Manifest)
		only, pending, err := r.restate(copied, 1)
		if err != nil {
			return err
		}
		names := slices.Concat(convert(only.Manifest.Files, func(f storedFile) string { return f.Name }), slices.Sorted(maps.Keys(pending.files)))
		answers, err := r.pendingAnswers(ctx)
		if err != nil {
			return err
		}
		names = append(names, answers...)
		if err := c.copyFiles(ctx, target, names); err != nil {
			return err
		}
		for _, f := range only.Manifest.Files {
			if size := target.sizes[f.Name]; size != f.Bytes {
				return file{c.From, f.Name}.corrupt(min(size, f.Bytes), "it has %d bytes where the manifest says %d", size, f.Bytes)
			}
		}
		bytes, err = target.finish(ctx, only, r.epoch, names)
		return err
	})
	return copied, bytes, err
}

// copyFiles copies those of the named files that the target does not have yet.
func (c Copy) copyFiles(ctx context.Context, to *target, names []string) error {
	wanted := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return to.sizes[name] > 0 })
	done := len(names) - len(wanted)
	var mu sync.Mutex
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(concurrentCopies)
	for _, name := range wanted {
		to.strays = append(to.strays, name)
		copies.Go(func() error {
			size, err := c.copyFile(ctx, name)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			to.sizes[name] = size
			done++
			if c.Progress != nil {
				c.Progress(done, len(names))
			}
			return nil
		})
	}
	return copies.Wait()
}

func (c Copy) copyFile(ctx context.Context, name string) (size int64, err error) {
	original, duplicate := file{c.From, name}, file{c.To, name}
	r, err := original.read(ctx, 0, -1)
	if err != nil {
		return 0, err
	}
	size = int64(len(r.rest))
	if err := duplicate.put(ctx, &builder{pieces: [][]byte{r.rest}}); err != nil {
		return 0, err
	}
	if err := verifyFile(ctx, duplicate, nil); err != nil {
		return 0, cmp.Or(verifyFile(ctx, original, nil), err)
	}
	return size, nil
}

// target is a place that a copy is being made in.
type target struct {
	store  storage.Storage
	unlock func()
	sizes  map[string]int64 // of the files that are whole
	strays []string         // the files to delete at the end, unless the copy has them
}

// openTarget takes a place that is empty, or has only what an earlier try has left.
func openTarget(ctx context.Context, s storage.Storage) (*target, error) {
	names, err := list(ctx, s)
	if err != nil {
		return nil, err
	}
	unfinished := isUnfinished(names)
	names = slices.DeleteFunc(names, func(name string) bool { return parseName(name).kind == foreignKind })
	if len(names) > 0 && !unfinished {
		return nil, fmt.Errorf("journal: %v holds a checkpoint or a savepoint already, and nothing is overwritten; "+
			"give an empty place, or move that one away", s)
	}
	unlock, err := storage.Take(s)
	if err != nil {
		return nil, err
	}
	if err := (file{s, unfinishedName}).put(ctx, newBuilder(unfinishedMagic)); err != nil {
		unlock()
		return nil, err
	}
	return &target{store: s, unlock: unlock, sizes: map[string]int64{}, strays: append(names, unfinishedName)}, nil
}

func isUnfinished(names []string) bool {
	return slices.Contains(names, unfinishedName) && newestSegment(names) == 0
}

// finish writes the log's only segment, and returns the size of the copy.
func (t *target) finish(ctx context.Context, only record, epoch int64, files []string) (bytes int64, err error) {
	only.Manifest.Claims, only.Manifest.Torn = []uint64{1}, nil
	l := &Log{store: t.store, epoch: epoch, writer: randomID(), next: 1}
	if err := l.write(ctx, only); err != nil {
		return 0, err
	}
	segment, err := readSegment(ctx, t.store, 1)
	if err := cmp.Or(err, segment.cut); err != nil {
		return 0, err
	}
	bytes = segment.tear.Bytes
	kept := map[string]bool{}
	for _, name := range files {
		bytes += t.sizes[name]
		kept[name] = true
	}
	for _, name := range t.strays {
		if !kept[name] {
			_ = t.store.Delete(ctx, name) // the copy is whole either way
		}
	}
	return bytes, nil
}

func (t *target) close() {
	if t != nil {
		t.unlock()
	}
}

// HoldsSavepoint reports whether s holds a savepoint that was finished.
func HoldsSavepoint(ctx context.Context, s storage.Storage) (bool, error) {
	names, err := list(ctx, s)
	return newestSegment(names) > 0, err
}

// RemoveSavepoint deletes a savepoint, or what there is of one. The log goes first, so that what a crash
// leaves cannot pass for a savepoint.
func RemoveSavepoint(ctx context.Context, s storage.Storage) error {
	names, err := list(ctx, s)
	if err != nil {
		return err
	}
	for _, going := range []func(string) bool{
		func(name string) bool { return parseName(name).kind == segmentKind },
		func(name string) bool { return parseName(name).kind > segmentKind || name == unfinishedName },
	} {
		for _, name := range names {
			if !going(name) {
				continue
			}
			if err := s.Delete(ctx, name); err != nil {
				return fmt.Errorf("journal: deleting %v: %w", file{s, name}, err)
			}
		}
	}
	return storage.Vacate(s)
}
