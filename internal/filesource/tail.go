package filesource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/retry"
)

// Tail follows a log through rotation. Its one position moves from each file to the next.
type Tail struct {
	Config
	replayer
}

// Read emits the log's lines, as they come, until ctx ends.
func (t *Tail) Read(ctx context.Context, feed Feed) error {
	if node, _ := feed.Node(); node != 0 {
		feed.SetLags(nil)
		<-ctx.Done()
		return context.Cause(ctx)
	}
	if isGzip(t.Path) {
		return retry.Permanent(fmt.Errorf("%s is compressed, so it cannot be followed; read it with ReadFile or TextFiles", t.Path))
	}
	at, resumed := feed.Positions()[onlyPartition]
	if err := checkDirectory(filepath.Dir(t.Path)); err != nil && !resumed {
		return retry.Permanent(err)
	}
	feed.SetLags(map[string]int64{onlyPartition: 1})
	f := &follower{Config: t.Config, feed: feed, at: at}
	defer f.close()
	var err error
	if !resumed {
		err = f.beginAfterRotated(ctx)
	}
	for err == nil {
		err = f.step(ctx)
	}
	return describe(t.Path, err)
}

// Reread returns the lines of span, from whichever of the log's files has them by now.
func (t *Tail) Reread(ctx context.Context, span Span) ([]string, error) {
	for {
		files, err := listFamily(t.Path)
		if err != nil {
			return nil, err
		}
		strangers, err := files.strangers(t.Path)
		if err != nil {
			return nil, err
		}
		paths := slices.Concat(strangers, slices.DeleteFunc(slices.Clone(files), generation.live).paths(), []string{t.Path})
		slices.Reverse(paths)
		runs, err := t.reread(ctx, t.Config, span, paths...)
		if !retry.IsPermanent(err) || isCurrent(t.Path, files) {
			return runs, err
		}
	}
}

// isCurrent reports whether no rotation has happened since files were listed.
func isCurrent(path string, files family) bool {
	now, err := listFamily(path)
	return err != nil || files.same(now)
}

// stragglerTime is how long a file that was left is watched for lines that come too late.
const stragglerTime = time.Minute

// follower is one run of a [Tail].
type follower struct {
	Config
	feed Feed
	// at is the last position emitted. One at offset 0 belongs to no file: it says that the rotated
	// files up to its Modified are not to be read.
	at        Position
	cursor    *cursor   // nil while the file to read has to be found
	truncated bool      // the open file lost its text
	grown     time.Time // when the open file last had more
	announced bool      // that the log is missing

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
	var start Position
	for _, g := range slices.DeleteFunc(files, generation.live) {
		start.Modified = max(start.Modified, g.modified())
	}
	return f.move(ctx, start)
}

// move records a position without emitting lines.
func (f *follower) move(ctx context.Context, to Position) error {
	f.at = to
	return f.feed.Emit(ctx, Span{onlyPartition, to, to}, nil, 1)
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
	err := c.advance(ctx, f.feed, onlyPartition, 1)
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
	case errors.Is(err, errDamaged):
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
		candidates = slices.DeleteFunc(slices.Clone(files), generation.live)
	}
	_, t, err := find(ctx, append(strangers, candidates.paths()...), f.at)
	switch {
	case err != nil, t == nil && !isCurrent(f.Path, files):
		return err
	case t == nil && f.at.Done && !f.truncated:
		return f.move(ctx, Position{Modified: f.at.Modified})
	case t == nil:
		f.gap("the log was truncated or removed, so lines after the last one read may be lost", "file", f.Path, "read", f.at.Offset)
		return f.move(ctx, Position{Modified: f.at.Modified})
	case f.truncated || t.number != f.at.File && t.inflater == nil && numberOf(f.Path) == f.at.File:
		f.gap("the log was copied and truncated, so lines written in between may be lost", "file", f.Path, "copy", t.path)
	}
	f.cursor, f.truncated, f.grown = newCursor(t, f.Lines), false, f.feed.Now()
	if t.number == f.at.File {
		return nil
	}
	return f.move(ctx, f.cursor.emitted)
}

func numberOf(path string) uint64 {
	t, err := openText(path)
	if err != nil {
		return 0
	}
	defer t.close()
	return t.number
}

// open begins the first of the later files that has any text, or waits for one.
func (f *follower) open(ctx context.Context, files, later family) error {
	for _, g := range later {
		if g.info.Size() == 0 && g.info.Mode().IsRegular() {
			continue
		}
		t, err := openText(g.path)
		if err == nil && (g.opaque || !isCurrent(f.Path, files)) {
			t.close()
			if t = nil; g.opaque {
				err = errors.New("only gzip is read")
			}
		}
		switch {
		case t != nil:
			f.cursor, f.grown = nil, f.feed.Now()
			if err := t.skipHole(ctx); err != nil {
				t.close()
				return err
			}
			f.cursor = newCursor(t, f.Lines)
			return nil
		case err == nil, errors.Is(err, fs.ErrNotExist):
			return nil // it is being rotated: look again
		case g.live() || !g.opaque && !errors.Is(err, errDamaged):
			return describe(g.path, err)
		}
		f.gap("a rotated log cannot be read", "file", g.path, "error", err)
		return f.move(ctx, Position{Modified: max(g.modified(), f.at.Modified)})
	}
	if !slices.ContainsFunc(files, generation.live) && !f.announced {
		f.announced = true
		f.feed.Logger().Warn("waiting for the log to appear", "file", f.Path)
	}
	return f.pause(ctx, 0)
}

// atEnd waits for more lines, or moves on if the writer has.
func (f *follower) atEnd(ctx context.Context) error {
	c := f.cursor
	if live, err := os.Stat(f.Path); err == nil && os.SameFile(live, c.info) {
		return f.pause(ctx, 0)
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
		return f.pause(ctx, waiting)
	}
	if err := c.look(); err != nil || c.inflater == nil && c.unread() > 0 {
		return err
	}
	if err := c.finish(ctx, f.feed, onlyPartition, waiting); err != nil {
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
	c := f.cursor
	i := slices.IndexFunc(files, func(g generation) bool { return os.SameFile(g.info, c.info) })
	if i < 0 && c.offset > 0 { // it may have been compressed since it was opened
		rotated := slices.DeleteFunc(slices.Clone(files), generation.live)
		index, t, err := find(ctx, rotated.paths(), c.position())
		if err != nil {
			return nil, err
		}
		if i = index; t != nil {
			t.close()
		}
	}
	if i < 0 {
		return files.since(c.info.ModTime().UnixNano()), nil
	}
	return files[i+1:], nil
}

func (f *follower) pause(ctx context.Context, lag int64) error {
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
	f.feed.SetLags(map[string]int64{onlyPartition: lag})
	return f.feed.Sleep(ctx, f.pollInterval())
}

func (f *follower) gap(message string, details ...any) {
	f.feed.CountGap()
	f.feed.Logger().Warn(message, details...)
}
