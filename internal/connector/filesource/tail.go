package filesource

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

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
		paths := slices.Concat(strangers, files.rotated().paths(), []string{t.Path})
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
