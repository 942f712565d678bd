package kafka_test

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/millrace/millrace/dstream/kafka"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/testing/kafkatest"
)

func TestMistakesEndTheJobByName(t *testing.T) {
	c := kafkatest.Fake(t, kfake.AllowAutoTopicCreation())
	topic := c.Topic(1)
	for message, cfg := range map[string]kafka.SinkConfig{
		"give at least one address":  {Topic: topic},
		`Brokers is [""]`:            {Brokers: []string{""}, Topic: topic},
		"use host:port":              {Brokers: []string{"PLAINTEXT://" + c.Brokers[0]}, Topic: topic},
		"one address each":           {Brokers: []string{strings.Join(c.Brokers, ",")}, Topic: topic},
		`has the topic name ""`:      to(c, ""),
		`has the topic name "a, b"`:  to(c, "a, b"),
		`there is no topic "absent"`: to(c, "absent", kgo.AllowAutoTopicCreation()),
		"has kgo.ConsumeTopics":      to(c, topic, kgo.ConsumeTopics(topic)),
		"has kgo.ManualFlushing":     to(c, topic, kgo.ManualFlushing()),
		"bad Brokers or Options":     to(c, topic, kgo.MaxBufferedRecords(0)),
	} {
		t.Run(message, func(t *testing.T) {
			t.Parallel()
			w := newJob(t).write(cfg)
			assert.ErrorContains(t, w.batch("a"), message)
			assert.Zero(t, w.Context().Stats().Restarts)
			r := newJob(t).read(kafka.SourceConfig{Brokers: cfg.Brokers, Topics: []string{cfg.Topic}, Options: cfg.Options})
			assert.ErrorContains(t, r.failure(), message)
		})
	}
	assert.ErrorContains(t, newJob(t).read(from(c)).failure(), "Topics is empty")
	assert.ErrorContains(t, newJob(t).write(kafka.SinkConfig{Brokers: c.Brokers, Topic: topic, Ledger: topic}).batch("a"), "a topic of its own")
}

func TestBrokersThatAreDownAreNamedAndAwaited(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t, kfake.NumBrokers(1))
	cfg := from(c, c.Topic(1))
	c.Fake.Close()
	r := newJob(t).read(cfg)
	r.until("a warning", func() bool { return strings.Contains(r.log.String(), c.Brokers[0]) })
	assert.NoError(t, r.Close())
}

func TestOptionsCarryTLSAndSASL(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil) // only for its certificate
	defer certified.Close()
	secured, err := kfake.NewCluster(kfake.SeedTopics(1, "t"), kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates}),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "job", "secret"))
	require.NoError(t, err)
	defer secured.Close()
	login := func(password string) []kgo.Opt {
		return []kgo.Opt{
			kgo.DialTLSConfig(certified.Client().Transport.(*http.Transport).TLSClientConfig),
			kgo.SASL(scram.Auth{User: "job", Pass: password}.AsSha256Mechanism()),
		}
	}

	j := newJob(t)
	streamtest.Batches(j.Pipeline, []kafka.Record{{Value: []byte("a")}}).
		WriteTo(kafka.Sink(kafka.SinkConfig{Brokers: secured.ListenAddrs(), Topic: "t", Options: login("secret")}))
	r := j.read(kafka.SourceConfig{Brokers: secured.ListenAddrs(), Topics: []string{"t"}, Options: login("secret")})
	assert.Equal(t, []string{"a"}, r.await(1))
	require.NoError(t, r.Close())

	// The fake hangs up on a wrong password, whereas Kafka first says why.
	secured.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		secured.KeepControl()
		reply := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		reply.ErrorCode = kerr.SaslAuthenticationFailed.Code
		return reply, nil, true
	})
	r.cfg.Options = login("mistyped")
	err = newJob(t).read(r.cfg).failure()
	assert.ErrorIs(t, err, kerr.SaslAuthenticationFailed)
	assert.NotContains(t, err.Error(), "mistyped")
}

func TestARefusedTopicEndsTheJob(t *testing.T) {
	c := fake(t)
	topic := c.Topic(1)
	c.Fake.Fault(kfake.Fault{Topic: topic, Err: kerr.TopicAuthorizationFailed, Count: -1})
	assert.ErrorIs(t, newJob(t).read(from(c, topic)).failure(), kerr.TopicAuthorizationFailed)
	w := newJob(t).write(to(c, topic))
	assert.ErrorIs(t, w.batch("a"), kerr.TopicAuthorizationFailed)
	assert.Zero(t, w.Context().Stats().Restarts)
}
