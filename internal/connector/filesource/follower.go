package filesource

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"
)

// stragglerTime is how long a file that was left is watched for lines that come too late.
const stragglerTime = time.Minute

// errIdle is what a follower's step returns when it has to wait for the log's writer.
var errIdle = errors.New("the log has nothing new")

// follower follows one log, in one run of a source.
type follower struct {
	Config
	feed      Feed
	partition string
	// at is the last position emitted. One at offset 0 belongs to no file: it says that the rotated
	// files up to its Modified are not to be read.
	at        Position
	cursor    *cursor   // nil while the file to read has to be found
	truncated bool      // the open file lost its text
	grown     time.Time // when the open file last had more
	announced bool      // that the log is missing

	// The open file is placed[place], or none of them if place is -1. Finding it can mean inflating
	// a whole file, which must not happen at every poll while the new log is still empty.
	placed family
	place  int

	left   *text // the file before the open one
	leftAt time.Time
}

func (f *follower) close() {
	if f.cursor != nil {
		f.cursor.close()
	}
	if f.left != nil {
		f.left.close()
	}
}

// beginAfterRotated makes the log start with its live file.
func (f *follower) beginAfterRotated(ctx context.Context) error {
	files, err := listFamily(f.Path)
	if err != nil {
		return err
	}
	return f.move(ctx, Position{Modified: files.lastRotation()})
}

// move records a position without emitting lines.
func (f *follower) move(ctx context.Context, to Position) error {
	f.at = to
	return f.feed.Emit(ctx, Span{f.partition, to, to}, nil, 1)
}

func (f *follower) step(ctx context.Context) error {
	if f.cursor == nil {
		return f.locate(ctx)
	}
	c := f.cursor
	if err := c.look(); err != nil {
		return err
	}
	before := c.offset
	// The lag stays above 0 until a read has found the end, and no file after it.
	err := c.advance(ctx, f.feed, f.partition, 1)
	if c.offset != before {
		f.grown = f.feed.Now()
	}
	switch {
	case err == nil:
		f.at = c.emitted
		return nil
	case errors.Is(err, errChanged):
		c.close()
		f.cursor, f.truncated = nil, true
		return nil
	case isUnreadable(err):
		f.gap("the rest of a rotated log cannot be read", "file", c.path, "error", err)
		return f.skipDamaged(ctx)
	case errors.Is(err, io.EOF):
		return f.atEnd(ctx)
	}
	return describe(c.path, err)
}

// skipDamaged goes on with the files that were written after the open one.
func (f *follower) skipDamaged(ctx context.Context) error {
	modified := f.cursor.info.ModTime().UnixNano()
	f.cursor.close()
	f.cursor = nil
	return f.move(ctx, Position{Modified: modified})
}

// locate opens the file that has the position, or else the first one after it.
func (f *follower) locate(ctx context.Context) error {
	files, err := listFamily(f.Path)
	if err != nil {
		return err
	}
	if f.at.Offset == 0 {
		f.truncated = false
		return f.open(ctx, files, files.since(f.at.Modified))
	}
	strangers, err := files.strangers(f.Path)
	if err != nil {
		return err
	}
	candidates := files
	if f.truncated { // whatever the live file has now is new
		candidates = files.rotated()
	}
	t, err := candidates.find(ctx, strangers, f.at)
	switch {
	case err != nil, t == nil && !isCurrent(f.Path, files):
		return err
	case t == nil && f.at.Done && !f.truncated:
		return f.move(ctx, Position{Modified: f.at.Modified})
	case t == nil:
		f.gap("the log was truncated or removed, so lines after the last one read may be lost", "file", f.Path, "read", f.at.Offset)
		return f.move(ctx, Position{Modified: f.at.Modified})
	case f.truncated || f.isCopy(t, files):
		f.gap("the log was copied and truncated, so lines written in between may be lost", "file", f.Path, "copy", t.path)
	}
	f.begin(t)
	if t.number == f.at.File {
		return nil
	}
	return f.move(ctx, f.cursor.emitted)
}

// isCopy reports whether t, which has the position, was copied from the file that is still the live one.
// Compressing a renamed log frees its number too, but only a later rotation can use that again.
func (f *follower) isCopy(t *text, files family) bool {
	rotated := files.rotated().paths()
	if t.number == f.at.File || t.inflater != nil && slices.Index(rotated, t.path) != len(rotated)-1 {
		return false
	}
	live, err := openText(f.Path)
	if err != nil {
		return false
	}
	defer live.close()
	return live.number == f.at.File
}

// open begins the first of the later files that has any text, or waits for one.
func (f *follower) open(ctx context.Context, files, later family) error {
	for _, g := range later {
		if g.info.Size() == 0 && g.info.Mode().IsRegular() {
			continue
		}
		t, err := openText(g.path)
		if err == nil {
			err = f.start(ctx, files, g, t)
		}
		switch {
		case err == nil, errors.Is(err, errChanged), errors.Is(err, fs.ErrNotExist):
			return nil // unless it was begun, it is being rotated: look again
		case g.live() || !isUnreadable(err):
			return describe(g.path, err)
		}
		f.gap("a rotated log cannot be read", "file", g.path, "error", err)
		return f.move(ctx, Position{Modified: max(g.modified(), f.at.Modified)})
	}
	if !slices.ContainsFunc(files, generation.live) && !f.announced {
		f.announced = true
		f.feed.Logger().Warn("waiting for the log to appear", "file", f.Path)
	}
	return f.pause(0)
}

// start begins t, which was opened as g, or else closes it.
func (f *follower) start(ctx context.Context, files family, g generation, t *text) error {
	t.prior = files.before(g).fingerprint(ctx)
	err := t.skipHole(ctx)
	switch {
	case err != nil:
	case !isCurrent(f.Path, files):
		err = errChanged
	case g.live() && t.inflater != nil:
		err = errPacked
	default:
		f.begin(t)
		return nil
	}
	t.close()
	return err
}

// atEnd waits for more lines, or moves on if the writer has.
func (f *follower) atEnd(ctx context.Context) error {
	c := f.cursor
	if live, err := os.Stat(f.Path); err == nil && os.SameFile(live, c.info) {
		return f.pause(0)
	}
	files, err := listFamily(f.Path)
	if err != nil {
		return err
	}
	later, err := f.after(ctx, files)
	if err != nil {
		return err
	}
	var waiting int64
	for _, g := range later {
		waiting += g.info.Size()
	}
	// A writer keeps the renamed file until it is told to reopen, and several writers are not told at
	// the same instant. None is left with a file that is compressed, or was rotated twice.
	if waiting == 0 || c.inflater == nil && len(later) == 1 && f.feed.Now().Sub(f.grown) < settleTime {
		return f.pause(waiting)
	}
	err = c.look()
	if err != nil || c.inflater == nil && c.unread() > 0 {
		return err
	}
	if err := c.finish(ctx, f.feed, f.partition, waiting); err != nil {
		return err
	}
	if f.left != nil {
		f.left.close()
	}
	f.at, f.cursor, f.left, f.leftAt = c.emitted, nil, c.text, f.feed.Now()
	return f.open(ctx, files, later)
}

// after returns the files that follow the open one.
func (f *follower) after(ctx context.Context, files family) (family, error) {
	if f.placed == nil || !f.placed.same(files) {
		place, err := files.indexOf(ctx, f.cursor.text)
		if err != nil {
			return nil, err
		}
		f.placed, f.place = files, place
	}
	if f.place < 0 {
		return files.since(f.cursor.info.ModTime().UnixNano()), nil
	}
	return files[f.place+1:], nil
}

// begin makes t the open file.
func (f *follower) begin(t *text) {
	f.cursor, f.truncated, f.grown, f.placed = newCursor(t, f.Lines), false, f.feed.Now(), nil
}

func (f *follower) pause(lag int64) error {
	if t := f.left; t != nil {
		late := t.inflater == nil && t.look() == nil && t.unread() > 0
		if late {
			f.gap("lines were added to a rotated log after it was left", "file", t.path, "read", t.offset)
		}
		if late || f.feed.Now().Sub(f.leftAt) >= stragglerTime {
			t.close()
			f.left = nil
		}
	}
	f.feed.SetLags(map[string]int64{f.partition: lag})
	return errIdle
}

func (f *follower) gap(message string, details ...any) {
	f.feed.CountGap()
	f.feed.Logger().Warn(message, details...)
}
