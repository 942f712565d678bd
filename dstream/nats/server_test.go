package nats_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/nats"
)

const patience = time.Minute

// serve starts a server with JetStream, on a free port unless options has one.
func serve(options server.Options) (*server.Server, error) {
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	options.Host, options.JetStream, options.NoSigs = "127.0.0.1", true, true
	s, err := server.NewServer(&options)
	if err != nil {
		return nil, err
	}
	s.Start()
	if !s.ReadyForConnections(patience) {
		return nil, errors.New("the server did not start")
	}
	return s, nil
}

// broker is an embedded server, and the test's own connection to it. Its port changes when it
// restarts, so clients reach it through Dial.
type broker struct {
	jetstream.JetStream
	t       *testing.T
	options server.Options
	running atomic.Pointer[server.Server]
}

// newBroker starts a server with the streams IN and OUT, for the subjects in.> and out.>.
func newBroker(t *testing.T, changes ...func(*server.Options)) *broker {
	t.Parallel()
	b := &broker{t: t, options: server.Options{StoreDir: t.TempDir()}}
	for _, change := range changes {
		change(&b.options)
	}
	b.start()
	t.Cleanup(b.stop)
	b.create(in)
	b.create(out)
	return b
}

var (
	in  = jetstream.StreamConfig{Name: "IN", Subjects: []string{"in.>"}}
	out = jetstream.StreamConfig{Name: "OUT", Subjects: []string{"out.>"}}
)

func (b *broker) start() {
	s, err := serve(b.options)
	require.NoError(b.t, err)
	b.running.Store(s)
	conn, err := natsgo.Connect(s.ClientURL(), natsgo.UserInfo("admin", "secret"), natsgo.NoReconnect())
	require.NoError(b.t, err)
	b.JetStream, err = jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	require.NoError(b.t, err)
}

func (b *broker) stop() {
	if s := b.running.Swap(nil); s != nil {
		b.Conn().Close()
		s.Shutdown()
		s.WaitForShutdown()
	}
}

func (b *broker) Dial(network, _ string) (net.Conn, error) {
	if s := b.running.Load(); s != nil {
		if address := s.Addr(); address != nil {
			return net.Dial(network, address.String())
		}
	}
	return nil, errors.New("the server is down")
}

func (b *broker) from() nats.SourceConfig {
	return nats.SourceConfig{URL: b.Conn().ConnectedUrl(), Stream: "IN", Options: []natsgo.Option{natsgo.SetCustomDialer(b)}}
}

func (b *broker) to() nats.SinkConfig {
	return nats.SinkConfig{URL: b.from().URL, Stream: "OUT", Options: b.from().Options}
}

func (b *broker) create(cfg jetstream.StreamConfig) {
	_, err := b.CreateOrUpdateStream(context.Background(), cfg)
	require.NoError(b.t, err)
}

func (b *broker) stream(name string) jetstream.Stream {
	stream, err := b.Stream(context.Background(), name)
	require.NoError(b.t, err)
	return stream
}

func (b *broker) send(subject string, texts ...string) {
	for _, text := range texts {
		_, err := b.Publish(context.Background(), subject, []byte(text))
		require.NoError(b.t, err)
	}
}

// texts returns the data of a stream's messages.
func (b *broker) texts(name string) (texts []string) {
	stream := b.stream(name)
	state := stream.CachedInfo().State
	for sequence := max(state.FirstSeq, 1); sequence <= state.LastSeq; sequence++ {
		m, err := stream.GetMsg(context.Background(), sequence)
		require.NoError(b.t, err)
		texts = append(texts, string(m.Data))
	}
	return texts
}
