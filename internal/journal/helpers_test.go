package journal

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/messages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	ctx   = context.Background()
	first = Manifest{Job: "job", Interval: 1, Zero: 0}
)

// objects is a storage that a test can inspect and damage. Only reads, or else only deletes, may run
// side by side.
type objects map[string][]byte

var deletingObjects sync.Mutex

func (o objects) Get(_ context.Context, name string, offset, length int64) ([]byte, error) {
	data, found := o[name]
	if !found {
		return nil, fs.ErrNotExist
	}
	data = data[min(offset, int64(len(data))):]
	if length >= 0 {
		data = data[:min(length, int64(len(data)))]
	}
	return bytes.Clone(data), nil
}

func (o objects) Put(_ context.Context, name string, data ...[]byte) error {
	o[name] = bytes.Join(data, nil)
	return nil
}

func (o objects) Create(ctx context.Context, name string, data ...[]byte) error {
	if _, found := o[name]; found {
		return fs.ErrExist
	}
	return o.Put(ctx, name, data...)
}

func (o objects) List(_ context.Context, prefix string) ([]string, error) {
	return o.names(prefix), nil
}

func (o objects) Delete(_ context.Context, name string) error {
	deletingObjects.Lock()
	defer deletingObjects.Unlock()
	delete(o, name)
	return nil
}

func (o objects) names(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (o objects) with(name string, data []byte) objects {
	changed := maps.Clone(o)
	changed[name] = data
	return changed
}

func recoverFrom(t testing.TB, s storage.Storage) *Recovered {
	t.Helper()
	r, err := Recover(ctx, s)
	require.NoError(t, err)
	return r
}

func claim(t testing.TB, s storage.Storage) *Log {
	t.Helper()
	l, err := recoverFrom(t, s).Claim(ctx, first)
	require.NoError(t, err)
	require.NoError(t, l.Drain(ctx))
	return l
}

// store writes one file with a block for each text, without adding them to the log.
func store(l *Log, texts ...string) ([]messages.ReceivedBlockInfo, error) {
	locations, err := WriteBlocks(ctx, l.store, l.epoch, convert(texts, func(text string) [][]byte { return [][]byte{[]byte(text)} }))
	blocks := make([]messages.ReceivedBlockInfo, len(locations))
	for i, at := range locations {
		blocks[i] = messages.ReceivedBlockInfo{ID: messages.BlockID{Stream: texts[i]}, Location: at}
	}
	return blocks, err
}

func added(blocks ...messages.ReceivedBlockInfo) []messages.TrackerEvent {
	return convert(blocks, func(b messages.ReceivedBlockInfo) messages.TrackerEvent { return messages.TrackerEvent{Added: &b} })
}

func allocated(t messages.Time, blocks ...messages.ReceivedBlockInfo) []messages.TrackerEvent {
	return []messages.TrackerEvent{{Allocated: &messages.Batch{Time: t, Blocks: blocks}}}
}

// save checkpoints batch t with a state file that has the given keys.
func save(l *Log, t messages.Time, full bool, keys ...string) error {
	section := Section{ToGroup: 1024, Entries: len(keys)}
	for _, key := range keys {
		section.Data = AppendEntry(section.Data, []byte(key), nil)
	}
	f, err := WriteState(ctx, l.store, l.epoch, []Section{section})
	if err != nil {
		return err
	}
	return checkpoint(l, t, full, f)
}

// checkpoint also deletes what the checkpoint makes needless.
func checkpoint(l *Log, t messages.Time, full bool, files ...StateFile) error {
	if err := l.Checkpoint(ctx, t, full, files); err != nil {
		return err
	}
	return l.Drain(ctx)
}

// runBatch logs batch t with these blocks, and checkpoints it without state.
func runBatch(t testing.TB, l *Log, time messages.Time, blocks ...messages.ReceivedBlockInfo) {
	t.Helper()
	require.NoError(t, l.Append(ctx, append(added(blocks...), allocated(time, blocks...)...)))
	require.NoError(t, checkpoint(l, time, false))
}

// image is everything that a restarted job would read.
type image struct {
	Manifest    *Manifest
	Batches     []messages.Batch
	Unallocated []messages.ReceivedBlockInfo
	Keys        []string // of the state's entries, in order
	Texts       []string // of the blocks, in order
}

func readImage(s storage.Storage) (image, error) {
	r, err := Recover(ctx, s)
	if err != nil || r.Manifest == nil {
		return image{}, err
	}
	found := image{Manifest: r.Manifest, Batches: r.Batches, Unallocated: r.Unallocated}
	chain, err := OpenChain(ctx, s, r.Manifest.Files)
	if err != nil {
		return image{}, err
	}
	for table := range uint32(5) {
		err := chain.Read(ctx, table, 0, 1024, func(section Section, _ int64) error {
			return section.Each(func(key, _ []byte) error {
				found.Keys = append(found.Keys, string(key))
				return nil
			})
		})
		if err != nil {
			return image{}, err
		}
	}
	for _, batch := range slices.Concat(r.Batches, []messages.Batch{{Blocks: r.Unallocated}}) {
		for _, block := range batch.Blocks {
			if block.Span != nil {
				continue
			}
			text, err := ReadBlock(ctx, s, block.Location)
			if err != nil {
				return image{}, err
			}
			found.Texts = append(found.Texts, string(text))
		}
	}
	return found, nil
}

func mustImage(t testing.TB, s storage.Storage) image {
	t.Helper()
	found, err := readImage(s)
	require.NoError(t, err)
	return found
}
