// Package actortest has a probe and a manual clock, for testing actors without sleeping.
//
// Begin with [NewProbe]. Spawn the actor under test with the probe's PID in place of a neighbour,
// and write the test as a conversation: [Probe.Send], [Expect], [Probe.Reply]. Every wait has a
// deadline and says what it waited for. Use a probe from the test's goroutine.
package actortest

import (
	"fmt"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// TB is the part of testing.TB that a probe needs.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// maxUnread bounds the messages that a probe holds. One more fails the next expectation.
const maxUnread = 1 << 12

// Probe is an actor that keeps the messages it gets for a test to expect.
type Probe struct {
	// Timeout is how long a wait may take; 10 s by default.
	Timeout time.Duration

	t        TB
	system   *actor.ActorSystem
	pid      *actor.PID
	unread   chan envelope
	overflow atomic.Bool
	sender   *actor.PID // of the message last expected
}

type envelope struct {
	message any
	sender  *actor.PID
}

type watch struct{ pid *actor.PID }

// NewProbe returns a probe in a silent actor system of its own. Both stop with the test.
func NewProbe(t TB) *Probe {
	system := actor.NewActorSystem(
		actor.WithDeadLetterThrottleInterval(time.Millisecond), // its goroutine would outlive the test
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	t.Cleanup(system.Shutdown)
	return NewProbeIn(t, system)
}

// NewProbeIn returns a probe in the given system, such as that of another probe. It stops with the test.
func NewProbeIn(t TB, system *actor.ActorSystem) *Probe {
	p := &Probe{
		Timeout: 10 * time.Second, t: t, system: system,
		unread: make(chan envelope, maxUnread),
	}
	p.pid = p.Spawn(actor.PropsFromFunc(p.receive))
	return p
}

func (p *Probe) receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case *actor.Started, *actor.Stopping, *actor.Stopped, *actor.Touch:
	case watch:
		ctx.Watch(m.pid)
	default:
		select {
		case p.unread <- envelope{m, ctx.Sender()}:
		default:
			p.overflow.Store(true)
		}
	}
}

// PID returns the probe's address.
func (p *Probe) PID() *actor.PID { return p.pid }

// System returns the probe's actor system.
func (p *Probe) System() *actor.ActorSystem { return p.system }

// Spawn starts an actor in the probe's system, and stops it with the test.
func (p *Probe) Spawn(props *actor.Props) *actor.PID {
	pid := p.system.Root.Spawn(props)
	p.t.Cleanup(func() { _ = p.system.Root.StopFuture(pid).Wait() }) // it may have stopped already
	return pid
}

// Send sends a message with the probe as its sender.
func (p *Probe) Send(to *actor.PID, message any) {
	p.system.Root.RequestWithCustomSender(to, message, p.pid)
}

// Reply answers the message that was last expected.
func (p *Probe) Reply(message any) {
	p.t.Helper()
	if p.sender == nil {
		p.t.Fatalf("actortest: cannot reply with %s: the last message had no sender", describe(message))
		return
	}
	p.Send(p.sender, message)
}

// Expect returns the probe's next message, and fails the test unless that is an M.
func Expect[M any](p *Probe) M {
	p.t.Helper()
	wanted := reflect.TypeFor[M]().String()
	got, arrived := p.next(wanted)
	message, ok := got.(M)
	if arrived && !ok {
		p.t.Fatalf("actortest: waited for %s, and got %s", wanted, describe(got))
	}
	return message
}

// Expect fails the test unless the probe's next message equals want.
func (p *Probe) Expect(want any) {
	p.t.Helper()
	if got, arrived := p.next(describe(want)); arrived && !reflect.DeepEqual(got, want) {
		p.t.Fatalf("actortest: waited for %s, and got %s", describe(want), describe(got))
	}
}

// ExpectNothingFrom fails the test if the probe has an unread message once pid has handled all that it
// was sent. It passes a marker through the mailboxes instead of sleeping, so it cannot see what a
// goroutine of the actor has yet to do.
func (p *Probe) ExpectNothingFrom(pid *actor.PID) {
	p.t.Helper()
	// The second marker follows whatever the actor sent itself before the first.
	p.touch(pid, pid, p.pid)
	select {
	case got := <-p.unread:
		p.t.Fatalf("actortest: expected nothing from %s, and got %s", pid.Id, describe(got.message))
	default:
	}
}

// Watch has the probe sent an *actor.Terminated when pid stops.
func (p *Probe) Watch(pid *actor.PID) {
	p.t.Helper()
	p.Send(p.pid, watch{pid})
	p.touch(p.pid)
}

func (p *Probe) touch(pids ...*actor.PID) {
	p.t.Helper()
	for _, pid := range pids {
		if err := p.system.Root.RequestFuture(pid, &actor.Touch{}, p.Timeout).Wait(); err != nil {
			p.t.Fatalf("actortest: waited up to %v for %s to work through its mailbox: %v", p.Timeout, pid.Id, err)
		}
	}
}

func (p *Probe) next(wanted string) (message any, arrived bool) {
	p.t.Helper()
	timeout := time.NewTimer(p.Timeout)
	defer timeout.Stop()
	if p.overflow.Load() {
		p.t.Fatalf("actortest: waited for %s, but more than %d messages went unread", wanted, maxUnread)
		return nil, false
	}
	select {
	case got := <-p.unread:
		p.sender = got.sender
		return got.message, true
	case <-timeout.C:
		p.t.Fatalf("actortest: waited %v for %s, and got nothing", p.Timeout, wanted)
		return nil, false
	}
}

func describe(message any) string { return fmt.Sprintf("%T%+[1]v", message) }
