package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
)

// lock keeps other processes out of a checkpoint directory. Other storage has only the log's fence.
func lock(s storage.Storage) (unlock func() error, err error) {
	dir, ok := s.(*storage.Directory)
	if !ok {
		return func() error { return nil }, nil
	}
	if unlock, err = dir.Lock(); err != nil {
		return nil, fmt.Errorf("dstream: %w", err)
	}
	return unlock, nil
}

// claim makes this process the writer of the log, if there is one.
func claim(ctx context.Context, g *graph.Graph, plan *graph.Plan, recovered *journal.Recovered, nodes graph.Nodes) (_ *graph.Leader, err error) {
	leader := &graph.Leader{Nodes: nodes}
	if recovered == nil {
		return leader, nil
	}
	leader.Log, err = recovered.Claim(ctx, plan.Manifest)
	if dir, ok := g.Storage.(*storage.Directory); ok && err == nil {
		err = dir.RemoveTemporaries()
	}
	if err != nil {
		return nil, fmt.Errorf("dstream: opening the checkpoint in %v: %w", g.Storage, err)
	}
	return leader, nil
}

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
