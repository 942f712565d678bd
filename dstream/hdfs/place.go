package hdfs

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"
)

// Place is a lake.Place in one directory of HDFS. It is safe for concurrent use.
type Place struct{ tree tree }

// NewPlace returns the place that cfg describes. It makes no request.
func NewPlace(cfg Config) *Place { return &Place{newTree(cfg)} }

// Validate reports a mistake in the Config.
func (p *Place) Validate() error { return p.tree.validate() }

// String returns the location, as in hdfs:///data/visits.
func (p *Place) String() string { return p.tree.url("") }

// Get returns length bytes from offset, fewer if the file ends first, or fs.ErrNotExist.
// A negative length reads to the end.
func (p *Place) Get(ctx context.Context, name string, offset, length int64) (data []byte, err error) {
	err = p.tree.do(ctx, "reading", name, func() (err error) {
		data, err = p.tree.read(name, offset, length)
		return err
	})
	return data, err
}

// Put stores the concatenation of data, and makes the file's folders.
func (p *Place) Put(ctx context.Context, name string, data ...[]byte) error {
	return p.tree.do(ctx, "writing", name, func() error { return p.tree.write(ctx, name, data) })
}

// Move renames a file, makes its folders, and replaces any file of that name.
func (p *Place) Move(ctx context.Context, from, to string) error {
	client := p.tree.cfg.Client
	return p.tree.do(ctx, "moving", from, func() error {
		if _, err := client.Stat(p.tree.path(from)); err != nil {
			return err // before any folder is made for it
		}
		if err := client.MkdirAll(p.tree.path(path.Dir(to)), 0o755); err != nil {
			return err
		}
		return client.Rename(p.tree.path(from), p.tree.path(to))
	})
}

// Delete removes a file if it exists.
func (p *Place) Delete(ctx context.Context, name string) error {
	return p.tree.do(ctx, "deleting", name, func() error { return p.tree.remove(name) })
}

// Walk visits the files in folder and below it, but for the files and folders whose names start with
// "." or "_". It fails with fs.ErrNotExist if folder is missing.
func (p *Place) Walk(ctx context.Context, folder string, visit func(name string, size int64, modified time.Time)) error {
	var entries []fs.FileInfo
	err := p.tree.do(ctx, "listing", folder, func() (err error) {
		entries, err = p.tree.cfg.Client.ReadDir(p.tree.path(folder))
		return err
	})
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch name := path.Join(folder, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."), strings.HasPrefix(entry.Name(), "_"):
		case entry.IsDir():
			if err := p.Walk(ctx, name, visit); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		default:
			visit(name, entry.Size(), entry.ModTime())
		}
	}
	return nil
}
