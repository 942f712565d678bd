// Package storage keeps named, immutable objects, behind an interface that a directory and
// an object store both fit.
//
// Begin with [Dir]. Package storagetest checks another implementation against the contract.
package storage

import (
	"context"
	"errors"

	"github.com/millrace/millrace/internal/journal/vfs"
)

var (
	// ErrLocked says that another job holds a directory.
	ErrLocked = vfs.ErrLocked

	// ErrNotDurable marks a failed write whose object can be read but may not survive a crash,
	// so that reading it back proves nothing.
	ErrNotDurable = errors.New("not durable")
)

// Storage is a flat set of objects, safe for concurrent use. Names hold no slash and do not
// start with a dot. A write that fails may still have taken effect, but never in part.
type Storage interface {
	// Get returns length bytes from offset, fewer if the object ends first, or fs.ErrNotExist.
	// A negative length reads to the end. The caller owns the result.
	Get(ctx context.Context, name string, offset, length int64) ([]byte, error)
	// Put stores the concatenation of data, atomically and durably, replacing any such object.
	Put(ctx context.Context, name string, data ...[]byte) error
	// Create is like Put, but fails with fs.ErrExist if the object exists.
	// Of several concurrent calls, one succeeds.
	Create(ctx context.Context, name string, data ...[]byte) error
	// List returns the sorted names that start with prefix.
	List(ctx context.Context, prefix string) ([]string, error)
	// Delete removes an object if it exists. A crash may bring it back.
	Delete(ctx context.Context, name string) error
}
