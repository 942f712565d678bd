package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace/millrace/dstream"
)

const (
	// backlogPartition stands for all the files that have not been begun, so that they hold back the
	// watermark. No file that is read has such a name.
	backlogPartition = ".unread"
	// settleTime is how long a file must stay as it is before its writer counts as done.
	settleTime = time.Second
	// longestHold is how long a file that keeps changing holds back the watermark.
	longestHold = 5 * settleTime
)

// position is a place between two rows of a file, whose name is the partition. It is stored in checkpoints.
type position struct {
	Version  int
	Rows     int64  // before it, bad ones included
	Size     int64  // of the file, when it was opened
	Sum      uint32 // its checksum then
	Modified int64  // its time then, in Unix nanoseconds
	Done     bool   // the file ended here
	Failure  string // why it did, if it could not be read to its end
}

const positionVersion = 1

func (p position) check() error {
	if p.Version <= positionVersion {
		return nil
	}
	return dstream.Permanent(fmt.Errorf("%w: a file's position has version %d, and this release reads up to %d; use a later release",
		dstream.ErrNewerFormat, p.Version, positionVersion))
}

// listed is a file as a listing has it.
type listed struct {
	name           string
	size, modified int64
}

// progress is the part of a dstream.Feed that does not depend on the type of the rows.
type progress interface {
	Positions() map[string]position
	Node() (index, count int)
	Forget(ctx context.Context, partition string) error
	SetLags(lags map[string]int64)
	CountGap()
	Sleep(ctx context.Context, d time.Duration) error
	Logger() *slog.Logger
}

// watch finds the files of one node that have something to be read.
type watch struct {
	place   Place
	pattern string
	poll    time.Duration
	once    bool
	feed    progress
	read    func(ctx context.Context, file listed, at position) error

	slept     time.Duration        // on the job's clock
	unsettled map[string]unsettled // files that may still be being written
}

type unsettled struct {
	listed
	found, changed time.Duration // in time slept
}

// run reads files until ctx ends. reached says that the place has been listed before.
func (w *watch) run(ctx context.Context, reached *bool) error {
	w.feed.SetLags(map[string]int64{backlogPartition: 1})
	for {
		began := time.Now()
		files, err := w.list(ctx)
		if errors.Is(err, fs.ErrNotExist) && !*reached {
			return dstream.Permanent(fmt.Errorf("%w; make the folder first, or name another", err))
		} else if err != nil {
			return err
		}
		*reached = true
		pause := max(w.poll, 10*time.Since(began))
		worked, err := w.readAll(ctx, files)
		if err != nil || w.once && len(w.unsettled) == 0 {
			return err
		}
		if worked {
			continue // more may have come meanwhile, and the watermark must wait for those too
		}
		w.feed.SetLags(map[string]int64{backlogPartition: w.backlog()})
		if err := w.feed.Sleep(ctx, pause); err != nil {
			return err
		}
		w.slept += pause
	}
}

func (w *watch) wants(name string) bool {
	node, nodes := w.feed.Node()
	if int64(checksum([]byte(name)))%int64(nodes) != int64(node) {
		return false
	}
	const unfinished = "._COPYING_" // as "hdfs dfs -put" names a file until it is whole
	return !strings.HasSuffix(name, unfinished) && doublestar.MatchUnvalidated(w.pattern, name)
}

// list returns this node's files in the order of their names. It walks only the folder that the pattern names.
func (w *watch) list(ctx context.Context) (files []listed, err error) {
	folder, _ := doublestar.SplitPattern(w.pattern)
	if path.Clean(folder) == "." {
		folder = ""
	}
	err = w.place.Walk(ctx, folder, func(name string, size int64, modified time.Time) {
		if w.wants(name) {
			files = append(files, listed{name, size, modified.UnixNano()})
		}
	})
	slices.SortFunc(files, func(a, b listed) int { return strings.Compare(a.name, b.name) })
	return files, err
}

// readAll reads the files that are new or have changed, and forgets those that have gone.
func (w *watch) readAll(ctx context.Context, files []listed) (worked bool, err error) {
	positions, before := w.feed.Positions(), w.unsettled
	w.unsettled = map[string]unsettled{}
	for _, file := range files {
		at := positions[file.name]
		delete(positions, file.name)
		if err := at.check(); err != nil {
			return false, err
		}
		if at.Done && at.Size == file.size && at.Modified == file.modified || !w.isSettled(file, before) {
			continue
		}
		w.feed.SetLags(map[string]int64{backlogPartition: 1})
		err := w.read(ctx, file, at)
		w.feed.SetLags(map[string]int64{file.name: dstream.LagFinished})
		switch {
		case errors.Is(err, errChanged): // the next listing shows how
			w.unsettled[file.name] = unsettled{file, w.slept, w.slept}
		case errors.Is(err, fs.ErrNotExist):
			w.lose(file.name, "a file was removed or renamed before it could be read")
			if err := w.feed.Forget(ctx, file.name); err != nil {
				return false, err
			}
		case err != nil:
			return false, err
		default:
			worked = true
		}
	}
	for name, at := range positions {
		if err := w.forget(ctx, name, at); err != nil {
			return false, err
		}
	}
	return worked, nil
}

// isSettled reports whether the file has stayed as it is for long enough, and else notes it.
func (w *watch) isSettled(file listed, before map[string]unsettled) bool {
	u, seen := before[file.name]
	if !seen {
		u.found = w.slept
	}
	if u.listed != file {
		u.listed, u.changed = file, w.slept
	}
	if w.slept-u.changed >= settleTime || time.Since(time.Unix(0, file.modified)) >= settleTime {
		return true
	}
	w.unsettled[file.name] = u
	return false
}

func (w *watch) backlog() int64 {
	for _, u := range w.unsettled {
		if w.slept-u.found < longestHold {
			return 1
		}
	}
	return dstream.LagFinished
}

func (w *watch) forget(ctx context.Context, name string, at position) error {
	if !w.wants(name) {
		return nil
	}
	// A listing can miss a name that is being replaced.
	if _, err := w.place.Get(ctx, name, 0, 1); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if !at.Done {
		w.lose(name, "a file was removed before it had been read to its end")
	}
	return w.feed.Forget(ctx, name)
}

func (w *watch) lose(name, message string) {
	w.feed.CountGap()
	w.feed.Logger().Warn(message, "file", locate(w.place, name))
}

// resume returns where to go on in a file that was last read up to at: there, if the file is the same
// or has only grown, and else at its start.
func (w *watch) resume(file *File, modified int64, at position) (position, error) {
	sum, err := file.checksum(file.size)
	if err != nil {
		return at, err
	}
	start, was := position{Version: positionVersion, Size: file.size, Sum: sum, Modified: modified}, sum
	if at.Size < file.size {
		was, err = file.checksum(at.Size)
	}
	switch {
	case err != nil, at == (position{}):
	case at.Size == file.size && was == at.Sum:
		start.Rows, start.Done = at.Rows, at.Done
	case at.Size < file.size && was == at.Sum:
		start.Rows = at.Rows
		if at.Done && file.endedInLine(at.Size) {
			w.lose(file.name, "a file grew after its last line was taken as complete; write files elsewhere and move them in")
		}
	case !at.Done:
		w.lose(file.name, "a file was replaced before it had been read to its end")
	}
	return start, err
}
