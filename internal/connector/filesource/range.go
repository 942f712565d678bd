package filesource

import (
	"context"
	"errors"
	"hash/crc32"
	"io"

	"github.com/millrace/millrace/internal/lines"
)

// Range is dstream.Range for runs of lines.
type Range struct {
	Records, Bytes int64
	Read           func(ctx context.Context, dst []string) ([]string, error)
	Release        func()
}

// maxRange is the most bytes of a file that a range stands for. A longer span holds a line that was dropped
// or is as good as that, and is not worth reading twice.
const maxRange = 4 << 20

// skim is advance for a file that is not expected to change. If the job has much input waiting, it
// keeps only the checksums of the lines, and a task reads them again. If that finds other text, it calls
// changed, and goes on without the lines unless that returns an error.
func (c *cursor) skim(ctx context.Context, feed Feed, partition string, changed func() error) error {
	if c.inflater != nil {
		return c.advance(ctx, feed, partition, 0)
	}
	room, err := feed.RangeRoom(ctx)
	if err != nil {
		return err
	}
	if room == 0 {
		return c.advance(ctx, feed, partition, 0)
	}
	run, err := c.next(room)
	if err != nil {
		return err
	}
	span := Span{partition, c.emitted, c.lineEnd}
	if span.To.Offset-span.From.Offset > maxRange {
		return c.emit(ctx, feed, partition, run, c.lineEnd, c.unread())
	}
	t, maxLine := c.text, c.maxLine
	r := Range{Records: int64(lines.Count(run)), Bytes: int64(len(run)), Release: t.close}
	r.Read = func(context.Context, []string) ([]string, error) {
		runs, err := t.readRange(span, maxLine)
		if errors.Is(err, errChanged) {
			return nil, changed()
		}
		return runs, err
	}
	c.reader.Recycle(run)
	t.ranges.Add(1) // so that the file may be renamed or removed meanwhile
	err = feed.EmitRange(ctx, span, r, c.unread())
	if err != nil {
		t.close()
		return err
	}
	c.emitted = span.To
	return nil
}

// readRange returns the lines of a span that ends with a line. It is safe beside all other use of t.
func (t *text) readRange(span Span, maxLine int) ([]string, error) {
	data := make([]byte, span.To.Offset-span.From.Offset)
	_, err := t.file.ReadAt(data, span.From.Offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err != nil || crc32.Update(span.From.Sum, castagnoli, data) != span.To.Sum {
		return nil, errChanged
	}
	options := lines.Options{MaxLine: maxLine, Resumed: span.From.Offset > 0, AfterCR: span.From.AfterCR}
	return []string{lines.InPlace(data, options)}, nil
}
