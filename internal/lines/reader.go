package lines

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/millrace/millrace/internal/engine/raw"
)

// DefaultMaxLine is the longest line, in bytes, that a Reader keeps unless told otherwise.
const DefaultMaxLine = 16 << 20

// maxEmptyReads is how many reads in a row may return neither bytes nor an error.
const maxEmptyReads = 100

const (
	bomUTF8    = "\xef\xbb\xbf"
	bomUTF16LE = "\xff\xfe"
	bomUTF16BE = "\xfe\xff"
)

// ErrUTF16 reports input that begins with a UTF-16 byte order mark.
var ErrUTF16 = errors.New("the text is UTF-16 (it starts with a UTF-16 byte order mark); save or send it as UTF-8")

// Options configures a [Reader]. The zero value reads a whole stream from its start.
type Options struct {
	// MaxLine is the longest line kept, in bytes without its ending; 0 means [DefaultMaxLine].
	// A longer line is dropped, and its neighbours are kept.
	MaxLine int
	// Resumed says that this is not the start of the stream, so no byte order mark is looked for.
	Resumed bool
	// AfterCR says that the stream resumes just after a CR, so a leading LF is swallowed.
	AfterCR bool
	// Follow makes io.EOF a pause: an unterminated line is kept and Next may be called again.
	Follow bool
	// Skipped, if set, is called at the end of each dropped line, with its length.
	Skipped func(bytes int64)
}

// Reader reads runs of lines. It is not safe for concurrent use.
//
// Invariant: between calls, the held bytes are the start of one line exactly as it came, and
// at most one of held and skipping is not empty. So read - held - skipping is a line start.
type Reader struct {
	src  io.Reader
	opts Options
	slab slab

	read     int64 // bytes taken from src
	skipping int64 // bytes dropped so far of an over-long line that has not ended
	skips    int   // lines dropped
	atStart  bool  // a byte order mark may yet turn up
	afterCR  bool  // the last byte read was a CR
	err      error // to return once the lines before it are out
}

// NewReader returns a Reader of the lines of r.
func NewReader(r io.Reader, o Options) *Reader {
	if o.MaxLine <= 0 {
		o.MaxLine = DefaultMaxLine
	}
	return &Reader{
		src:     r,
		opts:    o,
		slab:    slab{size: firstSlabSize(r)},
		atStart: !o.Resumed && !o.AfterCR,
		afterCR: o.AfterCR,
	}
}

// Next returns either one or more whole lines, each ended by "\n", or an error. It reads at
// most want bytes at a time (any amount if want is 0), and again only until a line is complete.
//
// LF, CRLF and a lone CR all become "\n", and a UTF-8 byte order mark at the start is
// dropped. An unterminated last line comes before the error that ended the input. Errors are
// final, except for io.EOF under [Options.Follow]. The memory of a run is not reused unless it
// is recycled.
func (r *Reader) Next(want int) (run string, err error) {
	if want <= 0 {
		want = maxSlab
	}
	for empty := 0; r.err == nil; {
		var n int
		n, r.err = r.src.Read(r.slab.room(want, r.opts.MaxLine))
		if n > 0 {
			empty = 0
			run = r.accept(n)
			if run != "" {
				return run, nil
			}
			continue
		}
		empty++
		if empty == maxEmptyReads && r.err == nil {
			r.err = io.ErrNoProgress
		}
	}
	if r.opts.Follow && errors.Is(r.err, io.EOF) {
		r.err = nil
		return "", io.EOF
	}
	run = r.Flush()
	if run != "" {
		return run, nil
	}
	return "", r.err
}

// Recycle says that nothing refers to the run that Next has just returned, so that its memory may be used again.
func (r *Reader) Recycle(run string) {
	s := &r.slab
	// Only a full-sized slab that has served no other run is worth it, and safe.
	if len(s.buf) == maxSlab && len(run) == s.start {
		s.start, s.end = 0, copy(s.buf, s.held())
	}
}

// InPlace returns the whole lines of data, as a Reader would. The run is made of data itself, which the
// caller must not change afterwards.
func InPlace(data []byte, o Options) (run string) {
	r := NewReader(nil, o)
	r.slab.buf = data
	return r.accept(len(data))
}

// Offset returns the input bytes consumed by the runs returned and the lines skipped so far.
// A Reader that resumes there, with [Reader.AfterCR], yields exactly the remaining lines.
func (r *Reader) Offset() int64 { return r.read - int64(len(r.slab.held())) - r.skipping }

// AfterCR reports whether an LF at Offset would be the second half of a CRLF.
func (r *Reader) AfterCR() bool { return r.afterCR }

// Flush gives up the held unterminated line as a run, so with "\n" added, and moves Offset
// past it. It returns "" if there is none.
func (r *Reader) Flush() string {
	held := r.slab.held()
	length := r.skipping + int64(len(held))
	if length == 0 {
		return ""
	}
	r.slab.discard()
	r.skipping, r.atStart = 0, false
	if length > int64(r.opts.MaxLine) {
		r.skipped(length)
		return ""
	}
	return string(held) + "\n"
}

// accept takes in n bytes just read and returns the lines that they complete.
func (r *Reader) accept(n int) string {
	s := &r.slab
	fresh := s.end
	s.filled(n)
	r.read += int64(n)
	if r.atStart {
		if !r.passBOM() {
			return ""
		}
		fresh = s.start
	}
	s.end = fresh + r.normalize(s.buf[fresh:s.end])

	var whole []byte
	skips := r.skips
	// Unlike LastIndexByte, IndexByte is vectorized, which tells in the middle of a long line.
	if bytes.IndexByte(s.buf[fresh:s.end], '\n') >= 0 {
		whole = s.held()[:bytes.LastIndexByte(s.held(), '\n')+1]
		s.start += len(whole)
		whole = r.dropLong(whole)
	}
	run := raw.String(whole)
	if (r.err != nil || r.skips != skips) && len(run) < len(s.buf)/4 {
		// A few lines must not pin a slab that is mostly unused or holds a dropped line.
		run = strings.Clone(run)
	}
	if held := len(s.held()); r.skipping > 0 || held > r.opts.MaxLine {
		r.skipping += int64(held)
		s.discard()
	}
	return run
}

// passBOM deals with a byte order mark, and reports whether the text after it can be read.
func (r *Reader) passBOM() bool {
	head := string(r.slab.held()[:min(len(r.slab.held()), len(bomUTF8))])
	switch {
	case head == bomUTF8:
		r.slab.start += len(bomUTF8)
	case strings.HasPrefix(head, bomUTF16LE), strings.HasPrefix(head, bomUTF16BE):
		r.slab.discard()
		r.read, r.err = 0, ErrUTF16
		return false
	case strings.HasPrefix(bomUTF8, head), head == bomUTF16LE[:1], head == bomUTF16BE[:1]:
		return false
	}
	r.atStart = false
	return true
}

// normalize rewrites the line endings in b to LF, in place, and returns the new length.
func (r *Reader) normalize(b []byte) int {
	if len(b) == 0 {
		return 0
	}
	from, to := 0, 0
	if r.afterCR && b[0] == '\n' {
		from++
	}
	r.afterCR = b[len(b)-1] == '\r'
	for {
		cr := bytes.IndexByte(b[from:], '\r')
		if cr < 0 {
			break
		}
		to += copy(b[to:], b[from:from+cr])
		b[to] = '\n'
		to++
		from += cr + 1
		if from < len(b) && b[from] == '\n' {
			from++
		}
	}
	if from == to {
		return len(b)
	}
	return to + copy(b[to:], b[from:])
}

// dropLong removes the over-long lines from run, in place.
func (r *Reader) dropLong(run []byte) []byte {
	if r.skipping > 0 {
		end := bytes.IndexByte(run, '\n')
		length := r.skipping + int64(end)
		r.skipping, run = 0, run[end+1:]
		r.skipped(length)
	}
	if len(run)-1 <= r.opts.MaxLine {
		return run
	}
	kept := run[:0]
	for len(run)-1 > r.opts.MaxLine {
		// Every line that ends within the next MaxLine+1 bytes is short enough.
		end := bytes.LastIndexByte(run[:r.opts.MaxLine+1], '\n')
		if end >= 0 {
			kept = append(kept, run[:end+1]...)
		} else {
			end = bytes.IndexByte(run, '\n')
			r.skipped(int64(end))
		}
		run = run[end+1:]
	}
	return append(kept, run...)
}

func (r *Reader) skipped(length int64) {
	r.skips++
	if r.opts.Skipped != nil {
		r.opts.Skipped(length)
	}
}
