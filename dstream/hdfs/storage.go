package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// The object NAME is the file NAME/data. It is written as .draft-RANDOM/data, and then the folder is
// renamed. HDFS refuses to rename onto a folder that is not empty, so only one writer gets a name. The
// client has no way to ask that of a file.
const (
	dataName    = "/data"
	draftPrefix = ".draft-"
	// A draft of this age was left by a crash. If its writer is alive after all, it writes another.
	staleAfter = 10 * time.Minute
)

// Storage is a dstream.Storage in one directory of HDFS. It is safe for concurrent use.
type Storage struct {
	tree  tree
	swept atomic.Bool // of stale drafts
}

// New returns the storage that cfg describes. It makes no request.
func New(cfg Config) *Storage { return &Storage{tree: newTree(cfg)} }

// String returns the location, as in hdfs:///checkpoints/visits.
func (s *Storage) String() string { return s.tree.url("") }

// Get returns length bytes from offset, fewer if the object ends first, or fs.ErrNotExist.
// A negative length reads to the end.
func (s *Storage) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	return (&Place{s.tree}).Get(ctx, name+dataName, offset, length)
}

// Put stores the concatenation of data, replacing any object of that name.
func (s *Storage) Put(ctx context.Context, name string, data ...[]byte) error {
	return s.put(ctx, name, data, true)
}

// Create is like Put, but fails with fs.ErrExist if the object exists. It can also fail so if its own
// first try took effect and the answer was lost.
func (s *Storage) Create(ctx context.Context, name string, data ...[]byte) error {
	return s.put(ctx, name, data, false)
}

func (s *Storage) put(ctx context.Context, name string, data [][]byte, replace bool) error {
	return s.tree.do(ctx, "writing", name, func() error {
		draft := draftPrefix + rand.Text()
		err := s.tree.write(ctx, draft+dataName, data)
		if err == nil {
			err = s.publish(draft, name)
		}
		if err == nil {
			return nil
		}
		if errors.Is(err, fs.ErrExist) && replace {
			err = s.tree.cfg.Client.Rename(s.tree.path(draft+dataName), s.tree.path(name+dataName))
		}
		_ = s.tree.remove(draft) // if it stays, a later start finds it
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the draft or the object was removed meanwhile (%s)", err.Error())
		}
		return err
	})
}

// publish returns fs.ErrExist if the name is taken, which HDFS reports only in words.
func (s *Storage) publish(draft, name string) error {
	err := s.tree.cfg.Client.Rename(s.tree.path(draft), s.tree.path(name))
	if err == nil {
		return nil
	}
	if _, missing := s.tree.cfg.Client.Stat(s.tree.path(name + dataName)); missing == nil {
		return fs.ErrExist
	}
	return err
}

// List returns the sorted names that start with prefix.
func (s *Storage) List(ctx context.Context, prefix string) (names []string, err error) {
	var entries []fs.FileInfo
	err = s.tree.do(ctx, "listing", prefix, func() (err error) {
		entries, err = s.tree.cfg.Client.ReadDir(s.tree.cfg.Dir)
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sweep := !s.swept.Swap(true)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case sweep && strings.HasPrefix(name, draftPrefix) && time.Since(entry.ModTime()) > staleAfter:
			_ = s.tree.remove(name) // it only takes up room
		case entry.IsDir() && strings.HasPrefix(name, prefix) && !strings.HasPrefix(name, "."):
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Delete removes an object if it exists.
func (s *Storage) Delete(ctx context.Context, name string) error {
	return s.tree.do(ctx, "deleting", name, func() error { return s.tree.remove(name) })
}
