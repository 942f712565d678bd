package nats_test

import (
	"net"
	"sync/atomic"
	"testing"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
)

// lossyLink is a way to a broker that drops its replies while deaf is set.
type lossyLink struct {
	*broker
	deaf atomic.Bool
}

func (l *lossyLink) Dial(network, address string) (net.Conn, error) {
	conn, err := l.broker.Dial(network, address)
	if err != nil {
		return nil, err
	}
	return lossyConn{conn, l}, nil
}

type lossyConn struct {
	net.Conn
	link *lossyLink
}

func (c lossyConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if err != nil || !c.link.deaf.Load() {
			return n, err
		}
	}
}

// caughtUp starts a job that reads all of a stream, and returns a function that runs it until it has a given lag.
func caughtUp(t *testing.T, link *lossyLink) (awaitLag func(want int64)) {
	link.send("in.a", "1")
	cfg := link.from()
	cfg.Options = []natsgo.Option{natsgo.SetCustomDialer(link)}
	r := read(t, cfg)
	listener := r.Context().Listen(nil)
	awaitLag = func(want int64) {
		require.NoError(t, r.until(r.tick, func() bool { return listener.Status().Operators[0].Lag == want }))
	}
	r.expect("1")
	awaitLag(0)
	return awaitLag
}

func TestTheSourceIsBehindWhileRepliesAreLost(t *testing.T) {
	link := &lossyLink{broker: newBroker(t)}
	awaitLag := caughtUp(t, link)
	link.deaf.Store(true)
	awaitLag(1)
}

func TestTheSourceIsBehindUntilItsServerIsBack(t *testing.T) {
	link := &lossyLink{broker: newBroker(t)}
	awaitLag := caughtUp(t, link)
	link.stop()
	awaitLag(1)
	link.start()
	awaitLag(0)
}
