package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	"github.com/millrace/millrace/internal/mesh"
)

const (
	// pingInterval is the shortest that gRPC allows.
	pingInterval = 10 * time.Second
	// retryDelay is the wait before another try at etcd or at a node.
	retryDelay = 200 * time.Millisecond
	// stopGrace is how long a node that is asked to stop waits for a round in which to do so cleanly.
	stopGrace = 3 * time.Second
)

// reconnect replaces gRPC's backoff, which would grow to two minutes during an outage.
var reconnect = grpc.WithConnectParams(grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second},
	MinConnectTimeout: 5 * time.Second,
})

// node implements mesh.Node. It outlives its sessions, one for each lease, and they their rounds.
type node struct {
	rehearsed bool // it has shown that it can take over from an earlier generation
	retired   sync.Once

	cfg      Config
	host     mesh.Host
	prefix   string // of the job's keys
	address  string
	instance string
	etcd     *clientv3.Client
	carrier  carrier
	session  *session // nil before the first join

	mu      sync.Mutex
	round   *round        // the latest
	entered chan struct{} // closed when round is replaced
}

func open(cfg Config, host mesh.Host, start startCarrier) (mesh.Node, error) {
	cfg = cfg.withDefaults()
	bind, err := cfg.validate()
	if err != nil {
		return nil, err
	}
	n := &node{cfg: cfg, host: host, prefix: "/millrace/" + url.PathEscape(cfg.Name) + "/", entered: make(chan struct{}), instance: rand.Text()}
	// The carrier comes first: Proto.Actor's start races with a gRPC client that is running.
	if n.carrier, err = start(bind, n); err != nil {
		return nil, fmt.Errorf("cluster: %w", err)
	}
	name, port, _ := net.SplitHostPort(cfg.Address) // validate has checked it
	if port == "0" {
		port = strconv.Itoa(n.carrier.port())
	}
	n.address = net.JoinHostPort(name, port)
	n.etcd, err = dialEtcd(cfg)
	if err != nil {
		n.carrier.close()
		return nil, n.etcdError(err)
	}
	return n, nil
}

func dialEtcd(cfg Config) (*clientv3.Client, error) {
	settings := clientv3.Config{
		Endpoints: cfg.Etcd, TLS: cfg.EtcdTLS, Username: cfg.EtcdUser, Password: cfg.EtcdPassword, Logger: zap.NewNop(),
		DialKeepAliveTime: pingInterval, DialKeepAliveTimeout: cfg.Lease, DialOptions: []grpc.DialOption{reconnect},
	}
	if cfg.EtcdUser != "" {
		settings.DialTimeout = etcdPatience // the client logs in at once, and would wait for ever
	}
	return clientv3.New(settings)
}

func (n *node) etcdError(err error) error {
	return fmt.Errorf("cluster: etcd at %v: %w", n.cfg.Etcd, err)
}

// dialing returns the options of a connection to another node.
func (n *node) dialing() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithTransportCredentials(n.cfg.credentials()), grpc.WithNoProxy(), reconnect,
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: n.cfg.Lease}),
	}
}

// serving returns the options of the node's one server, which has both kinds of stream.
func (n *node) serving() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.Creds(n.cfg.credentials()), grpc.MaxRecvMsgSize(maxMessage + 1<<10), grpc.MaxConcurrentStreams(16),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: n.cfg.Lease}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.UnknownServiceHandler(n.serve), grpc.StreamInterceptor(guardStream), grpc.UnaryInterceptor(refuseCall),
	}
}

// current returns the latest round, which may be nil, and a channel that is closed at the next.
func (n *node) current() (*round, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.round, n.entered
}

func (n *node) enter(r *round) {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.entered)
	n.round, n.entered = r, make(chan struct{})
}

// Next implements mesh.Node.
func (n *node) Next(ctx context.Context) (mesh.Round, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Between rounds a node holds no input, so a stop does not wait long for members that do not answer.
	defer context.AfterFunc(n.host.Stopping, func() {
		pause(ctx, stopGrace)
		cancel(&mesh.Dismissal{})
	})()
	for ctx.Err() == nil {
		if last, _ := n.current(); last != nil {
			last.close()
		}
		if err := n.beMember(ctx); err != nil {
			return nil, err
		}
		if v, ok := n.session.nextView(ctx); ok {
			r := newRound(n, n.session, v)
			n.enter(r)
			if r.connect(ctx) {
				return r, nil
			}
		}
	}
	return nil, context.Cause(ctx)
}

// beMember returns once the node has a live session, or else says why it will have none.
func (n *node) beMember(ctx context.Context) error {
	old := n.session
	if old != nil {
		if old.ctx.Err() == nil {
			return nil
		}
		old.watchers.Wait()
		if cause := context.Cause(old.ctx); errors.As(cause, new(*mesh.Dismissal)) {
			return cause
		}
		n.host.Logger.Warn("this node has lost its membership, and will join again", "error", context.Cause(old.ctx))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// A node that is no member holds no input, so a stop has nothing to wait for.
	defer context.AfterFunc(n.host.Stopping, func() { cancel(&mesh.Dismissal{}) })()
	s, err := n.join(ctx, old == nil)
	if err == nil {
		n.session = s
	}
	return err
}

// Close implements mesh.Node.
func (n *node) Close() {
	if n.session != nil {
		n.session.leave()
	}
	if last, _ := n.current(); last != nil {
		last.close()
	}
	_ = n.etcd.Close() // it reports only that it was closed
	n.carrier.close()
}

// pause waits for d, and reports whether ctx has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
