package filesource

import (
	"context"
	"errors"
	"io"
	"math"

	"github.com/millrace/millrace/internal/lines"
)

// cursor turns a text into runs of lines, and knows the position after each.
type cursor struct {
	*text
	reader  *lines.Reader
	emitted Position // where the next span begins
	lineEnd Position // after the last whole line that was read
	maxLine int
	failure error
}

func newCursor(t *text, options lines.Options) *cursor {
	c := &cursor{text: t, emitted: t.position(), lineEnd: t.position(), maxLine: options.MaxLine}
	options.Follow, options.Resumed, options.AfterCR = true, t.offset > 0, c.emitted.AfterCR
	c.reader = lines.NewReader(c, options)
	return c
}

// Len lets the line reader fit its buffer to a small file.
func (c *cursor) Len() int {
	size := min(c.unread(), c.limit-c.offset, math.MaxInt32)
	if c.inflater != nil {
		size = min(c.limit-c.offset, 4*c.info.Size(), math.MaxInt32)
	}
	return int(size)
}

// Read serves the line reader. It passes off a failure as a pause, or the reader would give up the
// start of a line as a whole one.
func (c *cursor) Read(p []byte) (int, error) {
	if c.failure != nil {
		return 0, io.EOF
	}
	n, err := c.fetch(p)
	whole := n
	for whole > 0 && !isLineEnd(p[whole-1]) {
		whole--
	}
	if whole > 0 {
		c.absorb(p[:whole])
		c.lineEnd = c.position()
	}
	c.absorb(p[whole:n])
	if err != nil && !errors.Is(err, io.EOF) {
		c.failure = err
	}
	if n == 0 && err != nil {
		return 0, io.EOF
	}
	return n, nil
}

// next returns whole lines, or io.EOF if there are no more for now.
func (c *cursor) next(want int) (string, error) {
	run, err := c.reader.Next(want)
	if err != nil && c.failure != nil {
		return "", c.failure
	}
	return run, err
}

// advance emits as many lines as the job has room for, or returns io.EOF. beyond is what the
// partition has after this text.
func (c *cursor) advance(ctx context.Context, feed Feed, partition string, beyond int64) error {
	room, err := feed.Room(ctx)
	if err != nil {
		return err
	}
	run, err := c.next(room)
	if err != nil {
		return err
	}
	return c.emit(ctx, feed, partition, run, c.lineEnd, c.unread()+beyond)
}

// finish emits the last line if it has no ending, and marks the position as done.
func (c *cursor) finish(ctx context.Context, feed Feed, partition string, lag int64) error {
	end := c.position()
	end.Done = true
	return c.emit(ctx, feed, partition, c.reader.Flush(), end, lag)
}

func (c *cursor) emit(ctx context.Context, feed Feed, partition, run string, to Position, lag int64) error {
	var runs []string
	if run != "" {
		runs = []string{run}
	}
	if err := feed.Emit(ctx, Span{partition, c.emitted, to}, runs, lag); err != nil {
		return err
	}
	c.emitted = to
	return nil
}
