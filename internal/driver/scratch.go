package driver

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/internal/journal/storage"
)

const spillPrefix = "millrace-spill-"

// openScratch makes a directory for spilled blocks under parent. It first removes those that killed
// processes left there, which are the ones that hold blocks and that nobody has locked.
func openScratch(ctx context.Context, parent string) (_ *storage.Directory, remove func() error, err error) {
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(parent)
	if err != nil {
		return nil, nil, err
	}
	for _, e := range entries {
		if e.IsDir() && strings.HasPrefix(e.Name(), spillPrefix) {
			removeIfAbandoned(ctx, filepath.Join(parent, e.Name()))
		}
	}
	path, err := os.MkdirTemp(parent, spillPrefix)
	if err != nil {
		return nil, nil, err
	}
	dir := storage.Scratch(path)
	unlock, err := dir.Lock()
	return dir, func() error { return errors.Join(unlock(), os.RemoveAll(path)) }, err
}

// removeIfAbandoned does its best: the directory may be another user's.
func removeIfAbandoned(ctx context.Context, path string) {
	dir := storage.Scratch(path)
	if blocks, _ := dir.List(ctx, "block"); len(blocks) == 0 {
		return // its owner may be about to lock it
	}
	if unlock, err := dir.Lock(); err == nil {
		_, _ = unlock(), os.RemoveAll(path)
	}
}
