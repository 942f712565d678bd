package simulator

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"

	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/messages"
)

// recorder keeps every batch that a store's log has held, with its blocks.
type recorder struct {
	store *memstore.Store
	failf func(check, format string, args ...any)

	mu       sync.Mutex
	manifest *journal.Manifest
	batches  map[messages.Time]messages.Batch
	blocks   memstore.Store
}

func newRecorder(store *memstore.Store, failf func(check, format string, args ...any)) *recorder {
	r := &recorder{failf: failf, batches: map[messages.Time]messages.Batch{}}
	r.follow(store)
	return r
}

// moveTo goes on with a store that has been restored from the present one.
func (r *recorder) moveTo(store *memstore.Store) {
	r.read(r.store)
	r.follow(store)
}

func (r *recorder) follow(store *memstore.Store) {
	r.store = store
	store.Writing = func(before *memstore.Store, name string, data []byte) {
		switch {
		case strings.HasPrefix(name, "blocks-"):
			_ = r.blocks.Put(context.Background(), name, data) // it never fails
		case strings.HasPrefix(name, "log-") && mayBeManifest(data):
			r.read(before) // a manifest hides the batches before it
		}
	}
}

// mayBeManifest looks into a segment of the log, as docs/formats.md describes it, to save needless reads.
func mayBeManifest(segment []byte) bool {
	const headers = 8 + 12
	var record struct {
		Manifest cbor.RawMessage `cbor:"5,keyasint"`
	}
	return len(segment) < headers || cbor.Unmarshal(segment[headers:], &record) != nil || record.Manifest != nil
}

// read takes in the batches that a recovery would replay, and returns how many of those and of blocks there are.
func (r *recorder) read(store *memstore.Store) int {
	recovered, err := journal.Recover(context.Background(), store)
	if err != nil {
		r.failf("log", "a recovery at this moment would fail: %v", err)
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.manifest = recovered.Manifest
	for _, batch := range recovered.Batches {
		if known, ok := r.batches[batch.Time]; ok && !reflect.DeepEqual(known, batch) {
			r.failf("log", "a batch was logged as %+v, and later as %+v", known, batch)
		}
		r.batches[batch.Time] = batch
	}
	return len(recovered.Batches) + len(recovered.Unallocated)
}

// finish is read for a store that is no longer written.
func (r *recorder) finish() int { return r.read(r.store) }

func (r *recorder) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.batches)
}

func (r *recorder) all() []messages.Batch {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.batches), func(a, b messages.Batch) int { return cmp.Compare(a.Time, b.Time) })
}

// rewrite returns a store whose log has the given batches, and no checkpoint of any.
func (r *recorder) rewrite(batches []messages.Batch) (*memstore.Store, error) {
	ctx, store := context.Background(), &memstore.Store{}
	empty, err := journal.Recover(ctx, store)
	if err != nil {
		return nil, err
	}
	log, err := empty.Claim(ctx, *r.manifest)
	if err != nil {
		return nil, err
	}
	var events []messages.TrackerEvent
	for _, batch := range batches {
		batch.Blocks = slices.Clone(batch.Blocks)
		for i := range batch.Blocks {
			if err := r.copyBlock(store, log.Epoch(), &batch.Blocks[i].Location); err != nil {
				return nil, err
			}
			events = append(events, messages.TrackerEvent{Added: &batch.Blocks[i]})
		}
		events = append(events, messages.TrackerEvent{Allocated: &batch})
	}
	return store, log.Append(ctx, events)
}

// copyBlock moves a location to a copy of its block in another store.
func (r *recorder) copyBlock(to *memstore.Store, epoch int64, at *messages.Location) error {
	if at.File == "" {
		return nil // a span
	}
	data, err := journal.ReadBlock(context.Background(), &r.blocks, *at)
	if err != nil {
		return err
	}
	locations, err := journal.WriteBlocks(context.Background(), to, epoch, [][][]byte{{data}})
	if err == nil {
		*at = locations[0]
	}
	return err
}
