package intake

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/messages"
)

// Store holds a node's blocks until their batch is committed. It is an actors.BlockStore, which tasks
// read beside the BlockManager.
type Store struct {
	Budget *Budget
	// Log, if set, gets every block that its source cannot read again, in files of Epoch.
	Log   storage.Storage
	Epoch int64
	// SpillLimit is how many stored bytes of blocks may leave memory once half the budget is in use. They
	// are read back from Log or, without one, from Scratch.
	SpillLimit int64
	Scratch    storage.Storage
	Logger     *slog.Logger
	// Released, if set, is told how many bytes of a batch's input have left memory. It must not block.
	Released func(bytes int64)

	spillFailed bool // at the last try; only Put uses it

	mu      sync.Mutex
	blocks  map[messages.BlockID]entry
	files   map[string]spillFile
	spilled int64 // the bytes of files
}

// entry is a block in memory, or else the place that it has spilled to. A released one has neither.
type entry struct {
	block *Block
	at    messages.Location
}

// spillFile counts toward the limit with all its spilled blocks until the last of them is removed.
type spillFile struct {
	blocks int // not removed yet
	bytes  int64
}

// Put implements actors.BlockStore.
func (s *Store) Put(ctx context.Context, blocks []messages.PutBlock) error {
	var received []*messages.PutBlock
	for i := range blocks {
		if blocks[i].Info.Span == nil {
			received = append(received, &blocks[i])
		}
	}
	room := s.roomToSpill()
	var places []messages.Location
	var err error
	if s.Log != nil {
		places, err = s.write(ctx, s.Log, received, Unlimited)
	} else if room > 0 {
		places, err = s.spill(ctx, received, room)
	}
	if err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocks == nil {
		s.blocks, s.files = map[messages.BlockID]entry{}, map[string]spillFile{}
	}
	for _, b := range blocks {
		s.blocks[b.Info.ID] = entry{block: b.Block.(*Block)}
	}
	for i, at := range places {
		info := &received[i].Info
		if s.Log != nil {
			info.Location = at
		}
		if size := journal.SizeAt(at); size <= room {
			s.release(info.ID)
			file := s.files[at.File]
			s.blocks[info.ID], s.files[at.File] = entry{at: at}, spillFile{file.blocks + 1, file.bytes + size}
			s.spilled, room = s.spilled+size, room-size
		}
	}
	return nil
}

// roomToSpill returns how many bytes may go to disk now.
func (s *Store) roomToSpill() int64 {
	if s.Budget.Used() <= s.Budget.Limit()/2 {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.SpillLimit - s.spilled
}

// spill is write for the scratch disk, whose failure need not end the job: the blocks have their
// credits, so they can stay in memory while sources wait.
func (s *Store) spill(ctx context.Context, blocks []*messages.PutBlock, room int64) ([]messages.Location, error) {
	places, err := s.write(ctx, s.Scratch, blocks, room)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil && !s.spillFailed {
		s.Logger.Warn("cannot spill, so input stays in memory", "error", err)
	}
	s.spillFailed = err != nil
	return places, nil
}

// write stores the first blocks, as many as fit in room bytes.
func (s *Store) write(ctx context.Context, target storage.Storage, blocks []*messages.PutBlock, room int64) ([]messages.Location, error) {
	var encoded [][][]byte
	for _, b := range blocks {
		pieces, err := b.Block.Encode()
		if err != nil {
			return nil, fmt.Errorf("encoding a block of %s: %w", b.Info.ID.Stream, err)
		}
		room -= journal.StoredSize(pieces)
		if room < 0 {
			break
		}
		encoded = append(encoded, pieces)
	}
	return journal.WriteBlocks(ctx, target, s.Epoch, encoded)
}

// Release implements actors.BlockReleaser. A replay would read the log, so a block's memory and its
// credits are free before the checkpoint is written.
func (s *Store) Release(ids []messages.BlockID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var bytes int64
	for _, id := range ids {
		if block := s.blocks[id].block; block != nil {
			bytes += block.credits
		}
		s.release(id)
	}
	if s.Released != nil {
		s.Released(bytes)
	}
}

func (s *Store) release(id messages.BlockID) {
	if block := s.blocks[id].block; block != nil {
		if block.Range != nil {
			block.Range.Release()
		}
		s.Budget.release(block.credits)
		s.blocks[id] = entry{}
	}
}

// Remove implements actors.BlockStore. Logged blocks stay in the log, which deletes them itself.
func (s *Store) Remove(ctx context.Context, ids []messages.BlockID) error {
	for _, name := range s.forget(ids) {
		if err := s.Scratch.Delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// forget drops blocks and returns the scratch files that hold no more.
func (s *Store) forget(ids []messages.BlockID) (emptied []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		name := s.blocks[id].at.File
		s.release(id)
		delete(s.blocks, id)
		file, spilled := s.files[name]
		file.blocks--
		if file.blocks > 0 {
			s.files[name] = file
		} else if spilled {
			delete(s.files, name)
			s.spilled -= file.bytes
			if s.Log == nil {
				emptied = append(emptied, name)
			}
		}
	}
	return emptied
}

// InMemory returns a block's handle, or nil if it has to be read.
func (s *Store) InMemory(id messages.BlockID) *Block {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.blocks[id].block
}

// Read returns the stored form of a block that is not in memory.
func (s *Store) Read(ctx context.Context, info messages.ReceivedBlockInfo) ([]byte, error) {
	s.mu.Lock()
	spilled := s.blocks[info.ID].at
	s.mu.Unlock()
	switch {
	case info.Location.File != "":
		return journal.ReadBlock(ctx, s.Log, info.Location)
	case spilled.File != "":
		return journal.ReadBlock(ctx, s.Scratch, spilled)
	}
	return nil, fmt.Errorf("block %d of %s is gone; a batch's RDD can be read only until that batch completes",
		info.ID.Seq, info.ID.Stream)
}
