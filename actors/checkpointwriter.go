package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// CheckpointWriterConfig configures a [CheckpointWriter]. A job without a checkpoint needs only Env.
type CheckpointWriterConfig struct {
	Env
	// Executors has one for each node. They write their state, and Commit then makes those files the checkpoint.
	Executors []*actor.PID
	Commit    func(ctx context.Context, all messages.StateWritten) error
	// Write is for a job with a [Graph] instead, or with no checkpoint. It makes durable what EncodeState
	// set aside for time t.
	Write func(ctx context.Context, t messages.Time) error
}

// CheckpointWriter writes checkpoints while later batches run. The sender awaits one answer before
// it asks for the next. A batch that has not completed needs no write: the tracker's log already
// holds all that its replay takes.
func CheckpointWriter(cfg CheckpointWriterConfig) *actor.Props {
	return props("the checkpoint writer", cfg.Env, func(s *shell) func(actor.Context) {
		return (&checkpointWriter{shell: s, cfg: cfg}).receive
	})
}

type checkpointWriter struct {
	*shell
	cfg CheckpointWriterConfig

	from    *actor.PID
	awaited int                   // executors
	all     messages.StateWritten // the sum of their answers
}

func (w *checkpointWriter) receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case messages.DoCheckpoint:
		if m.Completed {
			w.begin(ctx.Sender(), m)
		}
	case messages.StateWritten:
		if w.awaited == 0 || m.Time != w.all.Time {
			return
		}
		if m.Err != nil {
			w.awaited = 0
			w.send(w.from, messages.CheckpointWritten{Time: m.Time, Err: m.Err})
			return
		}
		w.all.Files = append(w.all.Files, m.Files...)
		w.all.Changed += m.Changed
		w.all.Live += m.Live
		w.awaited--
		if w.awaited == 0 {
			all := w.all
			w.finish(func(ctx context.Context) error { return w.cfg.Commit(ctx, all) })
		}
	case answer:
		w.send(m.to, m.message)
	}
}

func (w *checkpointWriter) begin(from *actor.PID, request messages.DoCheckpoint) {
	w.from, w.awaited, w.all = from, len(w.cfg.Executors), messages.StateWritten{Time: request.Time}
	switch {
	case w.awaited > 0:
		for _, executor := range w.cfg.Executors {
			w.send(executor, messages.WriteState{Time: request.Time})
		}
	case w.cfg.Write != nil:
		w.finish(func(ctx context.Context) error { return w.cfg.Write(ctx, request.Time) })
	default:
		w.send(from, messages.CheckpointWritten{Time: request.Time})
	}
}

func (w *checkpointWriter) finish(write func(context.Context) error) {
	from, t := w.from, w.all.Time
	w.background(write, func(err error) any { return answer{from, messages.CheckpointWritten{Time: t, Err: err}} })
}
