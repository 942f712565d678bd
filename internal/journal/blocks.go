package journal

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/messages"
)

// WriteBlocks stores blocks, each a list of pieces, in one new file and returns their places.
// The file stays until every one of them has been added and checkpointed, or the epoch ends.
func WriteBlocks(ctx context.Context, s storage.Storage, epoch int64, blocks [][][]byte) ([]messages.Location, error) {
	if len(blocks) == 0 {
		return nil, nil
	}
	name := newBlocksName(epoch, len(blocks))
	content := newBuilder(blocksMagic)
	locations := make([]messages.Location, len(blocks))
	for i, pieces := range blocks {
		offset := content.size
		if err := content.addFrame(pieces...); err != nil {
			return nil, fmt.Errorf("journal: cannot store a block: %w; use smaller blocks", err)
		}
		locations[i] = messages.Location{File: name, Offset: offset, Length: content.size - offset}
	}
	if err := (file{s, name}).put(ctx, content); err != nil {
		return nil, err
	}
	return locations, nil
}

// StoredSize returns the most that a block adds to a file, which is what it takes alone in one.
func StoredSize(pieces [][]byte) int64 { return headerSize + frameHeaderSize + totalLength(pieces) }

// SizeAt is [StoredSize] of the block at a location.
func SizeAt(at messages.Location) int64 { return headerSize + at.Length }

// ReadBlock returns the concatenated pieces of the block at a location.
func ReadBlock(ctx context.Context, s storage.Storage, at messages.Location) ([]byte, error) {
	f := file{s, at.File}
	if at.Offset < headerSize || at.Length < frameHeaderSize || at.Length > frameHeaderSize+maxPayload {
		return nil, f.corrupt(at.Offset, "no block of %d bytes can lie there", at.Length)
	}
	// The first block comes in one read with the header.
	first, length := at.Offset == headerSize, int64(headerSize)
	if first {
		length += at.Length
	}
	r, err := f.read(ctx, 0, length)
	if err != nil {
		return nil, err
	}
	if err := r.header(blocksMagic); err != nil {
		return nil, err
	}
	if !first {
		r, err = f.read(ctx, at.Offset, at.Length)
		if err != nil {
			return nil, err
		}
	}
	block, err := r.frame()
	if err != nil {
		return nil, err
	}
	if err := r.end(); err != nil {
		return nil, err
	}
	return block, nil
}

// checkBlocks checks a whole file of count blocks.
func (r *reader) checkBlocks(count int) error {
	if err := r.header(blocksMagic); err != nil {
		return err
	}
	for range count {
		if _, err := r.frame(); err != nil {
			return err
		}
	}
	return r.end()
}
