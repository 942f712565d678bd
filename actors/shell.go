package actors

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/messages"
)

// Env is what the actors of one job share. The zero value works.
type Env struct {
	// Context, once it ends, silences the actors and cancels their goroutines.
	Context context.Context
	// Owner is sent [messages.Failed], [messages.InputEnded], [messages.LastBatchDue] and
	// [messages.BatchCommitted].
	// Without one, a failure is logged.
	Owner *actor.PID
	// Clock defaults to [SystemClock].
	Clock Clock
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Go starts a goroutine. Set it to be able to wait for them.
	Go func(func())
}

func (e Env) withDefaults() Env {
	if e.Context == nil {
		e.Context = context.Background()
	}
	if e.Clock == nil {
		e.Clock = SystemClock()
	}
	if e.Logger == nil {
		e.Logger = slog.Default()
	}
	if e.Go == nil {
		e.Go = func(f func()) { go f() }
	}
	return e
}

// shell is the part that all core actors have in common: failure, goroutines and timers.
type shell struct {
	Env
	name    string
	receive func(actor.Context)

	root   *actor.RootContext
	self   *actor.PID
	cancel context.CancelFunc
}

// props returns the props of an actor whose messages go to the function that build returns.
func props(name string, env Env, build func(*shell) func(actor.Context)) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor {
		s := &shell{Env: env.withDefaults(), name: name}
		s.Context, s.cancel = context.WithCancel(s.Context)
		s.receive = build(s)
		return s
	})
}

func (s *shell) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		s.root, s.self = ctx.ActorSystem().Root, ctx.Self()
	case *actor.Stopping:
		s.cancel()
	}
	if s.Context.Err() != nil {
		return
	}
	err := fault.Catch(s.name, func() error {
		s.receive(ctx)
		return nil
	})
	if err != nil {
		s.fail(err)
	}
}

// fail reports err and silences the actor.
func (s *shell) fail(err error) {
	s.cancel()
	if s.Owner == nil {
		s.Logger.Error("actor failed", "actor", s.name, "error", err)
	}
	s.send(s.Owner, messages.Failed{Err: err})
}

func (s *shell) failf(format string, args ...any) { s.fail(fmt.Errorf(format, args...)) }

// send is a request that does nothing for a nil PID: an absent owner, or a sender that wants no reply.
func (s *shell) send(to *actor.PID, message any) {
	if to != nil {
		s.root.RequestWithCustomSender(to, message, s.self)
	}
}

// post sends the actor a message, from any goroutine, unless it has fallen silent.
func (s *shell) post(message any) {
	if s.Context.Err() == nil {
		s.root.Send(s.self, message)
	}
}

// background runs work on a goroutine and posts the message that result makes of its error.
func (s *shell) background(work func(context.Context) error, result func(error) any) {
	s.Go(func() {
		err := fmt.Errorf("%s: %w", s.name, fault.ErrGoexit)
		defer func() { s.post(result(err)) }()
		err = fault.Catch(s.name, func() error { return work(s.Context) })
	})
}

// at posts a message at time t, unless cancel is called or the actor falls silent first.
func (s *shell) at(t time.Time, message any) (cancel func()) {
	stopTimer := s.Clock.At(t, func() { s.post(message) })
	stopWatching := context.AfterFunc(s.Context, stopTimer)
	return func() {
		stopTimer()
		stopWatching()
	}
}
