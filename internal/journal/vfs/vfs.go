// Package vfs is the part of a file system that durable code needs, so that tests can put
// a disk that crashes in its place.
//
// Use [OS] in production and package vfstest in tests. A file's data is durable after [File.Sync],
// and its name after [FS.SyncDir]; a crash may keep or lose anything else.
package vfs

import (
	"errors"
	"io"
)

// ErrLocked says that a lock has another holder.
var ErrLocked = errors.New("locked by another job")

// FS is a file system. It is safe for concurrent use, and its errors wrap those of io/fs.
type FS interface {
	// Create makes a new file, or fails with fs.ErrExist.
	Create(path string) (File, error)
	// Read returns length bytes from offset, fewer if the file ends first.
	// A negative length reads to the end.
	Read(path string, offset, length int64) ([]byte, error)
	// Link gives a file a second name, or fails with fs.ErrExist.
	Link(from, to string) error
	// Rename moves a file, replacing any file at to.
	Rename(from, to string) error
	// Remove removes a file's name.
	Remove(path string) error
	// MkdirAll makes a directory and its missing parents, durably.
	MkdirAll(path string) error
	// ReadDir returns the sorted names of the files in a directory, without subdirectories.
	ReadDir(path string) ([]string, error)
	// SyncDir makes the names in a directory durable.
	SyncDir(path string) error
	// Lock takes the lock at path until unlock is called or the process ends,
	// or fails at once with [ErrLocked].
	Lock(path string) (unlock func() error, err error)
}

// File is a new file, written from start to end.
type File interface {
	io.WriteCloser
	Sync() error
}

// Clip returns the bounds of a read within a file of the given size.
func Clip(size, offset, length int64) (from, to int64) {
	from = min(offset, size)
	if length < 0 || length > size-from {
		return from, size
	}
	return from, from + length
}
