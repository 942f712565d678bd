package diskstate

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/millrace/millrace/internal/state"
)

// The directory holds these. Nothing else in it is read or removed.
const (
	lockFile      = "millrace.lock"
	liveFolder    = "millrace-live"     // the database that the job writes, which no later start trusts
	copyPrefix    = "millrace-copy-"    // hard links to its files as of a checkpoint
	scratchPrefix = "millrace-scratch-" // the database of a view
	// notesFile is written last in a copy: the copy's fingerprint, and the notes.
	notesFile = "NOTES"
)

// cacheShare is the part of the memory limit that goes to Pebble's blocks. The tables make better use of it.
const cacheShare = 8

// directory implements [state.Disk].
type directory struct {
	fs     vfs.FS
	path   string
	memory int64
	inUse  sync.Map // the names of the scratch folders that views still read
}

func (d *directory) Memory() int64 { return d.memory - d.memory/cacheShare }

func (d *directory) join(names ...string) string {
	return d.fs.PathJoin(append([]string{d.path}, names...)...)
}

func (d *directory) Open(logger *slog.Logger, usable func(string, []byte) bool) (_ state.Store, used string, err error) {
	if err := d.fs.MkdirAll(d.path, 0o777); err != nil {
		return nil, "", fmt.Errorf("making the directory for state: %w", err)
	}
	lock, err := d.fs.Lock(d.join(lockFile))
	if err != nil {
		return nil, "", fmt.Errorf("cannot lock the directory for state, %s: %w; give each job and each node a directory of its own", d.path, err)
	}
	s := &store{directory: d, logger: logger, lock: lock, cache: pebble.NewCache(d.memory / cacheShare)}
	used, err = s.openLive(usable)
	if err != nil {
		s.cache.Unref()
		return nil, "", errors.Join(d.explain(err), lock.Close())
	}
	return s, used, nil
}

// explain says what a failure of the disk means for the job.
func (d *directory) explain(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("the disk of the state directory %s is full: %w; nothing is lost: make room, and start the job again", d.path, err)
	}
	return fmt.Errorf("the state directory %s is damaged or cannot be used: %w; nothing is lost: the next start makes it afresh", d.path, err)
}

// store implements [state.Store].
type store struct {
	*directory
	*database // the live one
	logger    *slog.Logger
	lock      io.Closer
	cache     *pebble.Cache

	mu      sync.Mutex
	scratch []*database
	failure error
}

// openLive makes the live database from the first usable copy or from nothing, and removes what else was left.
func (s *store) openLive(usable func(string, []byte) bool) (used string, err error) {
	names, err := s.fs.List(s.path)
	if err != nil {
		return "", err
	}
	for _, name := range names {
		mark, isCopy := strings.CutPrefix(name, copyPrefix)
		if isCopy && used == "" && s.openCopy(mark, usable) {
			used = mark
			continue
		}
		if _, read := s.inUse.Load(name); isCopy || strings.HasPrefix(name, scratchPrefix) && !read {
			err = errors.Join(err, s.fs.RemoveAll(s.join(name)))
		}
	}
	switch {
	case used != "" && err != nil:
		return "", errors.Join(err, s.close())
	case used != "" || err != nil:
		return used, err
	}
	if err := s.fs.RemoveAll(s.join(liveFolder)); err != nil {
		return "", err
	}
	s.database, err = s.open(liveFolder, false)
	return "", err
}

// openCopy opens the live database as a copy has it, and reports whether it has.
func (s *store) openCopy(name string, usable func(string, []byte) bool) bool {
	notes, err := s.readNotes(name)
	if err != nil || !usable(name, notes) { // a kill may have left it unfinished
		return false
	}
	err = s.fs.RemoveAll(s.join(liveFolder))
	if err == nil {
		_, err = vfs.Clone(s.fs, s.fs, s.join(copyPrefix+name), s.join(liveFolder), vfs.CloneTryLink)
	}
	if err == nil {
		s.database, err = s.open(liveFolder, true)
	}
	if err != nil {
		s.logger.Warn("the state on disk cannot be opened, so it is loaded from the checkpoint", "directory", s.path, "error", err)
		s.failure = nil
	}
	return err == nil
}

func (s *store) readFile(path string) ([]byte, error) {
	file, err := s.fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// fingerprint returns the SHA-256 of a copy's notes and of its files, but for the contents of the tables, which
// have checksums of their own. Pebble would take a damaged manifest for one that a crash has cut short, and
// open without the later tables.
func (s *store) fingerprint(name string, notes []byte) ([]byte, error) {
	files, err := s.fs.List(s.join(copyPrefix + name))
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	sum.Write(notes)
	for _, file := range slices.Sorted(slices.Values(files)) {
		if file == notesFile {
			continue
		}
		sum.Write([]byte(file))
		if strings.HasSuffix(file, ".sst") {
			continue
		}
		data, err := s.readFile(s.join(copyPrefix+name, file))
		if err != nil {
			return nil, err
		}
		sum.Write(data)
	}
	return sum.Sum(nil), nil
}

var errChanged = errors.New("a copy is not as it was made")

// readNotes returns the notes of a copy that is intact.
func (s *store) readNotes(name string) ([]byte, error) {
	data, err := s.readFile(s.join(copyPrefix+name, notesFile))
	if err != nil {
		return nil, err
	}
	notes := data[min(sha256.Size, len(data)):]
	sum, err := s.fingerprint(name, notes)
	if err == nil && !bytes.HasPrefix(data, sum) {
		err = errChanged
	}
	return notes, err
}

func (s *store) Keep(name string, notes []byte) error {
	return s.use(func(db *pebble.DB) error {
		if err := db.Checkpoint(s.join(copyPrefix + name)); err != nil {
			return err
		}
		sum, err := s.fingerprint(name, notes)
		if err != nil {
			return err
		}
		file, err := s.fs.Create(s.join(copyPrefix+name, notesFile), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		_, err = file.Write(append(sum, notes...))
		return errors.Join(err, file.Close())
	})
}

func (s *store) Drop(name string) error { return s.fs.RemoveAll(s.join(copyPrefix + name)) }

func (s *store) Scratch() (state.Rows, func(), error) {
	name := scratchPrefix + rand.Text()
	db, err := s.open(name, false)
	if err != nil {
		return nil, nil, s.fail(err)
	}
	s.inUse.Store(name, true)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scratch = append(s.scratch, db)
	return lasting{db}, func() {
		s.inUse.Delete(name)
		_, _ = db.close(), s.fs.RemoveAll(db.folder) // or else the next start removes it
	}, nil
}

func (s *store) databases() []*database {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]*database{s.database}, s.scratch...)
}

func (s *store) Size() (size int64, err error) {
	for _, d := range s.databases() {
		err = d.use(func(db *pebble.DB) error {
			size += int64(db.Metrics().DiskSpaceUsage())
			return nil
		})
	}
	return size, err
}

// fail notes err, unless it is nil, and returns the store's first failure.
func (s *store) fail(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure == nil && err != nil {
		s.failure = s.explain(err)
	}
	return s.failure
}

// Close removes the copies if the disk may be damaged, since they share the live database's files.
func (s *store) Close() error {
	failure := s.fail(nil)
	for _, db := range s.databases() {
		if err := db.close(); err != nil && failure == nil {
			s.logger.Warn("cannot close the state on disk", "directory", s.path, "error", err)
		}
	}
	s.cache.Unref()
	if failure == nil || errors.Is(failure, syscall.ENOSPC) {
		return s.lock.Close()
	}
	names, err := s.fs.List(s.path)
	for _, name := range names {
		if strings.HasPrefix(name, copyPrefix) {
			err = errors.Join(err, s.fs.RemoveAll(s.join(name)))
		}
	}
	if err != nil {
		s.logger.Warn("cannot remove damaged state; delete the directory before the next start", "directory", s.path, "error", err)
	}
	return s.lock.Close()
}
