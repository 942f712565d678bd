package intake

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/storage"
	"github.com/millrace/millrace/messages"
)

// Store holds a node's blocks until their batch is done. It is an actors.BlockStore, which tasks
// read beside the BlockManager.
type Store struct {
	Budget *Budget
	// Log, if set, gets every block that its source cannot read again, in files of Epoch.
	Log   storage.Storage
	Epoch int64
	// SpillLimit is how many bytes of blocks may leave memory once half the budget is in use. They
	// are read back from Log or, without one, from Scratch.
	SpillLimit int64
	Scratch    storage.Storage
	Logger     *slog.Logger // nil for the default

	spillFailed bool // at the last try; only Put uses it

	mu      sync.Mutex
	blocks  map[messages.BlockID]entry
	spilled int64
	files   map[string]int // the blocks left in each scratch file
}

type entry struct {
	block   messages.Block // nil once spilled
	credits int64
	spilled int64
	at      messages.Location // in Scratch
}

// Put implements actors.BlockStore.
func (s *Store) Put(ctx context.Context, blocks []messages.PutBlock) error {
	var written []*messages.PutBlock
	var size int64
	for i := range blocks {
		if blocks[i].Info.Span == nil {
			written, size = append(written, &blocks[i]), size+blocks[i].Info.Bytes
		}
	}
	spill := s.hasRoomToSpill(size)
	target := s.Log
	if target == nil && spill {
		target = s.Scratch
	}
	places, err := s.write(ctx, target, written)
	if err != nil {
		if s.Log != nil || ctx.Err() != nil {
			return err
		}
		// The blocks have their credits, so they can stay in memory and sources wait instead.
		if !s.spillFailed {
			cmp.Or(s.Logger, slog.Default()).Warn("cannot spill, so input stays in memory", "error", err)
		}
	}
	if spill {
		s.spillFailed = err != nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocks == nil {
		s.blocks, s.files = map[messages.BlockID]entry{}, map[string]int{}
	}
	for _, b := range blocks {
		s.blocks[b.Info.ID] = entry{block: b.Block, credits: b.Block.(interface{ held() int64 }).held()}
	}
	for i, at := range places {
		info, gone := &written[i].Info, entry{spilled: written[i].Info.Bytes}
		if s.Log != nil {
			info.Location = at
		} else {
			gone.at = at
			s.files[at.File]++
		}
		if spill {
			s.Budget.release(s.blocks[info.ID].credits)
			s.blocks[info.ID], s.spilled = gone, s.spilled+gone.spilled
		}
	}
	return nil
}

func (s *Store) hasRoomToSpill(size int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return size > 0 && s.spilled+size <= s.SpillLimit && s.Budget.Used() > s.Budget.Limit()/2
}

func (s *Store) write(ctx context.Context, target storage.Storage, blocks []*messages.PutBlock) (_ []messages.Location, err error) {
	if target == nil || len(blocks) == 0 {
		return nil, nil
	}
	encoded := make([][][]byte, len(blocks))
	for i, b := range blocks {
		if encoded[i], err = b.Block.Encode(); err != nil {
			return nil, fmt.Errorf("encoding a block of %s: %w", b.Info.ID.Stream, err)
		}
	}
	return journal.WriteBlocks(ctx, target, s.Epoch, encoded)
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
		e := s.blocks[id]
		delete(s.blocks, id)
		s.Budget.release(e.credits)
		s.spilled -= e.spilled
		if file := e.at.File; file != "" {
			if s.files[file]--; s.files[file] == 0 {
				delete(s.files, file)
				emptied = append(emptied, file)
			}
		}
	}
	return emptied
}

// InMemory returns a block's handle, or nil if it has to be read.
func (s *Store) InMemory(id messages.BlockID) messages.Block {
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
	case spilled.File != "":
		return journal.ReadBlock(ctx, s.Scratch, spilled)
	case info.Location.File != "":
		return journal.ReadBlock(ctx, s.Log, info.Location)
	}
	return nil, fmt.Errorf("block %d of %s is gone; a batch's RDD can be read only until that batch completes",
		info.ID.Seq, info.ID.Stream)
}
