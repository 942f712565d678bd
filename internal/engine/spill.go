package engine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine/raw"
)

// spillFile holds the records that one batch has no room for. A collection may outlive its batch, so the file
// lasts until no piece refers to it. Where the system allows, it has no name, and a killed process leaves nothing.
type spillFile struct {
	file   *os.File
	limit  int64
	size   atomic.Int64
	closed atomic.Bool // to more writes
	report func(error)
}

// spilled is a piece's place in a file.
type spilled struct {
	in      *spillFile
	offset  int64
	size    int
	records int
	kept    []raw.Ref
}

var errSpillFull = errors.New("the batch's file has reached its limit")

func newSpillFile(dir string, limit int64, report func(error)) *spillFile {
	f := &spillFile{limit: limit, report: report}
	file, err := os.CreateTemp(dir, "millrace-batch-")
	if err != nil {
		f.giveUp(err)
		return f
	}
	f.file = file
	_ = os.Remove(file.Name()) // Windows refuses while it is open
	runtime.AddCleanup(f, func(file *os.File) { _, _ = file.Close(), os.Remove(file.Name()) }, file)
	return f
}

func (f *spillFile) giveUp(err error) {
	if !f.closed.Swap(true) {
		f.report(err)
	}
}

var spillBuffers = sync.Pool{New: func() any { return new([]byte) }}

// write stores records, or returns nil if it cannot.
func (f *spillFile) write(typ *raw.Type, records raw.Slice) *spilled {
	if f.closed.Load() {
		return nil
	}
	buffer := spillBuffers.Get().(*[]byte)
	defer spillBuffers.Put(buffer)
	s := &spilled{in: f, records: records.Len}
	*buffer, s.kept = typ.Flatten((*buffer)[:0], records)
	s.size = len(*buffer)
	end := f.size.Add(int64(s.size))
	if end > f.limit {
		f.giveUp(errSpillFull)
		return nil
	}
	s.offset = end - int64(s.size)
	if _, err := f.file.WriteAt(*buffer, s.offset); err != nil {
		f.giveUp(err)
		return nil
	}
	return s
}

// read fills records, which are zero.
func (s *spilled) read(typ *raw.Type, records raw.Slice) error {
	buffer := spillBuffers.Get().(*[]byte)
	defer spillBuffers.Put(buffer)
	*buffer = append((*buffer)[:0], make([]byte, s.size)...)
	if _, err := s.in.file.ReadAt(*buffer, s.offset); err != nil {
		return fmt.Errorf("reading the batch's spilled records: %w", err)
	}
	typ.Unflatten(records, *buffer, s.kept)
	return nil
}
