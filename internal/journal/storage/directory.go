package storage

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/millrace/millrace/internal/journal/vfs"
)

const (
	lockName   = ".lock"
	bufferSize = 64 << 10 // pieces larger than this bypass the buffer
)

var temporaryName = regexp.MustCompile(`^\.millrace-[A-Z2-7]{26,}\.tmp$`)

// Directory is a [Storage] with one file per object.
type Directory struct {
	fs       vfs.FS
	path     string
	durable  bool
	prepared atomic.Bool
}

// Dir returns the storage in the directory at path, which the first write makes.
func Dir(fs vfs.FS, path string) *Directory {
	return &Directory{fs: fs, path: path, durable: true}
}

// Scratch is like [Dir] on the real disk, but its writes are not synced: it suits data that
// is of no use after a crash.
func Scratch(path string) *Directory {
	return &Directory{fs: vfs.OS, path: path}
}

// String returns the directory's path.
func (d *Directory) String() string { return d.path }

// Lock makes the directory and takes it for the caller, or fails with [ErrLocked].
func (d *Directory) Lock() (unlock func() error, err error) {
	if err := d.prepare(); err != nil {
		return nil, fmt.Errorf("storage: %w", err)
	}
	unlock, err = d.fs.Lock(filepath.Join(d.path, lockName))
	if errors.Is(err, ErrLocked) {
		return nil, fmt.Errorf("storage: directory %s is %w; stop that job or use another directory", d.path, ErrLocked)
	}
	if err != nil {
		return nil, fmt.Errorf("storage: %w", err)
	}
	return unlock, nil
}

// RemoveTemporaries removes what interrupted writes left behind. A write that is under way
// may fail because of it, so call it right after [Directory.Lock].
func (d *Directory) RemoveTemporaries() error {
	names, err := d.fs.ReadDir(d.path)
	if err != nil {
		return unlessAbsent(err)
	}
	for _, name := range names {
		if !temporaryName.MatchString(name) {
			continue
		}
		if err := unlessAbsent(d.fs.Remove(filepath.Join(d.path, name))); err != nil {
			return err
		}
	}
	return nil
}

// Get implements [Storage].
func (d *Directory) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	path, err := d.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	return d.fs.Read(path, offset, length)
}

// Put implements [Storage].
func (d *Directory) Put(ctx context.Context, name string, data ...[]byte) error {
	return d.write(ctx, name, data, d.fs.Rename)
}

// Create implements [Storage].
func (d *Directory) Create(ctx context.Context, name string, data ...[]byte) error {
	return d.write(ctx, name, data, func(temporary, path string) error {
		if err := d.fs.Link(temporary, path); err != nil {
			return err
		}
		d.discard(temporary)
		return nil
	})
}

// List implements [Storage].
func (d *Directory) List(ctx context.Context, prefix string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	names, err := d.fs.ReadDir(d.path)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !validName(name) || !strings.HasPrefix(name, prefix)
	}), nil
}

// Delete implements [Storage].
func (d *Directory) Delete(ctx context.Context, name string) error {
	path, err := d.locate(ctx, name)
	if err != nil {
		return err
	}
	return unlessAbsent(d.fs.Remove(path))
}

func (d *Directory) locate(ctx context.Context, name string) (string, error) {
	if !validName(name) {
		return "", fmt.Errorf("storage: name %q is empty, starts with a dot or holds a slash: %w", name, fs.ErrInvalid)
	}
	return filepath.Join(d.path, name), ctx.Err()
}

// prepare makes the directory and syncs it: a killed process may have left names that can be
// read but are not durable, and what we write next must not outlive them.
func (d *Directory) prepare() error {
	if d.prepared.Load() {
		return nil
	}
	if err := d.fs.MkdirAll(d.path); err != nil {
		return err
	}
	return d.sync()
}

func (d *Directory) sync() (err error) {
	if d.durable {
		err = d.fs.SyncDir(d.path)
	}
	d.prepared.Store(err == nil)
	return err
}

func (d *Directory) write(ctx context.Context, name string, data [][]byte, publish func(temporary, path string) error) error {
	path, err := d.locate(ctx, name)
	if err != nil {
		return err
	}
	if err := d.prepare(); err != nil {
		return err
	}
	temporary := filepath.Join(d.path, ".millrace-"+rand.Text()+".tmp")
	err = d.fill(temporary, data)
	if err == nil {
		err = publish(temporary, path)
	}
	if err != nil {
		d.discard(temporary)
		return err
	}
	if err := d.sync(); err != nil {
		return fmt.Errorf("storage: %s is %w: %w", path, ErrNotDurable, err)
	}
	return nil
}

func (d *Directory) fill(path string, data [][]byte) (err error) {
	file, err := d.fs.Create(path)
	if err != nil {
		return err
	}
	defer func() {
		closeErr := file.Close()
		if err == nil {
			err = closeErr
		}
	}()
	size := 0
	for _, piece := range data {
		size += len(piece)
	}
	buffer := bufio.NewWriterSize(file, min(size, bufferSize))
	for _, piece := range data {
		if _, err := buffer.Write(piece); err != nil {
			return err
		}
	}
	err = buffer.Flush()
	if err != nil || !d.durable {
		return err
	}
	return file.Sync()
}

// discard removes a temporary file if it can; RemoveTemporaries gets the rest.
func (d *Directory) discard(temporary string) { _ = d.fs.Remove(temporary) }

func validName(name string) bool {
	return name != "" && name[0] != '.' && !strings.ContainsAny(name, `/\`)
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
