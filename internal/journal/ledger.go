package journal

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/millrace/millrace/messages"
)

// ledger follows the events since the last checkpoint, to know which segments and block files
// are still needed. Writing and recovery feed it the same way.
//
// Invariant: a block file is in files while a block that is waiting or in one of batches lies
// in it, or while one of its blocks may yet be added.
type ledger struct {
	waiting []storedBlock // added since the last allocation
	batches []allocation  // after the last checkpoint, in order
	last    int64         // the time of the last allocation or checkpoint
	files   map[string]*blockFile
}

type allocation struct {
	time    int64
	shift   int64
	segment uint64
}

type blockFile struct {
	parsedName
	added   map[int64]bool // by offset
	waiting int
	last    int64 // the last batch with a block of this file
}

func newLedger(checkpointed int64) *ledger {
	return &ledger{last: checkpointed, files: map[string]*blockFile{}}
}

func (l *ledger) add(block storedBlock) {
	l.waiting = append(l.waiting, block)
	if block.File == "" {
		return
	}
	f := l.files[block.File]
	if f == nil {
		f = &blockFile{parsedName: parseName(block.File), added: map[int64]bool{}}
		l.files[block.File] = f
	}
	f.added[block.Offset] = true
	f.waiting++
}

// refer returns the stored form of a batch, which points at the waiting blocks instead of
// repeating them.
func (l *ledger) refer(batch *messages.Batch) (*storedBatch, error) {
	stored := &storedBatch{
		Time:       int64(batch.Time),
		Partitions: convert(batch.Partitions, storePartition),
		Ended:      batch.Ended,
		Final:      batch.Final,
		Nodes:      batch.Layout.Nodes,
		Workers:    batch.Layout.Workers,
		Absent:     int64(batch.Absent),
		Backlog:    batch.Backlog,
		Shift:      int64(batch.Shift),
	}
	untaken := make(map[messages.BlockID]int, len(l.waiting))
	for i, block := range l.waiting {
		untaken[block.id()] = i
	}
	for _, info := range batch.Blocks {
		block := storeBlock(info)
		index, found := untaken[info.ID]
		delete(untaken, info.ID)
		if !found || !reflect.DeepEqual(block, l.waiting[index]) {
			index = len(l.waiting) + len(stored.Inline)
			stored.Inline = append(stored.Inline, block)
		}
		stored.Order = append(stored.Order, uint64(index))
	}
	for _, block := range l.waiting {
		if _, left := untaken[block.id()]; left {
			return nil, fmt.Errorf("batch %d leaves out block %v, which was added before it", batch.Time, block.id())
		}
	}
	return stored, nil
}

// allocate applies an allocation that lies in the given segment, and returns the batch's blocks.
func (l *ledger) allocate(batch *storedBatch, segment uint64) ([]storedBlock, error) {
	if batch.Time <= l.last {
		return nil, fmt.Errorf("batch %d is not after batch %d", batch.Time, l.last)
	}
	for _, block := range batch.Inline {
		l.add(block)
	}
	blocks := make([]storedBlock, len(batch.Order))
	for i, index := range batch.Order {
		if index >= uint64(len(l.waiting)) {
			return nil, fmt.Errorf("batch %d refers to block %d of %d", batch.Time, index, len(l.waiting))
		}
		blocks[i] = l.waiting[index]
	}
	for _, block := range l.waiting {
		if f := l.files[block.File]; f != nil {
			f.waiting--
			f.last = batch.Time
		}
	}
	l.waiting, l.last = nil, batch.Time
	l.batches = append(l.batches, allocation{time: batch.Time, shift: batch.Shift, segment: segment})
	return blocks, nil
}

// checkpoint forgets the batches up to t, and returns t's allocation.
func (l *ledger) checkpoint(t int64) (batch allocation, found bool) {
	i := slices.IndexFunc(l.batches, func(a allocation) bool { return a.time == t })
	if i < 0 {
		return allocation{}, false
	}
	batch, l.batches = l.batches[i], l.batches[i+1:]
	return batch, true
}

// release forgets and returns the block files that a checkpoint of batch t makes needless.
func (l *ledger) release(t, epoch int64) (names []string) {
	for name, f := range l.files {
		complete := f.epoch < epoch || len(f.added) >= f.blocks
		if complete && f.waiting == 0 && f.last <= t {
			delete(l.files, name)
			if f.kind == blocksKind {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}
