package mqtt_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/mqtt"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/certtest"
)

// script is a broker that gives each connection the same answers.
type script struct {
	tls     *tls.Config
	refusal byte     // of the connection
	grant   byte     // of a subscription
	send    []string // after a subscription, to the topic "a"
	hangUp  bool     // after that
	mute    bool     // it hangs up at once
	kept    bool     // it has the session

	frozen            atomic.Bool // it answers no pings
	connections, acks atomic.Int64
}

func (s *script) serve(t *testing.T) mqtt.SourceConfig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	cfg := mqtt.SourceConfig{URL: "mqtt://" + listener.Addr().String(), ClientID: "job", Topics: []string{"a"}}
	if s.tls != nil {
		listener, cfg.URL, cfg.TLS = tls.NewListener(listener, s.tls), "mqtts://"+listener.Addr().String(), s.tls
	}
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { s.converse(conn) })
		}
	})
	return cfg
}

func (s *script) converse(conn net.Conn) {
	defer conn.Close()
	for !s.mute {
		request, err := packets.ReadPacket(conn)
		if err != nil {
			return
		}
		switch request.Type { // a failed write shows at the next read
		case packets.CONNECT:
			s.connections.Add(1)
			_, _ = (&packets.Connack{ReasonCode: s.refusal, SessionPresent: s.kept, Properties: &packets.Properties{}}).WriteTo(conn)
		case packets.SUBSCRIBE:
			_, _ = (&packets.Suback{PacketID: request.PacketID(), Reasons: []byte{s.grant}, Properties: &packets.Properties{}}).WriteTo(conn)
			for i, text := range s.send {
				_, _ = (&packets.Publish{Topic: "a", QoS: 1, PacketID: uint16(i + 1), Payload: []byte(text), Properties: &packets.Properties{}}).WriteTo(conn)
			}
			if s.hangUp {
				return
			}
		case packets.PINGREQ:
			if !s.frozen.Load() {
				_, _ = (&packets.Pingresp{}).WriteTo(conn)
			}
		case packets.PUBACK:
			s.acks.Add(1)
		case packets.DISCONNECT:
			return
		}
	}
}

// failingBlocks is a checkpoint that cannot store the message "unlucky".
type failingBlocks struct{ dstream.Storage }

func (s failingBlocks) Put(ctx context.Context, name string, data ...[]byte) error {
	return s.Create(ctx, name, data...)
}

func (s failingBlocks) Create(ctx context.Context, name string, data ...[]byte) error {
	if bytes.Contains(bytes.Join(data, nil), []byte("unlucky")) {
		return errors.New("the disk is full")
	}
	return s.Storage.Create(ctx, name, data...)
}

func TestOnlyWhatIsLoggedIsAcknowledged(t *testing.T) {
	s := &script{grant: 1, send: []string{"unlucky", "2"}}
	t.Run("the log fails", func(t *testing.T) { // its end waits for the broker to have read all
		r := read(t, s.serve(t), dstream.WithStorage(failingBlocks{storage.Scratch(t.TempDir())}))
		assert.ErrorContains(t, r.failure(), "the disk is full")
	})
	require.Zero(t, s.acks.Load())

	r := read(t, s.serve(t))
	require.NoError(t, r.Start())
	require.Eventually(t, func() bool { return s.acks.Load() == 2 }, patience, time.Millisecond)
	require.NoError(t, r.Crash())
	readOn(t, r.Redeploy(), (&script{grant: 1, kept: true}).serve(t)).expect("unlucky", "2")
}

func TestASessionThatIsLostUnderARunningJobEndsIt(t *testing.T) {
	s := &script{grant: 1, hangUp: true}
	cfg := s.serve(t)
	err := read(t, cfg).failure()
	assert.ErrorIs(t, err, mqtt.ErrExpired)
	assert.ErrorContains(t, err, "set SkipExpired")

	cfg.SkipExpired = true
	r := read(t, cfg)
	assert.NoError(t, r.until(func() bool { return strings.Contains(r.log.String(), "going on past a gap") }))
}

func TestTwoSourcesShareAJob(t *testing.T) {
	first := read(t, (&script{grant: 1, send: []string{"1"}}).serve(t))
	cfg := (&script{grant: 1, send: []string{"2"}}).serve(t)
	cfg.ClientID = "another"
	second := readOn(t, first.Pipeline, cfg)
	first.expect("1")
	second.expect("2")
}

func TestAMessageLargerThanTheBudgetArrives(t *testing.T) {
	large := strings.Repeat("x", 1<<20)
	cfg := (&script{grant: 1, send: []string{large, "after"}}).serve(t)
	read(t, cfg, dstream.WithCheckpoint(t.TempDir()), dstream.WithMemory(64<<10)).expect(large, "after")
}

func TestABusyBrokerIsAwaited(t *testing.T) {
	r := read(t, (&script{refusal: packets.ConnackServerBusy}).serve(t))
	assert.NoError(t, r.until(func() bool { return r.Context().Stats().Restarts > 1 }))
}

func TestTLS(t *testing.T) {
	id := certtest.New(t).Config
	id.ClientAuth, id.ClientCAs = tls.RequireAndVerifyClientCert, id.RootCAs
	cfg := (&script{tls: id, grant: 1, send: []string{"1"}}).serve(t)
	read(t, cfg).expect("1")
	cfg.TLS = certtest.New(t).Config
	assert.ErrorContains(t, read(t, cfg).failure(), "unknown authority")
	cfg.TLS = &tls.Config{RootCAs: id.RootCAs}
	assert.ErrorContains(t, read(t, cfg).failure(), "certificate required")
	cfg.TLS, cfg.URL = nil, strings.Replace(cfg.URL, "mqtts", "mqtt", 1)
	assert.ErrorContains(t, read(t, cfg).failure(), "the port uses TLS")
}

func TestAProxyThatHangsUpIsAwaited(t *testing.T) {
	for _, scheme := range []string{"mqtt", "mqtts"} {
		cfg := (&script{mute: true}).serve(t)
		cfg.URL = strings.Replace(cfg.URL, "mqtt", scheme, 1)
		r := read(t, cfg)
		assert.NoError(t, r.until(func() bool { return r.Context().Stats().Restarts > 1 }), scheme)
	}
}

func TestARefusalEndsTheJob(t *testing.T) {
	for message, s := range map[string]*script{
		"Username or Password is wrong": {refusal: packets.ConnackBadUsernameOrPassword},
		`the subscription to "a"`:       {grant: packets.SubackNotauthorized},
		"grants only QoS 0":             {grant: 0},
	} {
		r := read(t, s.serve(t))
		assert.ErrorContains(t, r.failure(), message)
		assert.EqualValues(t, 1, s.connections.Load(), message)
	}
}

func TestStartNamesAMistake(t *testing.T) {
	for message, change := range map[string]func(*mqtt.SourceConfig){
		"URL is neither":     func(c *mqtt.SourceConfig) { c.URL = strings.TrimPrefix(c.URL, "mqtt://") },
		"URL has a login":    func(c *mqtt.SourceConfig) { c.URL = strings.Replace(c.URL, "//", "//job:hunter2@", 1) },
		"URL is not mqtts":   func(c *mqtt.SourceConfig) { c.TLS = new(tls.Config) },
		`ClientID is ""`:     func(c *mqtt.SourceConfig) { c.ClientID = "" },
		"Topics is empty":    func(c *mqtt.SourceConfig) { c.Topics = nil },
		"is no topic filter": func(c *mqtt.SourceConfig) { c.Topics = []string{"a#"} },
		"InFlight is 65536":  func(c *mqtt.SourceConfig) { c.InFlight = 65536 },
		"SessionExpiry is":   func(c *mqtt.SourceConfig) { c.SessionExpiry = -time.Second },
	} {
		cfg := new(script).serve(t)
		change(&cfg)
		err := read(t, cfg).Start()
		require.ErrorContains(t, err, message)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
