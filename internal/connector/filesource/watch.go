package filesource

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// What watching may cost, however many files have been read.
const (
	listTimePerName = 10 * time.Microsecond // the pause between two listings, for each name
	sweepPerSecond  = 1000                  // resting files that are checked for changes, in turn
	recentFiles     = 16                    // the last ones read are checked at every poll
)

const (
	// A directory's time may not move for a change that comes within coarseTime of the one before,
	// and some file systems never move it.
	coarseTime  = 2 * time.Second
	relistAfter = 10 * time.Second
	// longestHold is how long unfinished files hold back the watermark without a break. A steady
	// trickle of them must not stop it for good.
	longestHold = 5 * settleTime
)

// watch finds the files of one node that have something to be read.
type watch struct {
	dir   string
	feed  Feed
	files map[string]*entry

	queue     []*entry
	postponed map[*entry]time.Time // since when its stamp has held
	heldSince time.Time            // when postponed was last empty
	recent    []*entry
	unswept   []*entry

	dirStamp                stamp
	changed, listed, polled time.Time
	listings                uint64
	names                   int // in the last listing
}

func newWatch(dir string, feed Feed) *watch {
	w := &watch{dir: dir, feed: feed, files: map[string]*entry{}, postponed: map[*entry]time.Time{}}
	for name, at := range feed.Positions() {
		if w.wants(name) {
			w.files[name] = &entry{name: name, at: at, known: true}
		}
	}
	return w
}

func (w *watch) wants(name string) bool {
	if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") {
		return false
	}
	node, nodes := w.feed.Node()
	return nodes == 1 || int64(checksum([]byte(name)))%int64(nodes) == int64(node)
}

func (w *watch) poll(ctx context.Context, now time.Time) error {
	info, err := os.Stat(w.dir)
	if err != nil {
		return err
	}
	if stamp := stampOf(info); stamp != w.dirStamp {
		w.dirStamp, w.changed = stamp, now
	}
	pause := time.Duration(w.names) * listTimePerName
	if w.listed.After(w.changed.Add(coarseTime)) {
		pause = max(10*pause, relistAfter)
	}
	if w.listings == 0 || now.Sub(w.listed) >= pause {
		if err := w.list(ctx); err != nil {
			return err
		}
		w.listed = now
	}
	w.settle(now)
	w.sweep(now)
	w.polled = now
	return nil
}

// list queues new files in the order of their names, and forgets those that have gone.
func (w *watch) list(ctx context.Context) error {
	names, err := readNames(w.dir)
	if err != nil {
		return err
	}
	w.listings, w.names = w.listings+1, len(names)
	var fresh []string
	for _, name := range names {
		f := w.files[name]
		if f == nil && w.wants(name) {
			f = &entry{name: name}
			w.files[name] = f
		}
		if f == nil {
			continue
		}
		if f.listing == 0 {
			fresh = append(fresh, name)
		}
		f.listing = w.listings
	}
	slices.Sort(fresh)
	for _, name := range fresh {
		w.check(w.files[name])
	}
	for _, f := range w.files {
		if f.listing != w.listings && !f.busy {
			if err := w.forget(ctx, f); err != nil {
				return err
			}
		}
	}
	return nil
}

func readNames(path string) ([]string, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

func (w *watch) forget(ctx context.Context, f *entry) error {
	// A listing can miss a name that is being replaced.
	if _, err := os.Lstat(filepath.Join(w.dir, f.name)); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if f.known {
		if err := w.feed.Forget(ctx, f.name); err != nil {
			return err
		}
		if !f.at.Done {
			w.lose(f, "a file was removed before it had been read to its end")
		}
	}
	delete(w.files, f.name)
	return nil
}

func (w *watch) lose(f *entry, message string) {
	w.feed.CountGap()
	w.feed.Logger().Warn(message, "file", filepath.Join(w.dir, f.name), "read", f.at.Offset)
}

// check queues a resting file if it has changed since it was read or set aside.
func (w *watch) check(f *entry) {
	if f.busy || w.files[f.name] != f {
		return
	}
	var now stamp
	info, err := os.Stat(filepath.Join(w.dir, f.name))
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && !info.Mode().IsRegular():
		return
	case err == nil:
		now = stampOf(info)
	default:
		now.size = -1 // opening it will tell why
	}
	if now == f.stamp {
		return
	}
	f.stamp, f.settled = now, false
	if !f.at.Done || !now.matches(f.at) {
		f.busy, w.queue = true, append(w.queue, f)
	}
}

// settle queues the postponed files that have stopped changing.
func (w *watch) settle(now time.Time) {
	var ready []*entry
	for f, since := range w.postponed {
		if now.Sub(since) < settleTime {
			continue
		}
		if info, err := os.Stat(filepath.Join(w.dir, f.name)); err == nil && stampOf(info) != f.stamp {
			f.stamp, w.postponed[f] = stampOf(info), now
			continue
		}
		f.settled, ready = true, append(ready, f)
		delete(w.postponed, f)
	}
	slices.SortFunc(ready, func(a, b *entry) int { return strings.Compare(a.name, b.name) })
	w.queue = append(w.queue, ready...)
}

// sweep looks for files that have changed under their name, which no listing shows.
func (w *watch) sweep(now time.Time) {
	for _, f := range w.recent {
		w.check(f)
	}
	if len(w.unswept) == 0 {
		w.unswept = slices.Collect(maps.Values(w.files))
	}
	n := min(1+int(min(now.Sub(w.polled), time.Second).Seconds()*sweepPerSecond), len(w.unswept))
	for _, f := range w.unswept[:max(n, 0)] {
		w.check(f)
	}
	w.unswept = w.unswept[max(n, 0):]
}
