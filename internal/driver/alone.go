package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/mesh"
)

// alone is the cluster of a job that runs in one process. It is its own only node, and its only round.
type alone struct {
	storage storage.Storage
	workers int
	logger  *slog.Logger
	unlock  func() error // nil unless it holds a directory
	begun   bool
}

// errNoMoreRounds says that the job ends as its last epoch did.
var errNoMoreRounds = errors.New("no round follows")

// Open keeps other processes out of a checkpoint directory. Other storage has only the log's fence.
func (a *alone) Open(host mesh.Host) (_ mesh.Node, err error) {
	a.workers, a.logger = host.Workers, host.Logger
	if dir, ok := a.storage.(*storage.Directory); ok {
		if a.unlock, err = dir.Lock(); err != nil {
			return nil, fmt.Errorf("dstream: %w", err)
		}
	}
	return a, nil
}

func (a *alone) Next(context.Context) (mesh.Round, error) {
	if a.begun {
		return nil, errNoMoreRounds
	}
	a.begun = true
	return a, nil
}

func (a *alone) Close() {
	if a.unlock == nil {
		return
	}
	if err := a.unlock(); err != nil {
		a.logger.Warn("unlocking the checkpoint failed", "error", err)
	}
}

func (*alone) Nodes() int                                       { return 1 }
func (*alone) Self() int                                        { return 0 }
func (*alone) Members() []string                                { return nil }
func (a *alone) Workers() int                                   { return a.workers }
func (*alone) Context() context.Context                         { return context.Background() }
func (*alone) Newcomer() context.Context                        { return context.Background() }
func (*alone) Confirm(context.Context) error                    { return nil }
func (*alone) Swap(context.Context, [][]byte) ([][]byte, error) { return [][]byte{nil}, nil }
func (*alone) Listen(func(int, []byte))                         {}
func (*alone) Send(int, []byte)                                 {}
func (*alone) Conclude(context.Context, []int, string)          {}
