package journal

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
)

// A file is a header and then frames. Integers are little-endian.
//
//	header: | magic (4) | version (4) |
//	frame:  | length (4) | CRC-32C of length (4) | CRC-32C of payload (4) | payload (length) |
const (
	version       = 2 // what is written
	oldestVersion = 1 // the oldest that is read

	segmentMagic = "MRWL"
	blocksMagic  = "MRBL"
	stateMagic   = "MRST"

	headerSize      = 8
	frameHeaderSize = 12
	maxPayload      = math.MaxInt32
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	// errCut is the one fault that a manifest may excuse.
	errCut = errors.New("the file ends too early")
)

func header(magic string) []byte {
	return binary.LittleEndian.AppendUint32([]byte(magic), version)
}

// builder gathers a file's pieces without copying them.
type builder struct {
	pieces [][]byte
	size   int64
}

func newBuilder(magic string) *builder {
	return &builder{pieces: [][]byte{header(magic)}, size: headerSize}
}

func totalLength(pieces [][]byte) (length int64) {
	for _, piece := range pieces {
		length += int64(len(piece))
	}
	return length
}

func (b *builder) addFrame(payload ...[]byte) error {
	length := totalLength(payload)
	if length > maxPayload {
		return fmt.Errorf("its %d bytes are past the limit of %d", length, maxPayload)
	}
	var sum uint32
	for _, piece := range payload {
		sum = crc32.Update(sum, castagnoli, piece)
	}
	head := binary.LittleEndian.AppendUint32(make([]byte, 0, frameHeaderSize), uint32(length))
	head = binary.LittleEndian.AppendUint32(head, crc32.Checksum(head, castagnoli))
	head = binary.LittleEndian.AppendUint32(head, sum)
	b.pieces = append(append(b.pieces, head), payload...)
	b.size += frameHeaderSize + length
	return nil
}

// reader takes frames off the front of rest, which lies at offset in the file.
type reader struct {
	file
	rest   []byte
	offset int64
}

// read fetches part of a file that has to exist.
func (f file) read(ctx context.Context, offset, length int64) (*reader, error) {
	data, err := f.store.Get(ctx, f.name, offset, length)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.missing()
	}
	if err != nil {
		return nil, fmt.Errorf("journal: reading %v: %w", f, err)
	}
	return &reader{file: f, rest: data, offset: offset}, nil
}

// put stores a new file whose name no one else uses.
func (f file) put(ctx context.Context, content *builder) error {
	if err := f.store.Put(ctx, f.name, content.pieces...); err != nil {
		return fmt.Errorf("journal: writing %v: %w", f, err)
	}
	return nil
}

func (r *reader) skip(n int) {
	r.rest = r.rest[n:]
	r.offset += int64(n)
}

func (r *reader) header(magic string) error {
	if !bytes.HasPrefix([]byte(magic), r.rest[:min(len(r.rest), len(magic))]) {
		return r.corrupt(0, "it does not start with %q", magic)
	}
	if len(r.rest) < headerSize {
		return r.corrupt(0, "%w", errCut)
	}
	switch found := binary.LittleEndian.Uint32(r.rest[len(magic):]); {
	case found > version:
		return fmt.Errorf("journal: %w: %v has version %d and this program reads up to version %d; "+
			"use the release of Millrace that wrote it, or start afresh with an empty checkpoint",
			ErrNewerFormat, r.file, found, version)
	case found < oldestVersion:
		return r.corrupt(int64(len(magic)), "there is no format version %d", found)
	}
	r.skip(headerSize)
	return nil
}

// frameLength returns the length of the next frame's payload, without taking the frame.
func (r *reader) frameLength() (uint32, error) {
	if len(r.rest) < frameHeaderSize {
		return 0, r.corrupt(r.offset, "%w", errCut)
	}
	length := binary.LittleEndian.Uint32(r.rest)
	if crc32.Checksum(r.rest[:4], castagnoli) != binary.LittleEndian.Uint32(r.rest[4:]) || length > maxPayload {
		return 0, r.corrupt(r.offset, "a frame's length is damaged")
	}
	return length, nil
}

func (r *reader) frame() ([]byte, error) {
	length, err := r.frameLength()
	if err != nil {
		return nil, err
	}
	if int(length) > len(r.rest)-frameHeaderSize {
		return nil, r.corrupt(r.offset, "%w", errCut)
	}
	end := frameHeaderSize + int(length)
	payload := r.rest[frameHeaderSize:end:end]
	if crc32.Checksum(payload, castagnoli) != binary.LittleEndian.Uint32(r.rest[8:]) {
		return nil, r.corrupt(r.offset, "a frame does not match its checksum")
	}
	r.skip(end)
	return payload, nil
}

// decode reads a frame of CBOR.
func (r *reader) decode(into any) error {
	offset := r.offset
	payload, err := r.frame()
	if err != nil {
		return err
	}
	if err := decoding.Unmarshal(payload, into); err != nil {
		return r.corrupt(offset, "%w", err)
	}
	return nil
}

func (r *reader) end() error {
	if len(r.rest) > 0 {
		return r.corrupt(r.offset, "%d bytes follow the last frame", len(r.rest))
	}
	return nil
}
