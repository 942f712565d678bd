package filesource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/retry"
)

// backlogPartition stands for all the files that have not been begun, so that they hold back the
// watermark at the cost of one partition. No file that is read has such a name.
const backlogPartition = ".unread"

// Directory reads each file of a directory once. A file is a partition.
type Directory struct {
	Config
	replayer
	found atomic.Bool // the directory has been there
}

// Read emits the lines of this node's files, as they come, until ctx ends.
func (d *Directory) Read(ctx context.Context, feed Feed) error {
	if err := checkDirectory(d.Path); err != nil && !d.found.Load() {
		return retry.Permanent(err)
	}
	d.found.Store(true)
	r := &directoryReader{Config: d.Config, feed: feed, watch: newWatch(d.Path, feed)}
	defer r.drop()
	for ctx.Err() == nil {
		if err := r.step(ctx); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// Reread returns the lines of span.
func (d *Directory) Reread(ctx context.Context, span Span) ([]string, error) {
	return d.reread(ctx, d.Config, span, filepath.Join(d.Path, span.Partition))
}

func checkDirectory(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("%w; make the directory first, or name another", err)
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is a file; name a directory", path)
	}
	return nil
}

// directoryReader reads the files that its watch has found, one at a time.
type directoryReader struct {
	Config
	feed     Feed
	watch    *watch
	nextPoll time.Time

	file   *entry // being read, or nil
	cursor *cursor
}

// step emits one span, begins a file or sleeps. It polls in between, so that files which arrive
// during a long read hold back the watermark too.
func (r *directoryReader) step(ctx context.Context) error {
	if now := r.feed.Now(); !now.Before(r.nextPoll) {
		if err := r.watch.poll(ctx, now); err != nil {
			return err
		}
		r.nextPoll = now.Add(r.pollInterval())
		r.feed.SetLags(map[string]int64{backlogPartition: r.watch.backlog()})
	}
	work := r.advance
	if r.file == nil {
		r.file, work = r.watch.take(), r.begin
	}
	if r.file == nil {
		r.nextPoll = time.Time{}
		return r.feed.Sleep(ctx, r.pollInterval())
	}
	err := work(ctx)
	if err == nil {
		return nil
	}
	return r.leave(err)
}

// Reasons to leave a file that are no failures.
var (
	errRead    = errors.New("it has been read")
	errUnready = errors.New("it may still be being written")
)

func (r *directoryReader) begin(ctx context.Context) error {
	f := r.file
	r.feed.SetLags(map[string]int64{f.name: max(f.stamp.size, 1), backlogPartition: r.watch.backlog()})
	t, err := openText(filepath.Join(r.Path, f.name))
	if err != nil {
		return err
	}
	if err := r.prepare(ctx, t); err != nil {
		t.close()
		return err
	}
	r.cursor = newCursor(t, r.Lines)
	return nil
}

// prepare checks that t is complete, and moves it to where reading goes on.
func (r *directoryReader) prepare(ctx context.Context, t *text) error {
	f := r.file
	if now := stampOf(t.info); now != f.stamp {
		f.stamp, f.settled = now, false
	}
	switch {
	case t.inflater == nil:
		t.limit = f.stamp.size
		quiet := f.settled || r.feed.Now().Sub(t.info.ModTime()) >= settleTime
		if !quiet && (t.endsInLine() || f.stamp.size < f.at.Offset) {
			return errUnready
		}
	case !f.stamp.matches(f.at):
		// Damage shows only at the end, and by then it would be too late to take lines back.
		if err := t.verify(ctx); err != nil {
			return err
		}
	}
	seek := t.seek
	if f.stamp.size == f.at.Size && f.stamp.modified != f.at.Modified || t.number != f.at.File {
		seek = t.readTo // it has not merely grown, and may differ anywhere
	}
	err := seek(ctx, f.at)
	if errors.Is(err, errChanged) {
		if !f.at.Done {
			r.watch.lose(f, "a file was replaced before it had been read to its end")
		}
		r.feed.Logger().Info("a file has new content, and is read from its start", "file", t.path)
		f.at = Position{}
		return t.rewind()
	}
	if err == nil && f.at.Done && t.offset > 0 && t.offset < t.limit && t.inflater == nil && !isLineEnd(t.tail[len(t.tail)-1]) {
		r.feed.Logger().Warn("a file grew after its last line was taken as complete; write files elsewhere and move them in", "file", t.path)
	}
	return err
}

func (r *directoryReader) advance(ctx context.Context) error {
	f, c := r.file, r.cursor
	feed, t := r.feed, c.text
	err := c.skim(ctx, feed, f.name, func() error {
		if !t.lost.Swap(true) {
			feed.CountGap()
			feed.Logger().Warn("a file was overwritten before its batch had read it", "file", t.path)
		}
		return nil
	})
	if errors.Is(err, io.EOF) {
		if c.inflater == nil && c.offset < c.limit {
			return errChanged
		}
		err = c.finish(ctx, r.feed, f.name, finished)
	}
	if err != nil {
		return err
	}
	f.at, f.known = c.emitted, true
	if f.at.Done {
		return errRead
	}
	return nil
}

// leave ends the visit of the current file for the given reason, which it returns if the source
// has to start again.
func (r *directoryReader) leave(reason error) error {
	f := r.file
	switch {
	case errors.Is(reason, errRead):
		r.watch.rest(f)
	case errors.Is(reason, fs.ErrNotExist):
		r.watch.miss(f)
	case errors.Is(reason, errUnready), errors.Is(reason, errChanged), isUnusable(reason) && !f.settled:
		r.watch.postpone(f, r.feed.Now())
	case isUnusable(reason):
		r.feed.CountRejected()
		r.feed.Logger().Error("a file is set aside until it changes", "file", filepath.Join(r.Path, f.name), "error", reason)
		r.watch.rest(f)
	default:
		return reason
	}
	r.feed.SetLags(map[string]int64{f.name: finished, backlogPartition: r.watch.backlog()})
	r.drop()
	return nil
}

func (r *directoryReader) drop() {
	if r.cursor != nil {
		r.cursor.close()
	}
	r.file, r.cursor = nil, nil
}
