package mqtt

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/millrace/millrace/dstream"
)

const (
	// requestTimeout is how long the broker may take to accept a connection, answer or take a write.
	requestTimeout = 10 * time.Second
	// keepAliveSeconds is how often a silent broker is asked whether it is still there.
	keepAliveSeconds = 15
	// farewellTimeout is how long the end of a connection waits for the broker to have read all.
	farewellTimeout = 2 * time.Second
	// groupBytes is about the most that is stored at once.
	groupBytes = 1 << 20
	// atLeastOnce is the QoS of the subscriptions. The broker lowers QoS 2 to it.
	atLeastOnce = 1
)

// connection is one connection to a broker. It never reconnects, so an acknowledgement cannot be taken
// for that of a later connection's message.
type connection struct {
	conn     net.Conn
	client   *paho.Client
	packets  *state.State // the client's record of what is on its way
	pulse    *pulse
	arrivals chan arrival
	closing  chan struct{}
	broken   chan error // holds the first cause
}

type arrival struct {
	Message
	packet uint16 // the id to acknowledge, or 0 for QoS 0
}

// withheldAcks keeps the client from acknowledging. Its own manual mode sends on a timer, and so would
// drop the last acknowledgements at every stop.
type withheldAcks struct{ *state.State }

// Ack implements session.SessionManager.
func (withheldAcks) Ack(*packets.Publish) error { return nil }

// connect also reports whether the broker had the session.
func connect(ctx context.Context, cfg SourceConfig) (*connection, session, error) {
	conn, err := dial(ctx, cfg)
	if err != nil {
		return nil, noSession, diagnose(ctx, cfg, err)
	}
	c := &connection{
		conn: packets.NewThreadSafeConn(conn), packets: state.NewInMemory(), pulse: &pulse{Pinger: paho.NewDefaultPinger()},
		arrivals: make(chan arrival, cfg.InFlight), closing: make(chan struct{}), broken: make(chan error, 1),
	}
	c.client = paho.NewClient(paho.ClientConfig{
		Conn: c.conn, Session: withheldAcks{c.packets}, PacketTimeout: requestTimeout, PingHandler: c.pulse,
		OnPublishReceived:  []func(paho.PublishReceived) (bool, error){c.arrive},
		OnClientError:      func(err error) { c.breakWith(fmt.Errorf("the connection was lost: %w", err)) },
		OnServerDisconnect: func(d *paho.Disconnect) { c.breakWith(dismissal(d)) },
	})
	answer, err := c.client.Connect(ctx, connectRequest(cfg))
	if err != nil {
		_ = c.packets.Close() // it is in memory
		if answer != nil && answer.ReasonCode >= firstFailure {
			return nil, noSession, reasonError("the connection", answer.ReasonCode)
		}
		return nil, noSession, diagnose(ctx, cfg, fmt.Errorf("connecting: %w", err))
	}
	if answer.SessionPresent {
		return c, resumed, nil
	}
	return c, created, nil
}

func dial(ctx context.Context, cfg SourceConfig) (net.Conn, error) {
	address, secure, err := cfg.address()
	if err != nil {
		return nil, dstream.Permanent(err)
	}
	dialer := &net.Dialer{Timeout: requestTimeout}
	if secure {
		return (&tls.Dialer{NetDialer: dialer, Config: cfg.TLS}).DialContext(ctx, "tcp", address)
	}
	return dialer.DialContext(ctx, "tcp", address)
}

func connectRequest(cfg SourceConfig) *paho.Connect {
	expiry := uint32(math.MaxUint32) // never
	if cfg.SessionExpiry > 0 {
		expiry = uint32(min(math.Ceil(cfg.SessionExpiry.Seconds()), math.MaxUint32))
	}
	return &paho.Connect{
		ClientID: cfg.ClientID, KeepAlive: keepAliveSeconds,
		Username: cfg.Username, UsernameFlag: cfg.Username != "", Password: []byte(cfg.Password), PasswordFlag: cfg.Password != "",
		Properties: &paho.ConnectProperties{SessionExpiryInterval: &expiry, ReceiveMaximum: new(uint16(cfg.InFlight)), RequestProblemInfo: true},
	}
}

func (c *connection) breakWith(err error) {
	select {
	case c.broken <- err:
	default:
	}
}

// subscribe asks for retained messages only if the session lacks the subscription, so that they come once.
func (c *connection) subscribe(ctx context.Context, filters []string) error {
	const retainedIfNew = 1
	for _, filter := range filters {
		answer, err := c.client.Subscribe(ctx, &paho.Subscribe{
			Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: atLeastOnce, RetainHandling: retainedIfNew}},
		})
		switch {
		case errors.Is(err, paho.ErrInvalidArguments):
			return dstream.Permanent(err)
		case answer == nil || len(answer.Reasons) != 1:
			return errors.Join(fmt.Errorf("the subscription to %q got no answer", filter), err)
		case answer.Reasons[0] >= firstFailure:
			return reasonError(fmt.Sprintf("the subscription to %q", filter), answer.Reasons[0])
		case answer.Reasons[0] < atLeastOnce:
			return permanentf("the broker grants only QoS 0 for %q, under which a crash loses messages; have it allow QoS 1", filter)
		}
	}
	return nil
}

func (c *connection) arrive(received paho.PublishReceived) (bool, error) {
	select {
	case c.arrivals <- arrival{newMessage(received.Packet), received.Packet.PacketID}:
	case <-c.closing:
	}
	return true, nil
}

// next waits for a message, and returns it with those that are ready after it.
func (c *connection) next(ctx context.Context) (arrivals []arrival, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-c.broken:
		return nil, err
	case first := <-c.arrivals:
		arrivals = append(arrivals, first)
	}
	for ready, size := len(c.arrivals), len(arrivals[0].Payload); ready > 0 && size < groupBytes; ready-- {
		a := <-c.arrivals
		arrivals, size = append(arrivals, a), size+len(a.Payload)
	}
	return arrivals, nil
}

// acknowledge answers the messages in their order, as the protocol demands, and in one write.
func (c *connection) acknowledge(arrivals []arrival) error {
	var acks bytes.Buffer
	for _, a := range arrivals {
		if a.packet == 0 {
			continue
		}
		ack := packets.Puback{PacketID: a.packet, Properties: &packets.Properties{}}
		if _, err := ack.WriteTo(&acks); err != nil {
			return err
		}
	}
	if err := c.write(acks.Bytes()); err != nil {
		return fmt.Errorf("acknowledging: %w", err)
	}
	return nil
}

func (c *connection) write(packed []byte) error {
	if len(packed) == 0 {
		return nil
	}
	defer time.AfterFunc(requestTimeout, func() { c.conn.Close() }).Stop()
	lock := c.conn.(sync.Locker) // the client holds it for each of its own packets
	lock.Lock()
	defer lock.Unlock()
	_, err := c.conn.Write(packed)
	return err
}

// close lets the broker hang up first. Closing a socket that has unread input resets it, and the broker
// would then miss the last acknowledgements.
func (c *connection) close() {
	close(c.closing)
	impatience := time.AfterFunc(farewellTimeout, func() { c.conn.Close() })
	defer impatience.Stop()
	if _, err := (&packets.Disconnect{Properties: &packets.Properties{}}).WriteTo(c.conn); err != nil {
		c.conn.Close()
	}
	<-c.client.Done()
	_ = c.packets.Close() // it is in memory
}
