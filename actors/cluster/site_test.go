package cluster

import (
	"log"
	"net"
	"net/url"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/mesh"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

var etcdURL string

func TestMain(m *testing.M) { goleak.VerifyTestMain(withEtcd{m}) }

type withEtcd struct{ *testing.M }

func (m withEtcd) Run() int {
	dir, err := os.MkdirTemp("", "etcd")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	server, err := startEtcd(dir, func(*embed.Config) {})
	if err != nil {
		log.Print(err)
		return 1
	}
	defer server.Close()
	etcdURL = "http://" + server.Clients[0].Addr().String()
	return m.M.Run()
}

func startEtcd(dir string, change func(*embed.Config)) (*embed.Etcd, error) {
	cfg, anyPort := embed.NewConfig(), []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	cfg.Dir, cfg.UnsafeNoFsync, cfg.ZapLoggerBuilder = dir, true, embed.NewZapLoggerBuilder(zap.NewNop())
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls, cfg.ListenPeerUrls, cfg.AdvertisePeerUrls = anyPort, anyPort, anyPort, anyPort
	cfg.InitialCluster, cfg.EnableGRPCGateway = cfg.InitialClusterFromName(cfg.Name), false
	change(cfg)
	server, err := embed.StartEtcd(cfg)
	if err == nil {
		<-server.Server.ReadyNotify()
	}
	return server, err
}

// inProcess is a Config whose nodes have a localCarrier. The tests of examples/cluster cover the real one.
type inProcess Config

func (c inProcess) Open(host mesh.Host) (mesh.Node, error) { return open(Config(c), host, startLocal) }

// localCarrier serves the streams of records as the real one does, and hands envelopes over in memory.
type localCarrier struct {
	listener net.Listener
	server   *grpc.Server
	inbox    chan *wrapperspb.BytesValue
	closed   chan struct{}
}

var carriers sync.Map // by address

func startLocal(bind *net.TCPAddr, n *node) (carrier, error) {
	listener, err := net.ListenTCP("tcp", bind)
	if err != nil {
		return nil, err
	}
	c := &localCarrier{listener, grpc.NewServer(n.serving()...), make(chan *wrapperspb.BytesValue, 4096), make(chan struct{})}
	carriers.Store(listener.Addr().String(), c)
	go func() { _ = c.server.Serve(listener) }() // until close
	go func() {
		for {
			select {
			case sealed := <-c.inbox:
				n.deliver(sealed)
			case <-c.closed:
				return
			}
		}
	}()
	return c, nil
}

func (c *localCarrier) port() int { return c.listener.Addr().(*net.TCPAddr).Port }

func (c *localCarrier) send(address string, sealed *wrapperspb.BytesValue) {
	if to, ok := carriers.Load(address); ok {
		to.(*localCarrier).inbox <- sealed
	}
}

func (c *localCarrier) close() {
	carriers.Delete(c.listener.Addr().String())
	c.server.Stop()
	close(c.closed)
}

// site is one job's name and checkpoint. Each node has a clock of its own, and the leader's makes the batches.
type site struct {
	t        *testing.T
	interval time.Duration
	config   Config
	store    dstream.Option
}

var sites atomic.Int64

func newSite(t *testing.T, interval time.Duration) *site {
	return &site{
		t: t, interval: interval, store: dstream.WithStorage(unlocked{storage.Dir(vfstest.NewMem(), "checkpoint")}),
		config: Config{Etcd: []string{etcdURL}, Name: strconv.FormatInt(sites.Add(1), 10), Address: "127.0.0.1:0", Lease: time.Minute},
	}
}

// unlocked hides that a store is a directory, which a single process would lock.
type unlocked struct{ dstream.Storage }

// node returns a node that has not started. It is gone by the end of the test.
func (s *site) node() *streamtest.Pipeline {
	p := streamtest.New(s.interval, s.store, dstream.WithWorkers(2), dstream.WithCluster(inProcess(s.config)))
	s.t.Cleanup(func() { require.NoError(s.t, p.Crash()) })
	return p
}

// start builds and starts n nodes, and returns the first, which leads, with what build gave for it.
func start[T any](s *site, n int, build func(*streamtest.Pipeline) T) (leader *streamtest.Pipeline, result T) {
	for range n {
		p := s.node()
		if built := build(p); leader == nil {
			leader, result = p, built
		}
		require.NoError(s.t, p.Start())
	}
	return leader, result
}
