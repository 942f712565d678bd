package driver

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/internal/mesh"
)

// link lets one epoch's actors speak to those of other nodes as they do to local ones. Only those that
// it serves can be reached. It is set up before the first message, and does not change afterwards.
type link struct {
	system *actor.ActorSystem
	round  mesh.Round
	fail   func(error)
	// direct gets the messages that are for no actor. It must not block.
	direct func(from int, message any)

	served  map[role]*actor.PID
	roles   map[string]role // of served, by id
	proxies map[place]*actor.PID
}

type place struct {
	node int
	role role
}

func newLink(system *actor.ActorSystem, round mesh.Round, fail func(error)) *link {
	return &link{
		system: system, round: round, fail: fail, direct: func(int, any) {},
		served: map[role]*actor.PID{}, roles: map[string]role{}, proxies: map[place]*actor.PID{},
	}
}

// serve lets other nodes reach an actor of this one, and returns it.
func (l *link) serve(r role, pid *actor.PID) *actor.PID {
	l.served[r], l.roles[pid.Id] = pid, r
	return pid
}

// pid returns an actor of any node. For one of another node, that is a local proxy.
func (l *link) pid(node int, r role) *actor.PID {
	if node == l.round.Self() {
		return l.served[r]
	}
	registry, at := l.system.ProcessRegistry, place{node, r}
	if l.proxies[at] == nil {
		l.proxies[at], _ = registry.Add(proxy{l, at}, registry.NextId()) // the id is new
	}
	return l.proxies[at]
}

// proxy has no mailbox, so what an actor sends to several actors of one node arrives in the order sent.
// The tracker must hear of a receiver before the owner hears that it has started.
type proxy struct {
	*link
	place
}

func (p proxy) SendUserMessage(_ *actor.PID, envelope any) {
	_, message, sender := actor.UnwrapEnvelope(envelope)
	p.send(p.role, p.roles[sender.GetId()], message, p.node)
}

func (proxy) SendSystemMessage(*actor.PID, any) {}
func (proxy) Stop(*actor.PID)                   {}

func (l *link) tell(node int, message any) { l.send(noRole, noRole, message, node) }

func (l *link) send(to, from role, message any, node int) {
	data, err := seal(to, from, message)
	if err != nil {
		l.fail(err)
		return
	}
	l.round.Send(node, data)
}

func (l *link) receive(from int, data []byte) {
	letter, message, err := unseal(data)
	to, sender := l.served[letter.To], l.proxies[place{from, letter.From}]
	switch {
	case err != nil:
		l.fail(malformed(l.round, from, err))
	case letter.To == noRole:
		l.direct(from, message)
	case to == nil || sender == nil:
		l.fail(malformed(l.round, from, fmt.Errorf("its actor %d cannot speak to actor %d", letter.From, letter.To)))
	default:
		l.system.Root.RequestWithCustomSender(to, message, sender)
	}
}

// close returns once no more messages come in.
func (l *link) close() {
	l.round.Listen(func(int, []byte) {})
	for _, pid := range l.proxies {
		l.system.ProcessRegistry.Remove(pid)
	}
}
