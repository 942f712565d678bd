package actors

import (
	"context"

	"github.com/millrace/millrace/messages"
)

// Graph is a program's streams and outputs, for a [JobGenerator] that calls them itself instead of asking
// executors. The methods that take a context are called one at a time, never while a job runs, and may
// run user code.
type Graph interface {
	// GenerateJobs returns the jobs that make up a batch.
	GenerateJobs(ctx context.Context, batch messages.Batch) ([]messages.Job, error)
	// ClearMetadata drops what only the completed batch of time t needed.
	ClearMetadata(ctx context.Context, t messages.Time) (Outlook, error)
	// EncodeState sets aside what has changed up to batch t, for the CheckpointWriter to write.
	EncodeState(ctx context.Context, t messages.Time) error
	// ClearCheckpointData says that no batch up to t will run again. It must not block.
	ClearCheckpointData(t messages.Time)
}

// Outlook says which later batches a graph needs. A zero time stands for none.
type Outlook struct {
	// Due is the next tick that must not be skipped, as a window has data to report.
	Due messages.Time
	// Unreported is the next tick at which a window would report data that it has not yet.
	Unreported messages.Time
	// Wanted is the next tick at which a window would report again, or a timer would fire. It is skipped
	// only by a job that cannot catch up otherwise.
	Wanted messages.Time
}

// graphWorker is a Graph as the only worker.
type graphWorker struct{ Graph }

func (g graphWorker) BuildBatch(ctx context.Context, request messages.BuildBatch) ([]messages.Job, error) {
	return g.GenerateJobs(ctx, request.Batch)
}

func (g graphWorker) EncodeState(ctx context.Context, request messages.EncodeState) error {
	return g.Graph.EncodeState(ctx, request.Time)
}

// WriteState has nothing to do, since the CheckpointWriter's own Write does it.
func (graphWorker) WriteState(context.Context) (messages.StateWritten, error) {
	return messages.StateWritten{}, nil
}
