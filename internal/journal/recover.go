package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/messages"
)

// recoverAttempts bounds how often Recover starts over because a live writer deleted a file.
const recoverAttempts = 50

// concurrentChecks is how many files of blocks Recover reads at a time.
const concurrentChecks = 8

// Recovered is what a storage holds.
type Recovered struct {
	Manifest    *Manifest                    // nil if nothing was ever stored
	Batches     []messages.Batch             // those logged after Manifest.Time, in order
	Unallocated []messages.ReceivedBlockInfo // added after the last batch, in order

	store    storage.Storage
	newest   uint64 // the last segment's number
	epoch    int64
	manifest *storedManifest
	pending  *pending
}

// Recover reads the log, and checks that the files it refers to exist and that those of blocks are
// whole. It changes nothing, and may run while an earlier writer is still at work.
func Recover(ctx context.Context, s storage.Storage) (*Recovered, error) {
	var previous error
	for range recoverAttempts {
		names, err := list(ctx, s)
		if err != nil {
			return nil, err
		}
		r := &Recovered{store: s, newest: newestSegment(names)}
		err = r.load(ctx, names)
		if err == nil {
			return r, nil
		}
		// A writer deletes a file only after a manifest that does without it, so the same
		// file is missing twice only if it is lost.
		if !errors.Is(err, errMissing) || previous != nil && previous.Error() == err.Error() {
			return nil, err
		}
		previous = err
	}
	return nil, fmt.Errorf("journal: %w: the log changed during each of %d attempts to read it", ErrFenced, recoverAttempts)
}

func list(ctx context.Context, s storage.Storage) ([]string, error) {
	names, err := s.List(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("journal: listing the checkpoint: %w", err)
	}
	return names, nil
}

func (r *Recovered) load(ctx context.Context, names []string) error {
	records, err := r.readBack(ctx)
	if err != nil {
		return err
	}
	if r.manifest == nil {
		return r.checkFresh(names, records)
	}
	r.Manifest = r.manifest.load()
	if err := r.replay(records); err != nil {
		return err
	}
	states, blocks := convert(r.manifest.Files, func(f storedFile) string { return f.Name }), slices.Sorted(maps.Keys(r.pending.files))
	for _, name := range slices.Concat(states, blocks) {
		if _, found := slices.BinarySearch(names, name); !found {
			return file{r.store, name}.missing()
		}
	}
	return r.checkInput(ctx, blocks)
}

// checkInput reads the files of blocks that are still to be computed, so that damage to them stops
// the start and not a later batch, by when the job would have taken more input.
func (r *Recovered) checkInput(ctx context.Context, names []string) error {
	faults := make([]error, len(names))
	var readers errgroup.Group
	readers.SetLimit(concurrentChecks)
	for i, name := range names {
		readers.Go(func() error {
			faults[i] = verifyFile(ctx, file{r.store, name}, nil)
			return nil
		})
	}
	_ = readers.Wait()
	return cmp.Or(faults...)
}

// readBack reads from the newest segment back to the oldest that the latest manifest needs,
// and returns the records oldest first.
func (r *Recovered) readBack(ctx context.Context) (records []*record, err error) {
	for number := r.newest; number > 0 && (r.manifest == nil || number >= r.manifest.From); number-- {
		s, err := readSegment(ctx, r.store, number)
		if err != nil {
			return nil, err
		}
		if s.cut != nil && !r.dropped(s.tear) {
			return nil, s.cut
		}
		if s.record == nil {
			continue
		}
		records = append(records, s.record)
		if r.manifest == nil && s.record.Manifest != nil {
			r.manifest, r.epoch = s.record.Manifest, s.record.Epoch
		}
	}
	slices.Reverse(records)
	return records, nil
}

// dropped reports whether a cut segment is one that version 1 took for a torn tail and went on
// without. Any other cut is damage, as a segment is synced before it gets its name.
func (r *Recovered) dropped(tear storedTear) bool {
	return r.manifest != nil && slices.Contains(r.manifest.Torn, tear)
}

// checkFresh refuses to take what is left of a checkpoint for an empty one.
func (r *Recovered) checkFresh(names []string, records []*record) error {
	if len(records) > 0 {
		return file{r.store, segmentName(records[0].Number)}.corrupt(headerSize, "the log does not begin with a manifest")
	}
	if isUnfinished(names) {
		return fmt.Errorf("journal: %w: the savepoint or restore into %v did not finish; run that command again", ErrCorrupt, r.store)
	}
	for _, name := range names {
		if kind := parseName(name).kind; kind == blocksKind || kind == stateKind {
			return file{r.store, name}.corrupt(0, "it has no log, as %w", errMissing)
		}
	}
	return nil
}

func (r *Recovered) replay(records []*record) error {
	r.pending = newPending(r.manifest.Time)
	// The batches up to the checkpointed one are part of the checkpoint, with the blocks that they took.
	reached := r.manifest.Time == r.manifest.Zero
	for _, record := range records {
		for _, event := range record.Events {
			switch {
			case event.Added != nil:
				r.pending.add(*event.Added, record.Number)
			case event.Allocated != nil && !reached:
				reached = event.Allocated.Time == r.manifest.Time
				if !event.Allocated.Holds {
					r.pending = newPending(r.manifest.Time)
				}
			case event.Allocated != nil:
				blocks, err := r.pending.allocate(event.Allocated, record.Number)
				if err != nil {
					return file{r.store, segmentName(record.Number)}.corrupt(headerSize, "%w", err)
				}
				r.Batches = append(r.Batches, event.Allocated.load(blocks))
			}
		}
	}
	if !reached {
		return file{r.store, segmentName(r.manifest.From)}.corrupt(headerSize, "it lacks batch %d", r.manifest.Time)
	}
	r.Unallocated = convert(r.pending.waiting, storedBlock.load)
	return nil
}
