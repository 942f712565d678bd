package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// CheckpointWriterConfig configures a [CheckpointWriter].
type CheckpointWriterConfig struct {
	Env
	// Write makes durable what [Graph.EncodeState] set aside for time t. It is nil for a job
	// without a checkpoint.
	Write func(ctx context.Context, t messages.Time) error
}

// CheckpointWriter writes checkpoints while later batches run. The sender awaits one answer before
// it asks for the next. A batch that has not completed needs no write: the tracker's log already
// holds all that its replay takes.
func CheckpointWriter(cfg CheckpointWriterConfig) *actor.Props {
	return props("the checkpoint writer", cfg.Env, func(s *shell) func(actor.Context) {
		return func(ctx actor.Context) {
			switch m := ctx.Message().(type) {
			case messages.DoCheckpoint:
				switch from := ctx.Sender(); {
				case !m.Completed:
				case cfg.Write == nil:
					s.send(from, messages.CheckpointWritten{Time: m.Time})
				default:
					s.background(
						func(ctx context.Context) error { return cfg.Write(ctx, m.Time) },
						func(err error) any { return answer{from, messages.CheckpointWritten{Time: m.Time, Err: err}} })
				}
			case answer:
				s.send(m.to, m.message)
			}
		}
	})
}
