package kafka_test

import (
	"crypto/tls"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/internal/testing/certtest"
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

// refused checks that a source and a sink both end the job at their first try.
func refused(t *testing.T, brokers []string, message string, options ...kgo.Opt) {
	r := newJob(t).read(kafka.SourceConfig{Brokers: brokers, Topics: []string{"t"}, Options: options})
	var err error
	kafkatest.Await(t, "the first failure", func() bool {
		err = r.Advance(1)
		return err != nil || r.Context().Stats().Restarts > 0
	})
	require.ErrorContains(t, err, message)
	assert.ErrorContains(t, newJob(t).write(kafka.SinkConfig{Brokers: brokers, Topic: "t", Options: options}).batch("a"), message)
}

func TestAWrongWayToConnectEndsTheJob(t *testing.T) {
	id, stranger := certtest.New(t).Config, certtest.New(t).Config
	mutual := id.Clone()
	mutual.ClientAuth, mutual.ClientCAs = tls.RequireAndVerifyClientCert, id.RootCAs
	for name, c := range map[string]struct {
		broker  []kfake.Opt
		client  []kgo.Opt
		message string
	}{
		"unknown authority": {[]kfake.Opt{kfake.TLS(id)}, []kgo.Opt{kgo.DialTLSConfig(stranger)}, "unknown authority"},
		"no certificate": {
			[]kfake.Opt{kfake.TLS(mutual)}, []kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: id.RootCAs})}, "certificate required",
		},
		"no TLS":       {[]kfake.Opt{kfake.TLS(id)}, nil, "add kgo.DialTLSConfig"},
		"needless TLS": {nil, []kgo.Opt{kgo.DialTLSConfig(id), kgo.DialTimeout(time.Second)}, "does not use TLS"},
		"no login":     {[]kfake.Opt{kfake.EnableSASL(), kfake.Superuser("PLAIN", "job", "secret")}, nil, "add kgo.SASL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, err := kfake.NewCluster(append(c.broker, kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))...)
			require.NoError(t, err)
			defer broker.Close()
			refused(t, broker.ListenAddrs(), c.message, append(c.client, kgo.RequestRetries(0))...)
		})
	}
}

// A proxy whose broker is down hangs up just as a broker does that expects another protocol.
func TestAProxyThatHangsUpIsAwaited(t *testing.T) {
	t.Parallel()
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer proxy.Close()
	serving.Go(func() {
		for {
			conn, err := proxy.Accept()
			if err != nil {
				return
			}
			conn.Close()
		}
	})
	for _, options := range [][]kgo.Opt{nil, {kgo.DialTLSConfig(certtest.New(t).Config)}} {
		r := newJob(t).read(kafka.SourceConfig{
			Brokers: []string{proxy.Addr().String()}, Topics: []string{"t"}, Options: append(options, kgo.RequestRetries(0)),
		})
		r.until("a second try", func() bool { return r.Context().Stats().Restarts > 1 })
		require.NoError(t, r.Close())
	}
}
