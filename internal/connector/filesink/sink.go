// Package filesink writes each batch to a file of its own, whole and once.
//
// Begin with [New]. A batch is staged under a hidden name and synced, committed by creating the next
// numbered marker, and then renamed into place. The marker decides, not the visible file, so readers
// may move or delete finished files. A rename uses up its staged file, so nothing is published twice.
// That takes a file system on which a rename stays atomic through a power cut, as on all that journal.
package filesink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/millrace/millrace/internal/journal/vfs"
	"github.com/millrace/millrace/internal/retry"
)

// Commit is the underlying type of dstream.Commit, which this package cannot import.
type Commit = struct {
	Job      string
	Output   string
	Time     time.Time
	Previous time.Time
	Epoch    int64
}

// ErrOvertaken says that another writer has committed since this one last looked.
var ErrOvertaken = errors.New("another writer has committed to this output")

// Sink is a dstream.Sink[T] when C is dstream.Commit. It is not safe for concurrent use, but several
// may share a directory.
type Sink[C ~Commit, T any] struct {
	fs     vfs.FS
	dir    string
	format Format[T]
	// strays are staged files of other writers, by the number they hoped for. Until that number is
	// taken a paused writer may yet commit one, and removing it would then lose a batch.
	strays map[string]uint64
}

// New returns a sink that writes to dir, which it makes if need be. Call it as
// New[dstream.Commit](vfs.OS, dir, Text[T]()).
func New[C ~Commit, T any](disk vfs.FS, dir string, format Format[T]) *Sink[C, T] {
	return &Sink[C, T]{fs: disk, dir: dir, format: format}
}

// Recover returns the last commit, once its file is in place.
func (s *Sink[C, T]) Recover(_ context.Context, c C) (C, error) {
	if s.dir == "" {
		return C{}, retry.Permanent(errors.New("the file sink has no directory; name one"))
	}
	book := s.ledger(Commit(c).Output)
	if err := s.fs.MkdirAll(book.dir); err != nil {
		return C{}, retry.Permanent(fmt.Errorf("making the output directory: %w", err))
	}
	if err := s.findStrays(book); err != nil {
		return C{}, err
	}
	last, err := book.last()
	if err != nil || last.number == 0 {
		return C{}, err
	}
	if err := s.publish(book, last); err != nil {
		return C{}, err
	}
	s.tidy(book, last.number)
	return C(Commit{Job: last.Job, Output: last.Output, Time: time.UnixMilli(last.Time), Epoch: last.Epoch}), nil
}

// Write commits rows as one file, unless the last commit is not c.Previous.
func (s *Sink[C, T]) Write(ctx context.Context, commit C, rows []T) error {
	c := Commit(commit)
	book := s.ledger(c.Output)
	last, err := book.last()
	if err != nil {
		return err
	}
	if !last.precedes(c) {
		return fmt.Errorf("%s: %w", s.dir, ErrOvertaken)
	}
	next := marker{Version: version, Output: c.Output, Job: c.Job, Time: c.Time.UnixMilli(), Epoch: c.Epoch, number: last.number + 1}
	next.Staged = stagedName(book.label, next.number, rand.Text())
	next.File = visibleName(book.label, next.number, c.Time, s.format.extension)
	if err := s.stage(ctx, next.Staged, rows); err != nil {
		s.discard(next.Staged)
		return err
	}
	if err := book.add(next); err != nil {
		if book.lacks(next) {
			s.discard(next.Staged)
		}
		return err
	}
	if err := s.publish(book, next); err != nil {
		return err
	}
	s.tidy(book, next.number)
	return nil
}

func (s *Sink[C, T]) ledger(output string) ledger {
	label := label(output)
	return ledger{fs: s.fs, dir: filepath.Join(s.dir, ledgerPrefix+label), output: output, label: label}
}

func (s *Sink[C, T]) stage(ctx context.Context, name string, rows []T) error {
	err := writeSynced(s.fs, filepath.Join(s.dir, name), func(w io.Writer) error { return s.format.write(ctx, w, rows) })
	if err != nil {
		return err
	}
	return s.fs.SyncDir(s.dir)
}

// publish puts a committed file in place, if nobody has yet.
func (s *Sink[C, T]) publish(book ledger, m marker) error {
	if err := s.fs.SyncDir(book.dir); err != nil {
		return err
	}
	err := s.fs.Rename(filepath.Join(s.dir, m.Staged), filepath.Join(s.dir, m.File))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.fs.SyncDir(s.dir)
}

func (s *Sink[C, T]) findStrays(book ledger) error {
	names, err := s.fs.ReadDir(s.dir)
	s.strays = map[string]uint64{}
	for _, name := range names {
		if number, ok := numberAfter(stagedPrefix+book.label+".", name); ok {
			s.strays[name] = number
		}
	}
	return err
}

// tidy removes what the published commit of that number has made useless.
func (s *Sink[C, T]) tidy(book ledger, number uint64) {
	book.trim(number)
	for name, hoped := range s.strays {
		if hoped <= number {
			s.discard(name)
			delete(s.strays, name)
		}
	}
}

func (s *Sink[C, T]) discard(staged string) {
	_ = s.fs.Remove(filepath.Join(s.dir, staged)) // if it stays, the next Recover finds it
}

func writeSynced(disk vfs.FS, path string, write func(io.Writer) error) (err error) {
	file, err := disk.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := write(file); err != nil {
		return err
	}
	return file.Sync()
}
