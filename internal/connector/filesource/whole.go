package filesource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/millrace/millrace/internal/retry"
)

// onlyPartition is the partition of a source that reads one file. It is not the file's name, so that
// the file can be moved between runs.
const onlyPartition = "file"

// Whole reads one file to its end.
type Whole struct {
	Config
	replayer
}

// Read emits the lines after the feed's position, and returns nil at the end of the file.
func (w *Whole) Read(ctx context.Context, feed Feed) error {
	if node, _ := feed.Node(); node != 0 {
		feed.SetLags(nil)
		return nil
	}
	feed.SetLags(map[string]int64{onlyPartition: 1})
	err := w.read(ctx, feed)
	switch {
	case errors.Is(err, errChanged):
		return w.changed()
	case errors.Is(err, fs.ErrNotExist):
		return retry.Permanent(err)
	default:
		return describe(w.Path, err)
	}
}

func (w *Whole) changed() error {
	return retry.Permanent(fmt.Errorf("%s: %w; put the file back as it was, or use a new checkpoint", w.Path, errChanged))
}

func (w *Whole) read(ctx context.Context, feed Feed) error {
	t, err := openText(w.Path)
	if err != nil {
		return err
	}
	defer t.close()
	if err := t.seek(ctx, feed.Positions()[onlyPartition]); err != nil {
		return err
	}
	c := newCursor(t, w.Lines)
	for err == nil {
		err = c.skim(ctx, feed, onlyPartition, w.changed)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return c.finish(ctx, feed, onlyPartition, finished)
}

// Reread returns the lines of span.
func (w *Whole) Reread(ctx context.Context, span Span) ([]string, error) {
	return w.reread(ctx, w.Config, span, w.Path)
}

// describe makes an error that lies in the file name it, and end the job.
func describe(path string, err error) error {
	if !isUnusable(err) {
		return err
	}
	if !errors.As(err, new(*fs.PathError)) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return retry.Permanent(err)
}
