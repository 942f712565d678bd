package filesource

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"sync/atomic"

	"github.com/millrace/millrace/internal/lines"
	"github.com/millrace/millrace/internal/unpack"
)

// window is how many bytes the Head and Tail of a position cover. It is part of the stored format.
const window = 1024

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

var (
	errChanged    = errors.New("its text is not what was read before")
	errNotRegular = errors.New("it is not a regular file")
	errPacked     = errors.New("it is compressed, so it cannot be followed; read it with ReadFile or TextFiles")
)

// isUnusable reports whether err lies in the file itself, so that trying again is of no use.
func isUnusable(err error) bool {
	return isUnreadable(err) || errors.Is(err, errPacked) || errors.Is(err, errNotRegular) ||
		errors.Is(err, lines.ErrUTF16) || errors.Is(err, fs.ErrPermission)
}

// isUnreadable reports whether err says that a file's format, or damage to it, hides its text.
func isUnreadable(err error) bool {
	return errors.Is(err, unpack.ErrDamaged) || errors.Is(err, unpack.ErrUnsupported)
}

// text is the bytes of an open file, inflated if it is compressed, with checksums of what was read.
type text struct {
	path     string
	file     *os.File
	ranges   atomic.Int64 // that keep file open, less one once the text is closed
	lost     atomic.Bool  // a range has found other text
	info     fs.FileInfo  // as of the last look
	number   uint64
	prior    uint64 // as in a Position
	inflater io.Reader
	limit    int64 // the offset at which Read ends

	offset     int64
	sum        uint32
	head, tail []byte // the first and the last bytes before offset, up to a window of each
}

func openText(path string) (*text, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	t := &text{path: path, file: file, limit: math.MaxInt64}
	err = t.look()
	if err == nil && !t.info.Mode().IsRegular() {
		err = errNotRegular
	}
	if err == nil {
		t.number = fileNumber(file, t.info)
		err = t.rewind()
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

// close is called by whoever opened t, and once more for each range. The last call closes the file.
func (t *text) close() {
	if t.ranges.Add(-1) < 0 {
		_ = t.file.Close() // it was only read
	}
}

func (t *text) look() error {
	info, err := t.file.Stat()
	if err == nil {
		t.info = info
	}
	return err
}

func (t *text) rewind() error {
	t.offset, t.sum, t.head, t.tail, t.inflater = 0, 0, nil, nil, nil
	plain, err := t.isPlain()
	if plain || err != nil {
		return err
	}
	if _, err := t.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	t.inflater, err = unpack.Open(t.path, t.file)
	return err
}

func (t *text) isPlain() (bool, error) {
	var head [unpack.HeadSize]byte
	n, err := t.file.ReadAt(head[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	return unpack.IsPlain(t.path, head[:n]), nil
}

// fetch reads on without moving offset; absorb must follow. It returns errChanged if the file was
// truncated or overwritten, which it checks after the read so that no byte of the new text slips in.
func (t *text) fetch(p []byte) (n int, err error) {
	p = p[:min(int64(len(p)), t.limit-t.offset)]
	if len(p) == 0 {
		return 0, io.EOF
	}
	if t.inflater != nil {
		n, err = t.inflater.Read(p)
		return n, err
	}
	if t.offset == 0 { // it may have been empty when it was opened
		plain, err := t.isPlain()
		if err != nil {
			return 0, err
		} else if !plain {
			return 0, errChanged
		}
	}
	n, err = t.file.ReadAt(p, t.offset)
	if t.offset > 0 {
		head, tail, err := t.windowsAt(t.offset)
		if err != nil {
			return 0, err
		}
		if !bytes.Equal(head, t.head) || !bytes.Equal(tail, t.tail) {
			return 0, errChanged
		}
	}
	return n, err
}

func (t *text) windowsAt(offset int64) (head, tail []byte, err error) {
	size := min(offset, window)
	head, tail = make([]byte, size), make([]byte, size)
	_, err = t.file.ReadAt(head, 0)
	if err == nil {
		_, err = t.file.ReadAt(tail, offset-size)
	}
	if errors.Is(err, io.EOF) {
		err = errChanged
	}
	return head, tail, err
}

func (t *text) absorb(p []byte) {
	t.offset += int64(len(p))
	t.sum = crc32.Update(t.sum, castagnoli, p)
	t.head = append(t.head, p[:min(len(p), window-len(t.head))]...)
	p = p[max(len(p)-window, 0):]
	kept := t.tail[max(len(t.tail)+len(p)-window, 0):]
	t.tail = append(append(t.tail[:0], kept...), p...)
}

func (t *text) position() Position {
	return Position{
		Offset: t.offset, AfterCR: bytes.HasSuffix(t.tail, []byte{'\r'}),
		Sum: t.sum, Head: checksum(t.head), Tail: checksum(t.tail),
		File: t.number, Size: t.info.Size(), Modified: t.info.ModTime().UnixNano(), Prior: t.prior,
	}
}

// seek moves on to at, or returns errChanged if this is not the text that at was made from.
// Of a plain file it compares only the two windows.
func (t *text) seek(ctx context.Context, at Position) error {
	t.prior = at.Prior
	if t.inflater != nil {
		return t.readTo(ctx, at)
	}
	head, tail, err := t.windowsAt(at.Offset)
	if err != nil {
		return err
	}
	if checksum(head) != at.Head || checksum(tail) != at.Tail {
		return errChanged
	}
	t.offset, t.sum, t.head, t.tail = at.Offset, at.Sum, head, tail
	return nil
}

// readTo is seek that compares every byte.
func (t *text) readTo(ctx context.Context, at Position) error {
	err := t.skipTo(ctx, min(at.Offset, window))
	if err == nil && checksum(t.head) == at.Head {
		err = t.skipTo(ctx, at.Offset)
	}
	if errors.Is(err, io.EOF) || err == nil && (t.offset != at.Offset || t.sum != at.Sum) {
		return errChanged
	}
	return err
}

// skipTo returns io.EOF if the text ends before offset.
func (t *text) skipTo(ctx context.Context, offset int64) error {
	scratch := make([]byte, min(max(offset-t.offset, 0), 32<<10))
	for t.offset < offset {
		n, err := t.fetch(scratch[:min(int64(len(scratch)), offset-t.offset)])
		t.absorb(scratch[:n])
		if err != nil && t.offset < offset {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// skipHole passes the NUL bytes that begin a truncated log whose writer has kept its offset.
func (t *text) skipHole(ctx context.Context) error {
	for scratch := make([]byte, 32<<10); t.inflater == nil && ctx.Err() == nil; {
		n, err := t.fetch(scratch)
		zeros := n - len(bytes.TrimLeft(scratch[:n], "\x00"))
		t.absorb(scratch[:zeros])
		if zeros < n || errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// verify checks a compressed text to its end, where its checksum is, and rewinds.
func (t *text) verify(ctx context.Context) error {
	err := t.skipTo(ctx, math.MaxInt64)
	if !errors.Is(err, io.EOF) {
		return err
	}
	return t.rewind()
}

// endsInLine reports whether a plain file stops in the middle of a line.
func (t *text) endsInLine() bool {
	var last [1]byte
	n, _ := t.file.ReadAt(last[:], max(t.info.Size()-1, 0)) // a failure will show when it is read
	return n == 1 && !isLineEnd(last[0])
}

func isLineEnd(b byte) bool { return b == '\n' || b == '\r' }

// unread returns about how many bytes the file had left at the last look.
func (t *text) unread() int64 {
	if t.inflater == nil {
		return max(t.info.Size()-t.offset, 0)
	}
	at, _ := t.file.Seek(0, io.SeekCurrent) // on failure all of it counts
	return max(t.info.Size()-at, 1)
}
