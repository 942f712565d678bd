package filesource

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/internal/unpack"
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
	if unpack.Extension(t.Path) != "" {
		return describe(t.Path, errPacked)
	}
	at, resumed := feed.Positions()[onlyPartition]
	if err := checkDirectory(filepath.Dir(t.Path)); err != nil && !resumed {
		return retry.Permanent(err)
	}
	feed.SetLags(map[string]int64{onlyPartition: 1})
	f := &follower{Config: t.Config, feed: feed, partition: onlyPartition, at: at}
	defer f.close()
	var err error
	if !resumed {
		err = f.beginAfterRotated(ctx)
	}
	for err == nil {
		err = f.step(ctx)
		if errors.Is(err, errIdle) {
			err = feed.Sleep(ctx, t.pollInterval())
		}
	}
	return describe(t.Path, err)
}

// Reread returns the lines of span, from whichever of the log's files has them by now.
func (t *Tail) Reread(ctx context.Context, span Span) ([]string, error) {
	return t.rereadLog(ctx, t.Config, span)
}

func (r *replayer) rereadLog(ctx context.Context, log Config, span Span) ([]string, error) {
	for {
		files, err := listFamily(log.Path)
		if err != nil {
			return nil, err
		}
		strangers, err := files.strangers(log.Path)
		if err != nil {
			return nil, err
		}
		paths := slices.Concat(strangers, files.rotated().paths(), []string{log.Path})
		slices.Reverse(paths)
		runs, err := r.reread(ctx, log, span, paths...)
		if !retry.IsPermanent(err) || isCurrent(log.Path, files) {
			return runs, err
		}
	}
}

// isCurrent reports whether no rotation has happened since files were listed.
func isCurrent(path string, files family) bool {
	now, err := listFamily(path)
	return err != nil || files.same(now)
}
