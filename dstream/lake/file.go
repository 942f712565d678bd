package lake

import (
	"bufio"
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/millrace/millrace/internal/unpack"
)

// The checksum of a file is the CRC-32C of all of it up to smallFile bytes, and else of endSize bytes
// at each end. Both are part of the stored format.
const (
	smallFile = 4 << 20
	endSize   = 64 << 10
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errChanged = errors.New("its content is not what was read before")
)

// File is a file of a [Place], as a [Format] reads it. It is not safe for concurrent use.
type File struct {
	ctx   context.Context
	place Place
	name  string
	size  int64
	head  []byte // all of a small file
	// verify says that a compressed file is checked to its end first, where its checksum is.
	verify bool
	// failure is the place's, and so says nothing about the content.
	failure error
}

func openFile(ctx context.Context, place Place, name string, size int64) (*File, error) {
	f := &File{ctx: ctx, place: place, name: name, size: size}
	if size > smallFile {
		size = endSize
	}
	var err error
	f.head, err = f.get(0, size)
	return f, err
}

func (f *File) get(offset, length int64) ([]byte, error) {
	if offset+length <= int64(len(f.head)) {
		return f.head[offset : offset+length], nil
	}
	data, err := f.place.Get(f.ctx, f.name, offset, length)
	if err == nil && int64(len(data)) < length {
		err = errChanged
	}
	if err != nil {
		f.failure = err
	}
	return data, err
}

// checksum returns that of the file as it was when it had the given size.
func (f *File) checksum(size int64) (uint32, error) {
	if size <= smallFile {
		all, err := f.get(0, size)
		return checksum(all), err
	}
	tail, err := f.get(size-endSize, endSize)
	return crc32.Update(checksum(f.head[:endSize]), castagnoli, tail), err
}

// endedInLine reports whether plain text of the given size stopped in the middle of a line.
func (f *File) endedInLine(size int64) bool {
	if size == 0 || !unpack.IsPlain(f.name, f.head) {
		return false
	}
	last, err := f.get(size-1, 1)
	return err == nil && last[0] != '\n' && last[0] != '\r'
}

// Size returns the file's length in bytes.
func (f *File) Size() int64 { return f.size }

// ReadAt implements io.ReaderAt. Each call may be a request to a server, so read much at a time.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset >= f.size {
		return 0, io.EOF
	}
	data, err := f.get(offset, min(int64(len(p)), f.size-offset))
	if err == nil && len(data) < len(p) {
		err = io.EOF
	}
	return copy(p, data), err
}

// Text returns the file's bytes from its start, inflated if it is compressed. It refuses archives and
// other formats that hold no text.
func (f *File) Text() (io.Reader, error) {
	if f.verify && !unpack.IsPlain(f.name, f.head) {
		text, err := f.text()
		if err == nil {
			_, err = io.Copy(io.Discard, text)
		}
		if err != nil {
			return nil, err
		}
	}
	return f.text()
}

func (f *File) text() (io.Reader, error) {
	var in io.Reader = io.NewSectionReader(f, 0, f.size)
	if f.size > smallFile {
		in = bufio.NewReaderSize(in, smallFile)
	}
	return unpack.Open(f.name, in)
}
