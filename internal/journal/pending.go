package journal

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/millrace/millrace/messages"
)

// pending follows the events since the last checkpoint, to know which segments and block files
// are still needed. Writing and recovery feed it the same way.
//
// Invariant: a block file is in files while a block that is waiting or in one of batches lies
// in it, or while one of its blocks may yet be added.
type pending struct {
	waiting []storedBlock // added, and in no batch yet
	since   uint64        // the segment that added the first of them
	batches []allocation  // after the last checkpoint, in order
	last    int64         // the time of the last allocation or checkpoint
	files   map[string]*blockFile
}

type allocation struct {
	time    int64
	shift   int64
	absent  int64
	segment uint64 // the oldest that a recovery from this batch needs
}

type blockFile struct {
	parsedName
	added   map[int64]bool // by offset
	waiting int
	last    int64 // the last batch with a block of this file
}

func newPending(checkpointed int64) *pending {
	return &pending{last: checkpointed, files: map[string]*blockFile{}}
}

func (p *pending) add(block storedBlock, segment uint64) {
	if len(p.waiting) == 0 {
		p.since = segment
	}
	p.waiting = append(p.waiting, block)
	if block.File == "" {
		return
	}
	f := p.files[block.File]
	if f == nil {
		f = &blockFile{parsedName: parseName(block.File), added: map[int64]bool{}}
		p.files[block.File] = f
	}
	f.added[block.Offset] = true
	f.waiting++
}

// refer returns the stored form of a batch, which points at the waiting blocks instead of
// repeating them.
func (p *pending) refer(batch *messages.Batch) (*storedBatch, error) {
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
	if len(batch.Blocks) == 0 {
		stored.Holds = len(p.waiting) > 0
		return stored, nil
	}
	untaken := make(map[messages.BlockID]int, len(p.waiting))
	for i, block := range p.waiting {
		untaken[block.id()] = i
	}
	for _, info := range batch.Blocks {
		block := storeBlock(info)
		index, found := untaken[info.ID]
		delete(untaken, info.ID)
		if !found || !reflect.DeepEqual(block, p.waiting[index]) {
			index = len(p.waiting) + len(stored.Inline)
			stored.Inline = append(stored.Inline, block)
		}
		stored.Order = append(stored.Order, uint64(index))
	}
	for _, block := range p.waiting {
		if _, left := untaken[block.id()]; left {
			return nil, fmt.Errorf("batch %d leaves out block %v, which was added before it", batch.Time, block.id())
		}
	}
	return stored, nil
}

// allocate applies an allocation that lies in the given segment, and returns the batch's blocks.
func (p *pending) allocate(batch *storedBatch, segment uint64) ([]storedBlock, error) {
	if batch.Time <= p.last {
		return nil, fmt.Errorf("batch %d is not after batch %d", batch.Time, p.last)
	}
	p.last = batch.Time
	p.batches = append(p.batches, allocation{time: batch.Time, shift: batch.Shift, absent: batch.Absent, segment: segment})
	if batch.Holds && len(p.waiting) > 0 {
		p.batches[len(p.batches)-1].segment = p.since
		return nil, nil
	}
	for _, block := range batch.Inline {
		p.add(block, segment)
	}
	blocks := make([]storedBlock, len(batch.Order))
	for i, index := range batch.Order {
		if index >= uint64(len(p.waiting)) {
			return nil, fmt.Errorf("batch %d refers to block %d of %d", batch.Time, index, len(p.waiting))
		}
		blocks[i] = p.waiting[index]
	}
	for _, block := range p.waiting {
		if f := p.files[block.File]; f != nil {
			f.waiting--
			f.last = batch.Time
		}
	}
	p.waiting = nil
	return blocks, nil
}

// checkpoint forgets the batches up to t, and returns t's allocation.
func (p *pending) checkpoint(t int64) (batch allocation, found bool) {
	i := slices.IndexFunc(p.batches, func(a allocation) bool { return a.time == t })
	if i < 0 {
		return allocation{}, false
	}
	batch, p.batches = p.batches[i], p.batches[i+1:]
	return batch, true
}

// release forgets and returns the block files that a checkpoint of batch t makes needless.
func (p *pending) release(t, epoch int64) (names []string) {
	for name, f := range p.files {
		complete := f.epoch < epoch || len(f.added) >= f.blocks
		if complete && f.waiting == 0 && f.last <= t {
			delete(p.files, name)
			if f.kind == blocksKind {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}
