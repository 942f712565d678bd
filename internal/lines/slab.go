package lines

import (
	"io"
	"io/fs"
)

const (
	minSlab = 32 << 10
	maxSlab = 1 << 20
)

// slab is the memory that input is read into.
//
// Invariant: buf[:start] may have been handed out as strings and is never written again;
// buf[start:end] is held; buf[end:] is free.
type slab struct {
	buf        []byte
	start, end int
	size       int // of the next buf
}

func (s *slab) held() []byte { return s.buf[s.start:s.end] }

// room returns between 1 and want free bytes, moving the held ones to a new buffer if the
// present one is nearly full. Doubling, up to maxHeld, keeps a long line's cost linear.
func (s *slab) room(want, maxHeld int) []byte {
	free := len(s.buf) - s.end
	if free == 0 || (len(s.buf) >= minSlab && free < min(want, s.size/16)) {
		held := s.held()
		size := s.size
		if len(held) > size/2 {
			size = len(held) + max(size, min(len(held), maxHeld-len(held)))
		}
		s.buf = make([]byte, size)
		s.start, s.end = 0, copy(s.buf, held)
		s.size = max(s.size, minSlab)
	}
	room := s.buf[s.end:]
	return room[:min(want, len(room))]
}

// filled records a read of n bytes. Large reads show a fast source, which earns larger slabs.
func (s *slab) filled(n int) {
	s.end += n
	if n >= s.size/4 {
		s.size = min(2*s.size, maxSlab)
	}
}

// discard forgets the held bytes, and the buffer too if it grew to hold them.
func (s *slab) discard() {
	s.end = s.start
	if len(s.buf) > maxSlab {
		*s = slab{size: s.size}
	}
}

// firstSlabSize fits the first slab to an input that says it is small. The extra byte is
// room for the read that finds the end.
func firstSlabSize(r io.Reader) int {
	size := int64(minSlab)
	switch r := r.(type) {
	case interface{ Len() int }:
		size = int64(r.Len())
	case *io.LimitedReader:
		size = r.N
	case interface{ Stat() (fs.FileInfo, error) }:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
	}
	return int(min(max(size, 0), minSlab-1)) + 1
}
