package graph

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

// Nodes is the runs of one epoch, spoken to as one. In one process that is a [*Run].
type Nodes interface {
	GenerateJobs(ctx context.Context, batch messages.Batch) ([]messages.Job, error)
	ClearMetadata(ctx context.Context, t Time) (actors.Outlook, error)
	Encode(ctx context.Context, t Time, full bool) error
	WriteState(ctx context.Context) ([]journal.StateFile, error)
	ClearCheckpointData(t Time)
}

// Leader adds to the nodes what only the leader does: deciding on and committing checkpoints.
// It implements [actors.Graph].
type Leader struct {
	Nodes
	Log *journal.Log // nil without a checkpoint

	full bool // of the checkpoint that is set aside
}

// EncodeState implements [actors.Graph].
func (l *Leader) EncodeState(ctx context.Context, t Time) error {
	l.full = l.Log != nil && l.Log.WantsFull()
	return l.Encode(ctx, t, l.full)
}

// WriteCheckpoint makes what EncodeState set aside the checkpoint of batch t.
func (l *Leader) WriteCheckpoint(ctx context.Context, t Time) error {
	files, err := l.WriteState(ctx)
	if err == nil {
		err = l.Log.Checkpoint(ctx, t, l.full, files)
	}
	if err != nil {
		return fmt.Errorf("dstream: writing the checkpoint: %w", err)
	}
	return nil
}
