package cluster

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// carrier runs a node's server and moves its envelopes. It is an interface because several of
// Proto.Actor's Remotes in one process race with each other, and tests want several nodes.
type carrier interface {
	port() int
	// send never blocks.
	send(address string, sealed *wrapperspb.BytesValue)
	close()
}

// startCarrier serves with n.serving, and calls n.deliver and n.disconnected.
type startCarrier func(bind *net.TCPAddr, n *node) (carrier, error)

// inboxName is the only actor that other nodes can reach.
const inboxName = "millrace"

// remoteCarrier has an actor system of its own, so that the job's actors are out of the network's reach.
// Its queues are bounded by the protocol: a block draws on the byte budget until it is acknowledged, and
// every other message awaits an answer or belongs to a batch that does.
type remoteCarrier struct {
	system *actor.ActorSystem
	remote *remote.Remote
	peers  sync.Map // the addresses that it has connections to
}

func startRemote(bind *net.TCPAddr, n *node) (_ carrier, err error) {
	c := &remoteCarrier{system: actor.NewActorSystem(actor.WithDeadLetterRequestLogging(false),
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))}
	_, err = c.system.Root.SpawnNamed(actor.PropsFromFunc(func(ctx actor.Context) {
		if sealed, ok := ctx.Message().(*wrapperspb.BytesValue); ok {
			n.deliver(sealed)
		}
	}), inboxName)
	if err != nil {
		return nil, err
	}
	// gRPC's size limit applies to a whole batch of envelopes, so each goes alone.
	cfg := remote.Configure(bind.String()[:strings.LastIndexByte(bind.String(), ':')], bind.Port,
		remote.WithServerOptions(n.serving()...), remote.WithDialOptions(n.dialing()...),
		remote.WithEndpointWriterBatchSize(1), remote.WithEndpointWriterQueueSize(1024))
	cfg.MaxRetryCount = 1 // a new round is the retry
	c.remote = remote.NewRemote(c.system, cfg)
	defer func() {
		if failure := recover(); failure != nil { // as when the port is taken
			err = fmt.Errorf("%v", failure)
		}
	}()
	c.remote.Start()
	c.system.EventStream.Subscribe(func(event any) {
		if ended, ok := event.(*remote.EndpointTerminatedEvent); ok {
			n.disconnected(ended.Address)
		}
	})
	return c, nil
}

func (c *remoteCarrier) port() int { return int(netip.MustParseAddrPort(c.system.Address()).Port()) }

func (c *remoteCarrier) send(address string, sealed *wrapperspb.BytesValue) {
	c.peers.LoadOrStore(address, nil)
	c.remote.SendMessage(actor.NewPID(address, inboxName), nil, sealed, nil, 0)
}

// close ends each connection itself: a graceful shutdown races, and any other leaves them open.
func (c *remoteCarrier) close() {
	c.remote.Shutdown(false)
	for address := range c.peers.Range {
		c.system.EventStream.Publish(&remote.EndpointTerminatedEvent{Address: address.(string)})
	}
	c.system.Shutdown()
}
