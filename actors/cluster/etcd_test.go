package cluster

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/millrace/millrace/internal/mesh"
	"github.com/millrace/millrace/internal/testing/certtest"
)

func etcdClient(t *testing.T, cfg clientv3.Config) *clientv3.Client {
	cfg.Logger = zap.NewNop()
	client, err := clientv3.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestEtcdWithTLSAndAPassword(t *testing.T) {
	id := certtest.New(t)
	server, err := startEtcd(t.TempDir(), func(cfg *embed.Config) {
		secure := []url.URL{{Scheme: "https", Host: "127.0.0.1:0"}}
		cfg.ListenClientUrls, cfg.AdvertiseClientUrls, cfg.BcryptCost = secure, secure, 4
		cfg.ClientTLSInfo.CertFile, cfg.ClientTLSInfo.KeyFile = filepath.Join(id.Dir, "cert.pem"), filepath.Join(id.Dir, "key.pem")
	})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	endpoints := []string{"https://" + server.Clients[0].Addr().String()}

	admin, ctx := etcdClient(t, clientv3.Config{Endpoints: endpoints, TLS: id.Config}), t.Context()
	must := func(_ any, err error) { require.NoError(t, err) }
	for _, name := range []string{"root", "job"} {
		must(admin.UserAdd(ctx, name, "hunter2"))
		must(admin.RoleAdd(ctx, name))
		must(admin.UserGrantRole(ctx, name, name))
	}
	const prefix = "/millrace/words/" // the docs say that this is all a job needs
	must(admin.RoleGrantPermission(ctx, "job", prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(admin.AuthEnable(ctx))

	s := newSite(t, time.Second)
	s.config.Etcd, s.config.EtcdTLS, s.config.Name = endpoints, id.Config, "words"
	s.config.EtcdUser, s.config.EtcdPassword = "job", "hunter2"
	leader, counts := start(s, 2, newCounter)
	require.NoError(t, leader.Advance(1))
	counts.expect(t, 1)

	s.config.EtcdPassword = "wrong"
	refused := s.node()
	newCounter(refused)
	require.ErrorContains(t, refused.Start(), "authentication failed")
}

// line is a way to etcd that can be cut.
type line struct {
	url string
	// While cutting is held, new connections wait.
	cutting sync.Mutex
	conns   []net.Conn
}

func newLine(t *testing.T) *line {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &line{url: "http://" + listener.Addr().String()}
	var relays sync.WaitGroup
	relays.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", strings.TrimPrefix(etcdURL, "http://"))
			if !assert.NoError(t, err) {
				return
			}
			l.cutting.Lock()
			l.conns = append(l.conns, near, far)
			l.cutting.Unlock()
			for to, from := range map[net.Conn]net.Conn{near: far, far: near} {
				relays.Go(func() {
					_, _ = io.Copy(to, from) // until either end is closed
					_ = to.Close()
				})
			}
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	return l
}

// cutAndCompact cuts the line, calls meanwhile, and has etcd forget its history before the line is back.
func (l *line) cutAndCompact(t *testing.T, meanwhile func()) {
	l.cutting.Lock()
	defer l.cutting.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	meanwhile()
	etcd := etcdClient(t, clientv3.Config{Endpoints: []string{etcdURL}})
	var revision int64
	for range 3 {
		put, err := etcd.Put(t.Context(), "/another/program", "")
		require.NoError(t, err)
		revision = put.Header.Revision
	}
	_, err := etcd.Compact(t.Context(), revision, clientv3.WithCompactPhysical())
	require.NoError(t, err)
}

// bare returns a node with no job on it.
func (s *site) bare(etcd string) *node {
	cfg := s.config
	cfg.Etcd = []string{etcd}
	n, err := open(cfg, mesh.Host{Logger: slog.New(slog.DiscardHandler), Stopping: context.Background(), Workers: 1}, startLocal)
	require.NoError(s.t, err)
	s.t.Cleanup(n.Close)
	return n.(*node)
}

// meet returns the first node's round once all of them are in it.
func meet(t *testing.T, nodes ...*node) mesh.Round {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	rounds := make([]mesh.Round, len(nodes))
	var waiting sync.WaitGroup
	for i, n := range nodes {
		waiting.Go(func() {
			for err := error(nil); assert.NoError(t, err) && (rounds[i] == nil || rounds[i].Nodes() != len(nodes)); {
				rounds[i], err = n.Next(ctx)
			}
		})
	}
	waiting.Wait()
	require.NotContains(t, rounds, nil)
	return rounds[0]
}

func TestReconnectAfterCompactionKeepsTheMembershipAndTheRound(t *testing.T) {
	s, l := newSite(t, time.Second), newLine(t)
	n := s.bare(l.url)
	round := meet(t, n)
	_, refreshed := n.session.latest()
	l.cutAndCompact(t, func() {})
	select {
	case <-refreshed:
	case <-n.session.ctx.Done():
	}
	require.NoError(t, context.Cause(n.session.ctx))

	require.NoError(t, s.bare(etcdURL).beMember(t.Context()))
	select {
	case <-round.Newcomer().Done(): // so the watch works again
	case <-round.Context().Done():
	}
	require.NoError(t, context.Cause(round.Context()))
}

func TestChangeThatCompactionHidIsNoticed(t *testing.T) {
	s, l := newSite(t, time.Second), newLine(t)
	first, second := s.bare(l.url), s.bare(etcdURL)
	round, member := meet(t, first), first.session
	l.cutAndCompact(t, func() { require.NoError(t, second.beMember(t.Context())) })
	<-round.Context().Done()
	round = meet(t, first, second)
	assert.Same(t, member, first.session)
	assert.Zero(t, round.Self(), "it still leads")

	l.cutAndCompact(t, func() { second.session.signal(t.Context(), signal{Dismissed: []string{member.key}, Verdict: "go"}) })
	<-member.ctx.Done()
	assert.Equal(t, &mesh.Dismissal{Verdict: "go"}, context.Cause(member.ctx))
}
