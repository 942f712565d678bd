package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
)

const (
	// A span has at most so many rows, and the first of a file at most firstSpan, which shows their size.
	longestSpan = 8192
	firstSpan   = 256
	// mostParked is how many files stay open for a replay that may go on in them.
	mostParked = 8
)

// source is the dstream.Source of [Read].
type source[T any] struct {
	Input[T]
	reached bool

	mu sync.Mutex
	// parked are files, each where a replayed span ended. Without them every span would decode its file
	// from the start.
	parked []*cursor[T]
}

func (s *source[T]) Validate() error { return s.validate() }

func (s *source[T]) Read(ctx context.Context, feed *dstream.Feed[outcome[T], position]) error {
	w := &watch{place: s.Place, pattern: s.Pattern, poll: s.Poll, once: s.Once, feed: feed}
	w.read = func(ctx context.Context, found listed, at position) error {
		file, err := openFile(ctx, s.Place, found.name, found.size)
		if err == nil {
			at, err = w.resume(file, found.modified, at)
		}
		if err != nil {
			return err
		}
		return s.emit(ctx, feed, file, at)
	}
	return w.run(ctx, &s.reached)
}

// emit gives the feed the rest of a file.
func (s *source[T]) emit(ctx context.Context, feed *dstream.Feed[outcome[T], position], file *File, at position) error {
	if at.Done { // it was only touched
		return feed.Emit(ctx, dstream.Span[position]{Partition: file.name, From: at, To: at}, nil, dstream.LagFinished)
	}
	file.verify = true
	c, size := &cursor[T]{format: s.Format, file: file}, clone.Size(raw.TypeFor[outcome[T]]())
	want, warned := int64(firstSpan), false
	for !at.Done {
		room, err := feed.Room(ctx)
		if err != nil {
			return err
		}
		rows, end := c.read(at.Rows, want)
		if file.failure != nil {
			return file.failure
		}
		to, lag := at, int64(1)
		to.Rows += int64(len(rows))
		if end != nil {
			to.Done, lag = true, dstream.LagFinished
		}
		if end != nil && end != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
			to.Failure = end.Error()
			rows = append(rows, c.reject("", to.Failure))
		}
		bad := slices.IndexFunc(rows, func(o outcome[T]) bool { return o.Bad != nil })
		if bad >= 0 && s.OnError == dstream.Fail {
			return dstream.Permanent(fmt.Errorf("%s; mend or remove the file, or set OnError", rows[bad].Bad.Reason))
		}
		if bad >= 0 && (!warned || to.Failure != "") {
			warned = true
			feed.Logger().Warn("part of a file cannot be read", "first", rows[bad].Bad.Reason, "end", to.Failure)
		}
		if err := feed.Emit(ctx, dstream.Span[position]{Partition: file.name, From: at, To: to}, rows, lag); err != nil {
			return err
		}
		at, want = to, min(max(int64(room)*int64(len(rows))/max(size(raw.Erase(rows)), 1), 1), longestSpan)
	}
	return nil
}

func (s *source[T]) Reread(ctx context.Context, span dstream.Span[position]) ([]outcome[T], error) {
	if err := span.To.check(); err != nil {
		return nil, err
	}
	rows, err := s.reread(ctx, span)
	if errors.Is(err, errChanged) || errors.Is(err, fs.ErrNotExist) {
		return nil, dstream.Permanent(fmt.Errorf("an unfinished batch needs rows %d to %d of %s: %w; put the file back as it was, "+
			"or give up the source's input and positions: give it a new Name, and its old name to WithDroppedState",
			span.From.Rows, span.To.Rows, locate(s.Place, span.Partition), err))
	}
	return rows, err
}

func (s *source[T]) reread(ctx context.Context, span dstream.Span[position]) ([]outcome[T], error) {
	c := s.unpark(span)
	if c == nil {
		file, err := openFile(ctx, s.Place, span.Partition, span.To.Size)
		if err != nil {
			return nil, err
		}
		sum, err := file.checksum(file.size)
		if err != nil {
			return nil, err
		} else if sum != span.To.Sum {
			return nil, errChanged
		}
		c = &cursor[T]{format: s.Format, file: file, sum: sum}
	}
	c.file.ctx = ctx
	want := span.To.Rows - span.From.Rows
	rows, end := c.read(span.From.Rows, want)
	switch {
	case c.file.failure != nil:
		return nil, c.file.failure
	case int64(len(rows)) < want:
		return nil, fmt.Errorf("%w (%w)", errChanged, end)
	case span.To.Failure != "":
		rows = append(rows, c.reject("", span.To.Failure))
	case !span.To.Done:
		s.park(c)
	}
	return rows, nil
}

func (s *source[T]) park(c *cursor[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parked = append(slices.Delete(s.parked, 0, max(len(s.parked)+1-mostParked, 0)), c)
}

// unpark takes the cursor that is nearest before the span, if there is one.
func (s *source[T]) unpark(span dstream.Span[position]) (nearest *cursor[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.parked {
		same := c.file.name == span.Partition && c.file.size == span.To.Size && c.sum == span.To.Sum
		if same && c.next <= span.From.Rows && (nearest == nil || c.next > nearest.next) {
			nearest = c
		}
	}
	s.parked = slices.DeleteFunc(s.parked, func(c *cursor[T]) bool { return c == nearest })
	return nearest
}

func (s *source[T]) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parked = nil
	return nil
}

// cursor reads a file's rows by their numbers, forwards only.
type cursor[T any] struct {
	format  Format[T]
	file    *File
	sum     uint32
	decoder Decoder[T] // nil until the first read
	next    int64
}

// read returns want rows, beginning with number from, or fewer and the reason.
func (c *cursor[T]) read(from, want int64) ([]outcome[T], error) {
	if want == 0 {
		return nil, nil
	}
	if err := c.seek(from); err != nil {
		return nil, err
	}
	rows := make([]outcome[T], want)
	for i := range rows {
		if err := c.decoder.Decode(&rows[i].Row); err != nil {
			bad, ok := errors.AsType[*RowError](err)
			if !ok {
				return slices.Clone(rows[:i]), err
			}
			rows[i] = c.reject(bad.Text, bad.Error())
		}
		c.next++
	}
	return rows, nil
}

func (c *cursor[T]) seek(row int64) (err error) {
	if c.file.size == 0 {
		return io.EOF
	}
	if c.decoder == nil {
		c.decoder, err = c.format.Open(c.file)
	}
	if err != nil || c.next == row {
		return err
	}
	if seeker, ok := c.decoder.(interface{ SeekToRow(int64) error }); ok {
		c.next = row
		return seeker.SeekToRow(row)
	}
	for ; c.next < row; c.next++ {
		if err := c.decoder.Decode(new(T)); err != nil && !errors.As(err, new(*RowError)) {
			return err
		}
	}
	return nil
}

func (c *cursor[T]) reject(text, cause string) outcome[T] {
	return outcome[T]{Bad: &dstream.Rejected[string]{Record: text, Reason: locate(c.file.place, c.file.name) + ": " + cause}}
}
