package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// ExecutorConfig configures an [Executor].
type ExecutorConfig struct {
	Env
	// Run computes this node's partitions of a job, on as many goroutines as it likes.
	Run func(ctx context.Context, task messages.RunTask) error
}

// Executor runs tasks outside its mailbox and reports their errors, panics included.
func Executor(cfg ExecutorConfig) *actor.Props {
	return props("the executor", cfg.Env, func(s *shell) func(actor.Context) {
		return func(ctx actor.Context) {
			switch m := ctx.Message().(type) {
			case messages.RunTask:
				from := ctx.Sender()
				s.background(
					func(ctx context.Context) error { return cfg.Run(ctx, m) },
					func(err error) any { return answer{from, messages.TaskFinished{Time: m.Time, Job: m.Job, Err: err}} })
			case answer:
				s.send(m.to, m.message)
			}
		}
	})
}

// answer brings a goroutine's result back to the actor, to be sent on.
type answer struct {
	to      *actor.PID
	message any
}
