package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// Worker is one node's operators and their state, as its [Executor] sees them. Each method does what the
// message of its name asks. Those that take a context may run user code and wait on I/O. They are called
// one at a time and never while a job runs, except that WriteState runs beside the next batch.
type Worker interface {
	BuildBatch(ctx context.Context, request messages.BuildBatch) ([]messages.Job, error)
	ClearMetadata(ctx context.Context, t messages.Time) (Outlook, error)
	EncodeState(ctx context.Context, request messages.EncodeState) error
	WriteState(ctx context.Context) (messages.StateWritten, error)
	ClearCheckpointData(t messages.Time)
}

// ExecutorConfig configures an [Executor].
type ExecutorConfig struct {
	Env
	// Run computes this node's partitions of a job, on as many goroutines as it likes.
	Run func(ctx context.Context, task messages.RunTask) error
	// Worker is nil if the JobGenerator has a Graph. The executor then only runs tasks.
	Worker Worker
	// BlockManager, if set, is told to release the blocks of each batch that has completed.
	BlockManager *actor.PID
}

// Executor does a node's share of each batch and checkpoint. It works outside its mailbox, and reports
// errors in its replies, panics included.
func Executor(cfg ExecutorConfig) *actor.Props {
	return props("the executor", cfg.Env, func(s *shell) func(actor.Context) {
		var blocks []messages.BlockID // of the batch that is running
		return func(ctx actor.Context) {
			from := ctx.Sender()
			switch m := ctx.Message().(type) {
			case messages.RunTask:
				s.background(
					func(ctx context.Context) error { return cfg.Run(ctx, m) },
					func(err error) any { return answer{from, messages.TaskFinished{Time: m.Time, Job: m.Job, Err: err}} })
			case messages.BuildBatch:
				blocks = make([]messages.BlockID, len(m.Batch.Blocks))
				for i, block := range m.Batch.Blocks {
					blocks[i] = block.ID
				}
			case messages.ClearMetadata:
				if len(blocks) > 0 {
					s.send(cfg.BlockManager, messages.ReleaseBlocks{IDs: blocks})
				}
			case answer:
				s.send(m.to, m.message)
			}
			if cfg.Worker != nil {
				s.serve(cfg.Worker, ctx.Message(), func(reply any) any { return answer{from, reply} })
			}
		}
	})
}

// answer brings a goroutine's result back to the actor, to be sent on.
type answer struct {
	to      *actor.PID
	message any
}

// serve has w do what request asks, if it is one of a worker's, and posts what wrap makes of the reply.
func (s *shell) serve(w Worker, request any, wrap func(reply any) any) {
	switch m := request.(type) {
	case messages.BuildBatch:
		var jobs []messages.Job
		s.background(func(ctx context.Context) (err error) {
			jobs, err = w.BuildBatch(ctx, m)
			return err
		}, func(err error) any { return wrap(messages.BatchBuilt{Time: m.Batch.Time, Jobs: jobs, Err: err}) })
	case messages.ClearMetadata:
		var o Outlook
		s.background(func(ctx context.Context) (err error) {
			o, err = w.ClearMetadata(ctx, m.Time)
			return err
		}, func(err error) any {
			return wrap(messages.MetadataCleared{Time: m.Time, Due: o.Due, Unreported: o.Unreported, Wanted: o.Wanted, Err: err})
		})
	case messages.EncodeState:
		s.background(
			func(ctx context.Context) error { return w.EncodeState(ctx, m) },
			func(err error) any { return wrap(messages.StateEncoded{Time: m.Time, Err: err}) })
	case messages.WriteState:
		var written messages.StateWritten
		s.background(func(ctx context.Context) (err error) {
			written, err = w.WriteState(ctx)
			return err
		}, func(err error) any {
			written.Time, written.Err = m.Time, err
			return wrap(written)
		})
	case messages.ClearCheckpointData:
		w.ClearCheckpointData(m.Time)
		s.post(wrap(messages.CheckpointDataCleared(m)))
	}
}
