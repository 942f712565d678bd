package filesource

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/internal/unpack"
)

// startPartition holds, as its Modified, the time of the newest file that had been rotated before the
// source first ran. A log that is found later is read from the first file after that. No file has the name.
const startPartition = "."

// backupName matches the ending of a log's one old file, as in app.log.old.
var backupName = regexp.MustCompile(`(?:\.old|\.bak|\.prev|\.previous|~)$`)

// Tails follows, as a [Tail] each, the logs that match the pattern in Path. A log's partition is its path.
type Tails struct {
	Config
	replayer
}

// Read emits the logs' lines, as they come, until ctx ends.
func (t *Tails) Read(ctx context.Context, feed Feed) error {
	if node, _ := feed.Node(); node != 0 {
		feed.SetLags(nil)
		<-ctx.Done()
		return context.Cause(ctx)
	}
	feed.SetLags(map[string]int64{startPartition: 1})
	w := &logWatch{Config: t.Config, feed: feed, logs: map[string]*follower{}, refused: map[string]stamp{}}
	defer w.close()
	err := w.resume(ctx)
	for err == nil {
		err = w.round(ctx)
	}
	return err
}

// Reread returns the lines of span, from whichever of its log's files has them by now.
func (t *Tails) Reread(ctx context.Context, span Span) ([]string, error) {
	log := t.Config
	log.Path = span.Partition
	return t.rereadLog(ctx, log, span)
}

// logWatch is one run of [Tails].
type logWatch struct {
	Config
	feed     Feed
	start    Position
	logs     map[string]*follower
	refused  map[string]stamp // logs that cannot be read, until they change
	nextScan time.Time
}

func (w *logWatch) close() {
	for _, f := range w.logs {
		f.close()
	}
}

func (w *logWatch) follow(path string, at Position) *follower {
	f := &follower{Config: w.Config, feed: w.feed, partition: path, at: at, announced: true}
	f.Path, w.logs[path] = path, f
	w.feed.SetLags(map[string]int64{path: 1})
	return f
}

// resume takes up the logs that have positions or, at the first start, notes what is history.
func (w *logWatch) resume(ctx context.Context) error {
	positions := w.feed.Positions()
	start, resumed := positions[startPartition]
	delete(positions, startPartition)
	for path, at := range positions {
		w.follow(path, at)
	}
	if resumed {
		w.start = start
		return nil
	}
	paths, err := w.matches()
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		w.feed.Logger().Warn("waiting for a log to match", "pattern", w.Path)
	}
	for _, path := range paths {
		files, err := listFamily(path)
		if err != nil {
			return err
		}
		w.start.Modified = max(w.start.Modified, files.lastRotation())
	}
	return w.feed.Emit(ctx, Span{startPartition, w.start, w.start}, nil, 1)
}

// round gives each log one step, so that a busy one holds up no other.
func (w *logWatch) round(ctx context.Context) error {
	if now := w.feed.Now(); !now.Before(w.nextScan) {
		if err := w.scan(ctx); err != nil {
			return err
		}
		w.nextScan = now.Add(time.Duration(len(w.logs)) * time.Millisecond)
	}
	idle := true
	for _, path := range slices.Sorted(maps.Keys(w.logs)) {
		busy, err := w.step(ctx, w.logs[path])
		if err != nil {
			return err
		}
		idle = idle && !busy
	}
	if idle {
		return w.feed.Sleep(ctx, w.pollInterval())
	}
	return context.Cause(ctx)
}

func (w *logWatch) step(ctx context.Context, f *follower) (busy bool, err error) {
	if was, refused := w.refused[f.Path]; refused && was == stampAt(f.Path) {
		return false, nil
	}
	delete(w.refused, f.Path)
	err = f.step(ctx)
	switch {
	case errors.Is(err, errIdle):
		return false, w.retire(ctx, f)
	case isUnusable(err):
		w.feed.CountRejected()
		w.feed.Logger().Error("a log is set aside until it changes", "file", f.Path, "error", err)
		f.close()
		w.follow(f.Path, f.at)
		w.refused[f.Path] = stampAt(f.Path)
		w.feed.SetLags(map[string]int64{f.Path: finished})
		return false, nil
	}
	return true, err
}

// stampAt returns the zero stamp if the file cannot be looked at.
func stampAt(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stampOf(info)
}

// retire forgets a log that has been read to its end, once none of its files is left.
func (w *logWatch) retire(ctx context.Context, f *follower) error {
	if stampAt(f.Path) != (stamp{}) || w.feed.Now().Sub(f.grown) < settleTime {
		return nil
	}
	files, err := listFamily(f.Path)
	if err != nil || len(files) > 0 {
		return err
	}
	if c := f.cursor; c != nil {
		renamed, err := w.renamed(ctx, f)
		if renamed || err != nil {
			return err
		}
		if err := c.finish(ctx, w.feed, f.Path, finished); err != nil {
			return err
		}
	}
	return w.forget(ctx, f)
}

// renamed reports whether the open file is still beside the log, under a name such as app.log.old.
func (w *logWatch) renamed(ctx context.Context, f *follower) (bool, error) {
	strangers, err := family(nil).strangers(f.Path)
	for _, path := range strangers {
		t, _ := openAt(ctx, path, f.at, true) // one that fails to open is not it
		if t != nil {
			t.close()
			return true, nil
		}
	}
	return false, err
}

func (w *logWatch) forget(ctx context.Context, f *follower) error {
	f.close()
	delete(w.logs, f.Path)
	return w.feed.Forget(ctx, f.Path)
}

// matches returns the logs of the pattern that are not followed yet, without their rotated files.
func (w *logWatch) matches() ([]string, error) {
	paths, err := filepath.Glob(w.Path)
	if err != nil {
		return nil, retry.Permanent(fmt.Errorf("%q: %w", w.Path, err))
	}
	matched := map[string]bool{}
	for _, path := range paths {
		matched[path] = true
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		if w.logs[path] != nil {
			return true
		}
		hidden := strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(w.Path), ".")
		rotated := slices.ContainsFunc(owners(path), func(log string) bool { return matched[log] || w.logs[log] != nil })
		if hidden || rotated {
			return true
		}
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular()
	}), nil
}

// owners returns the paths of the logs of which path would be an old file.
func owners(path string) (logs []string) {
	dir, name := filepath.Split(strings.TrimSuffix(path, unpack.Extension(path)))
	for _, base := range append(basesOf(name), backupName.ReplaceAllString(name, "")) {
		if dir+base != path {
			logs = append(logs, dir+base)
		}
	}
	return logs
}

// scan begins to follow the logs that are new.
func (w *logWatch) scan(ctx context.Context) error {
	paths, err := w.matches()
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := w.admit(ctx, path); err != nil {
			return err
		}
	}
	w.feed.SetLags(map[string]int64{startPartition: finished})
	return nil
}

// admit follows a new path from its start, unless its files have been read under other names.
func (w *logWatch) admit(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return nil // it has gone again
	}
	at, number := w.start, numberIn(info)
	var previous *follower
	for _, f := range w.logs {
		other, err := os.Stat(f.Path)
		if err == nil && os.SameFile(info, other) {
			return nil // a second name of a log that is followed
		}
		if f.at.Offset == 0 || f.at.File != number && number != 0 {
			continue
		}
		t, _ := openAt(ctx, path, f.at, true) // a failure is reported by its first step
		if t != nil {
			t.close()
			at, previous = f.at, f
		}
	}
	// The log's rotated files passed for logs of their own while it was missing.
	var adopted []*follower
	for _, f := range w.logs {
		if slices.Contains(owners(f.Path), path) {
			adopted = append(adopted, f)
		}
	}
	for _, f := range adopted {
		if previous == nil && f.at.Offset > 0 && f.at.Modified >= at.Modified {
			at = f.at
		}
	}
	if err := w.follow(path, at).move(ctx, at); err != nil {
		return err
	}
	for _, f := range adopted {
		if err := w.forget(ctx, f); err != nil {
			return err
		}
	}
	if previous == nil || w.logs[previous.Path] == nil {
		return nil
	}
	previous.close() // its file was renamed, and goes on under the new name
	return w.follow(previous.Path, at).move(ctx, Position{Modified: at.Modified})
}
