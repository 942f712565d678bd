package kafka_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// lossyConn drops the broker's replies while deaf is set.
type lossyConn struct {
	net.Conn
	deaf *atomic.Bool
}

func (c lossyConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if err != nil || !c.deaf.Load() {
			return n, err
		}
	}
}

func TestAPartitionIsBehindWhileItsBrokersRepliesAreLost(t *testing.T) {
	t.Parallel()
	c := fake(t)
	topic := c.Topic(2)
	c.Produce(topic, 0, "a")
	var deaf atomic.Bool
	cfg := from(c, topic)
	cfg.Options = append(cfg.Options, kgo.RequestTimeoutOverhead(10*time.Minute), // so that no error gives the loss away
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return lossyConn{conn, &deaf}, nil
		}))
	r := newJob(t).read(cfg)
	listener := r.Context().Listen(nil)
	lag := func() int64 { return listener.Status().Operators[0].Lag }
	r.await(1)
	r.until("the source to catch up", func() bool { return lag() == 0 })
	deaf.Store(true)
	r.until("both partitions to be behind", func() bool { return lag() == 2 })
}
