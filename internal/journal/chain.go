package journal

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/journal/storage"
)

const (
	// concurrentReads is how many reads of state files one caller has under way.
	concurrentReads = 8
	// maxRead bounds one read of neighbouring sections.
	maxRead = 1 << 20
	// A file of up to smallFile bytes is read once and kept, as long as such files fit in maxKept.
	smallFile = 16 << 10
	maxKept   = 8 << 20
)

// Chain reads the parts of a list of state files that hold some key groups of a table, and leaves the
// rest where it is. It is safe for concurrent use.
type Chain struct{ files []*indexedFile }

// indexedFile is a state file whose index has been read.
type indexedFile struct {
	file
	StateFile
	whole   []byte // nil unless the file is small
	extents map[uint32][]extent
}

// extent is where a section's frame lies.
type extent struct {
	offset   int64
	length   uint32 // of the payload
	from, to uint16
}

func (e extent) end() int64 { return e.offset + frameHeaderSize + int64(e.length) }

// share returns about how many of the section's bytes belong to the key groups in [from, to).
func (e extent) share(from, to int) int64 {
	shared := min(int(e.to), to) - max(int(e.from), from)
	if shared <= 0 {
		return 0
	}
	return int64(e.length) * int64(shared) / int64(e.to-e.from)
}

// OpenChain reads the index of each of files, which come oldest first.
func OpenChain(ctx context.Context, s storage.Storage, files []StateFile) (*Chain, error) {
	c := &Chain{files: make([]*indexedFile, len(files))}
	var kept atomic.Int64
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(concurrentReads)
	for i, f := range files {
		c.files[i] = &indexedFile{file: file{s, f.Name}, StateFile: f, extents: map[uint32][]extent{}}
		readers.Go(func() error { return c.files[i].open(ctx, f.Bytes <= smallFile && kept.Add(f.Bytes) <= maxKept) })
	}
	return c, readers.Wait()
}

// between returns the file's bytes from one offset up to another. At the file's end it also looks for a surplus.
func (f *indexedFile) between(ctx context.Context, from, to int64) (*reader, error) {
	length := to - from
	if to >= f.Bytes {
		length = -1
	}
	if f.whole == nil {
		return f.read(ctx, from, length)
	}
	rest := f.whole[min(from, int64(len(f.whole))):]
	if length >= 0 {
		rest = rest[:min(length, int64(len(rest)))]
	}
	return &reader{file: f.file, rest: rest, offset: from}, nil
}

func (f *indexedFile) open(ctx context.Context, keep bool) error {
	if keep {
		r, err := f.read(ctx, 0, -1)
		if err != nil {
			return err
		}
		f.whole = r.rest
		if _, err := r.sections(); err != nil {
			return err
		}
	}
	index, offset, err := f.index(ctx)
	if err != nil {
		return err
	}
	ahead := &reader{file: f.file}
	for _, s := range index {
		if s.Length == nil {
			s.Length, ahead, err = f.lengthAt(ctx, ahead, offset)
		}
		if err != nil {
			return err
		}
		at := extent{offset: offset, length: *s.Length, from: uint16(s.FromGroup), to: uint16(s.ToGroup)}
		f.extents[s.Table], offset = append(f.extents[s.Table], at), at.end()
	}
	if offset != f.Bytes {
		return f.corrupt(min(offset, f.Bytes), "it has %d bytes where the manifest says %d", offset, f.Bytes)
	}
	return nil
}

// index returns the first frame's list of sections, and the offset after it.
func (f *indexedFile) index(ctx context.Context) (index []storedSection, end int64, err error) {
	r, err := f.between(ctx, 0, headerSize+frameHeaderSize)
	if err != nil {
		return nil, 0, err
	}
	if err := r.header(stateMagic); err != nil {
		return nil, 0, err
	}
	length, err := r.frameLength()
	if err != nil {
		return nil, 0, err
	}
	r, err = f.between(ctx, headerSize, headerSize+frameHeaderSize+int64(length))
	if err != nil {
		return nil, 0, err
	}
	err = r.decode(&index)
	return index, r.offset, err
}

// lengthAt reads the length of a frame from the frame itself, for an index that does not have it. It
// uses what has been read ahead, and returns what is left of that.
func (f *indexedFile) lengthAt(ctx context.Context, ahead *reader, offset int64) (_ *uint32, _ *reader, err error) {
	if gap := offset - ahead.offset; gap+frameHeaderSize <= int64(len(ahead.rest)) {
		ahead.skip(int(gap))
	} else {
		ahead, err = f.between(ctx, offset, offset+smallFile)
	}
	if err != nil {
		return nil, nil, err
	}
	length, err := ahead.frameLength()
	return &length, ahead, err
}

// After returns the files that may hold changes made after the checkpoint that left a mark. It reports
// false if no file has the mark: that checkpoint was never committed here, or its files are gone.
func (c *Chain) After(mark string) (*Chain, bool) {
	at := slices.IndexFunc(c.files, func(f *indexedFile) bool { return hasMark(f.Marks, mark) })
	if at >= 0 && c.files[at].Level == 0 { // a merged file may go on past the mark
		return &Chain{c.files[at+1:]}, true
	}
	return &Chain{c.files[max(at, 0):]}, at >= 0
}

// Bytes returns about how many bytes the files have for a table's key groups in [from, to).
func (c *Chain) Bytes(table uint32, from, to int) (bytes int64) {
	for _, f := range c.files {
		for _, e := range f.extents[table] {
			bytes += e.share(from, to)
		}
	}
	return bytes
}

// run is neighbouring sections of a file, which one read fetches.
type run struct {
	*indexedFile
	wanted []extent
	done   chan struct{}
	got    *reader
	err    error
}

func (c *Chain) runs(table uint32, from, to int) (runs []*run) {
	for _, f := range c.files {
		var last *run
		for _, e := range f.extents[table] {
			if int(e.to) <= from || int(e.from) >= to {
				continue
			}
			if last == nil || last.wanted[len(last.wanted)-1].end() != e.offset || e.end()-last.wanted[0].offset > maxRead {
				last = &run{indexedFile: f, done: make(chan struct{})}
				runs = append(runs, last)
			}
			last.wanted = append(last.wanted, e)
		}
	}
	return runs
}

// Read calls f, oldest first, with each section of a table that may hold a key group in [from, to), and
// with what that adds to [Chain.Bytes]. The sections' Entries are not counted. It holds a few
// megabytes at a time, however much it reads.
func (c *Chain) Read(ctx context.Context, table uint32, from, to int, f func(s Section, share int64) error) error {
	var reads sync.WaitGroup
	defer reads.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	runs, begun := c.runs(table, from, to), 0
	for n, r := range runs {
		for ; begun < min(n+concurrentReads, len(runs)); begun++ {
			next := runs[begun]
			reads.Go(func() {
				defer close(next.done)
				next.got, next.err = next.between(ctx, next.wanted[0].offset, next.wanted[len(next.wanted)-1].end())
			})
		}
		<-r.done
		if err := cmp.Or(r.err, context.Cause(ctx)); err != nil {
			return err
		}
		for _, e := range r.wanted {
			data, err := r.got.frame()
			if err == nil {
				err = f(Section{Table: table, FromGroup: int(e.from), ToGroup: int(e.to), Data: data}, e.share(from, to))
			}
			if err != nil {
				return err
			}
		}
		if err := r.got.end(); err != nil {
			return err
		}
		r.got = nil
	}
	return nil
}

// markSize is the length of a mark. A file's marks stand back to back.
const markSize = 8

// NewMark returns a mark for [StateFile.Marks] that no other checkpoint has.
func NewMark() string { return string(randomID()[:markSize]) }

func hasMark(marks, mark string) bool {
	for ; len(marks) >= markSize; marks = marks[markSize:] {
		if marks[:markSize] == mark {
			return true
		}
	}
	return false
}
