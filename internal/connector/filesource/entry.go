package filesource

import (
	"io/fs"
	"slices"
	"time"
)

// stamp is what shows, without reading, that a file may have changed.
type stamp struct {
	size, modified int64
	mode           fs.FileMode
	number         uint64 // 0 where only an open file tells it
}

func stampOf(info fs.FileInfo) stamp {
	return stamp{info.Size(), info.ModTime().UnixNano(), info.Mode(), numberIn(info)}
}

// matches reports whether the file looks as it did when at was made.
func (s stamp) matches(at Position) bool {
	return s.size == at.Size && s.modified == at.Modified && (s.number == 0 || s.number == at.File)
}

// entry is a name in the directory.
type entry struct {
	name    string
	at      Position
	known   bool // the feed has a position for it
	stamp   stamp
	settled bool   // stamp has held for settleTime
	busy    bool   // it is in the queue, postponed or being read
	listing uint64 // the last one that had it
}

// take returns the next file to be read, or nil. It must be given back by rest, miss or postpone.
func (w *watch) take() *entry {
	if len(w.queue) == 0 {
		w.queue = nil
		return nil
	}
	f := w.queue[0]
	w.queue = w.queue[1:]
	return f
}

// rest leaves f alone until it changes.
func (w *watch) rest(f *entry) {
	f.busy = false
	if !slices.Contains(w.recent, f) {
		w.recent = append(w.recent[max(len(w.recent)+1-recentFiles, 0):], f)
	}
}

// miss notes that f had gone when its turn came.
func (w *watch) miss(f *entry) {
	if !f.known || f.at.Done { // otherwise forget reports it
		w.lose(f, "a file was removed or renamed before it could be read")
	}
	f.busy, f.stamp = false, stamp{}
}

// postpone queues f again once it has stopped changing.
func (w *watch) postpone(f *entry, now time.Time) {
	if len(w.postponed) == 0 {
		w.heldSince = now
	}
	w.postponed[f] = now
}

// backlog is the lag that stands for the files that wait for their turn.
func (w *watch) backlog() int64 {
	n := len(w.queue)
	if w.polled.Sub(w.heldSince) < longestHold {
		n += len(w.postponed)
	}
	if n == 0 {
		return finished
	}
	return int64(n)
}
