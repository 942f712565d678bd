package lake

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/journal/vfs"
)

// Place is a tree of files, safe for concurrent use. Names are relative to its root, and have slashes.
// An error is tried again with backoff unless it is dstream.Permanent.
type Place interface {
	// Get returns length bytes from offset, fewer if the file ends first, or fs.ErrNotExist.
	// A negative length reads to the end. The caller owns the result.
	Get(ctx context.Context, name string, offset, length int64) ([]byte, error)
	// Put durably stores the concatenation of data under a name that is not in use, and makes its
	// folders. If it fails, part of the file may be there.
	Put(ctx context.Context, name string, data ...[]byte) error
	// Move durably gives a file another name, makes its folders, and replaces any file that has it. The
	// file appears there whole. It fails with fs.ErrNotExist if from is missing. If it fails otherwise,
	// the file may have both names.
	Move(ctx context.Context, from, to string) error
	// Delete removes a file if it exists.
	Delete(ctx context.Context, name string) error
	// Walk visits, in any order, the files in folder and below it; "" is the root. Within folder it
	// skips the files and folders whose names start with "." or "_". If folder is missing, it may
	// fail with fs.ErrNotExist.
	Walk(ctx context.Context, folder string, visit func(name string, size int64, modified time.Time)) error
	// String returns the root's path or URL, for messages.
	String() string
}

// Dir returns the place that is a local directory. On a cluster every node must see the same one.
func Dir(path string) Place { return directory(path) }

type directory string

func (d directory) String() string { return string(d) }

func (d directory) path(name string) string {
	return filepath.Join(string(d), filepath.FromSlash(name))
}

func (d directory) Get(_ context.Context, name string, offset, length int64) ([]byte, error) {
	return vfs.OS.Read(d.path(name), offset, length)
}

func (d directory) Put(_ context.Context, name string, data ...[]byte) (err error) {
	folder := d.path(path.Dir(name))
	if err := vfs.OS.MkdirAll(folder); err != nil {
		return err
	}
	file, err := vfs.OS.Create(d.path(name))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	for _, piece := range data {
		if _, err := file.Write(piece); err != nil {
			return err
		}
	}
	return errors.Join(file.Sync(), vfs.OS.SyncDir(folder))
}

func (d directory) Move(_ context.Context, from, to string) error {
	if _, err := os.Lstat(d.path(from)); err != nil {
		return err // before any folder is made for it
	}
	folder := d.path(path.Dir(to))
	if err := vfs.OS.MkdirAll(folder); err != nil {
		return err
	}
	if err := vfs.OS.Rename(d.path(from), d.path(to)); err != nil {
		return err
	}
	return errors.Join(vfs.OS.SyncDir(folder), vfs.OS.SyncDir(d.path(path.Dir(from))))
}

func (d directory) Delete(_ context.Context, name string) error {
	if err := os.Remove(d.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d directory) Walk(ctx context.Context, folder string, visit func(string, int64, time.Time)) error {
	return d.walk(ctx, folder, nil, visit)
}

// walk follows links, except those that lead back to one of the folders above.
func (d directory) walk(ctx context.Context, folder string, above []fs.FileInfo, visit func(string, int64, time.Time)) error {
	own, err := os.Stat(d.path(folder))
	if err != nil || slices.ContainsFunc(above, func(info fs.FileInfo) bool { return os.SameFile(info, own) }) {
		return err
	}
	entries, err := os.ReadDir(d.path(folder))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "_") {
			continue
		}
		name := path.Join(folder, entry.Name())
		info, err := os.Stat(d.path(name))
		switch {
		case err != nil:
		case info.IsDir():
			err = d.walk(ctx, name, append(above, own), visit)
		case info.Mode().IsRegular():
			visit(name, info.Size(), info.ModTime())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return context.Cause(ctx)
}

// locate returns the path or URL of a file, for messages.
func locate(place Place, name string) string {
	return strings.TrimSuffix(place.String(), "/") + "/" + name
}
