//go:build integration

package mqtt_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/mqtt"
)

// broker is the MQTT server of scripts/servers, with topics that no other test has.
type broker struct {
	t         testing.TB
	cfg       mqtt.SourceConfig
	prefix    string
	publisher *paho.Client
}

func newBroker(t testing.TB) *broker {
	url, name := os.Getenv("MILLRACE_MQTT"), rand.Text()[:10]
	require.NotEmpty(t, url, `run "scripts/servers start mqtt" and eval "$(scripts/servers env)"`)
	b := &broker{t: t, prefix: name + "/", cfg: mqtt.SourceConfig{URL: url, ClientID: name, Topics: []string{name + "/#"}}}
	b.connect()
	return b
}

func (b *broker) connect() {
	b.publisher = b.client(&paho.Connect{CleanStart: true}, paho.ClientConfig{})
}

// client returns a connected client that lasts no longer than the test.
func (b *broker) client(request *paho.Connect, cfg paho.ClientConfig) *paho.Client {
	conn, err := net.Dial("tcp", strings.TrimPrefix(b.cfg.URL, "mqtt://"))
	require.NoError(b.t, err)
	cfg.Conn = packets.NewThreadSafeConn(conn)
	client := paho.NewClient(cfg)
	_, err = client.Connect(b.t.Context(), request)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { _ = client.Disconnect(&paho.Disconnect{}) })
	return client
}

func (b *broker) publish(p paho.Publish) {
	p.Topic = b.prefix + p.Topic
	_, err := b.publisher.Publish(b.t.Context(), &p)
	require.NoError(b.t, err)
}

func (b *broker) send(topic string, texts ...string) {
	for _, text := range texts {
		b.publish(paho.Publish{Topic: topic, QoS: 1, Payload: []byte(text)})
	}
}

// subscribed returns a job that has received the retained message "0", and so has its subscription.
func (b *broker) subscribed(t *testing.T, options ...dstream.Option) reading {
	b.publish(paho.Publish{Topic: "a", QoS: 1, Retain: true, Payload: []byte("0")})
	r := read(t, b.cfg, options...)
	r.expect("0")
	return r
}

func numbers(from, to int) (texts []string) {
	for n := from; n < to; n++ {
		texts = append(texts, fmt.Sprint(n))
	}
	return texts
}

func TestIntegrationEveryFieldAndQoSArrives(t *testing.T) {
	b := newBroker(t)
	r := b.subscribed(t)
	assert.True(t, r.Records()[0].Retained)
	b.publish(paho.Publish{Topic: "b", QoS: 2, Payload: []byte("\xff"), Properties: &paho.PublishProperties{
		ContentType: "x", ResponseTopic: "r", CorrelationData: []byte{1}, User: paho.UserProperties{{Key: "k", Value: "v"}},
	}})
	b.publish(paho.Publish{Topic: "b"})
	r.expect("0", "\xff", "")
	got := r.Records()[1]
	assert.NotZero(t, got.Received)
	assert.Equal(t, mqtt.Message{
		Topic: b.prefix + "b", Payload: []byte("\xff"), Received: got.Received,
		ContentType: "x", ResponseTopic: "r", CorrelationData: []byte{1}, Properties: []mqtt.Property{{Key: "k", Value: "v"}},
	}, got)
}

func TestIntegrationStopsUnderLoadBringEachMessageOnce(t *testing.T) {
	b := newBroker(t)
	b.cfg.InFlight = 16
	r := b.subscribed(t, dstream.WithCheckpoint(t.TempDir()), dstream.WithMemory(64<<10))
	require.NoError(t, r.Close())
	b.send("a", numbers(1, 3000)...)
	for len(r.Records()) < 3000 {
		had := len(r.Records())
		require.NoError(t, r.until(func() bool { return len(r.Records()) > min(had+100, 2999) }))
		require.NoError(t, r.Close())
	}
	assert.Equal(t, numbers(0, 3000), r.texts())
}

func TestIntegrationCrashesLoseNothing(t *testing.T) {
	b := newBroker(t)
	b.cfg.InFlight = 16
	r := b.subscribed(t, dstream.WithCheckpoint(t.TempDir()), dstream.WithMemory(64<<10))
	require.NoError(t, r.Crash())
	b.send("a", numbers(1, 3000)...)
	var first []string
	crashes := 1
	for ; len(first) < 3000; crashes++ {
		had := len(r.Records())
		require.NoError(t, r.until(func() bool { return len(r.Records()) > had+100 || r.texts()[len(r.Records())-1] == "2999" }))
		require.NoError(t, r.Crash())
		seen := map[string]bool{}
		first = nil
		for _, m := range r.Records() {
			if text := string(m.Payload); seen[text] {
				require.True(t, m.Redelivered, text)
			} else {
				seen[text], first = true, append(first, text)
			}
		}
		require.Equal(t, numbers(0, len(first)), first)
	}
	assert.LessOrEqual(t, len(r.Records()), 3000+crashes*b.cfg.InFlight)
}

func TestIntegrationARemovedTopicIsNotReceived(t *testing.T) {
	b := newBroker(t)
	b.cfg.Topics = []string{b.prefix + "a", b.prefix + "b"}
	r := b.subscribed(t)
	require.NoError(t, r.Close())
	b.send("b", "no")
	b.send("a", "1")
	b.cfg.Topics = b.cfg.Topics[:1]
	readOn(t, r.Redeploy(), b.cfg).expect("1")
}

// forget has the broker drop the job's session, as its expiry would.
func (b *broker) forget() {
	client := b.client(&paho.Connect{ClientID: b.cfg.ClientID, CleanStart: true}, paho.ClientConfig{})
	require.NoError(b.t, client.Disconnect(&paho.Disconnect{}))
}

func TestIntegrationASessionThatIsLostWhileTheJobIsDownEndsEveryRestart(t *testing.T) {
	b := newBroker(t)
	r := b.subscribed(t)
	require.NoError(t, r.Close())
	b.forget()
	b.send("a", "missed")
	for range 2 {
		r = readOn(t, r.Redeploy(), b.cfg)
		require.ErrorIs(t, r.failure(), mqtt.ErrExpired)
	}

	skipping := b.cfg
	skipping.SkipExpired = true
	r = readOn(t, r.Redeploy(), skipping)
	require.NoError(t, r.until(func() bool { return len(r.Records()) > 0 })) // "0" is retained, and the subscription is new
	assert.Contains(t, r.log.String(), "going on past a gap")
	require.NoError(t, r.Close())
	b.send("a", "1")
	r = readOn(t, r.Redeploy(), b.cfg)
	require.NoError(t, r.until(func() bool { return slices.Contains(r.texts(), "1") }))
}

func TestIntegrationAnotherClientIDNeedsTheOldSessionDropped(t *testing.T) {
	b := newBroker(t)
	r := b.subscribed(t)
	require.NoError(t, r.Close())
	old := "MQTT " + b.cfg.ClientID + " session"
	b.cfg.ClientID += "2"
	assert.ErrorIs(t, readOn(t, r.Redeploy(), b.cfg).Start(), dstream.ErrIncompatible)
	readOn(t, r.Redeploy(dstream.WithDroppedState(old)), b.cfg).expect("0")
}

func TestIntegrationNeedlessTLSEndsTheJob(t *testing.T) {
	cfg := newBroker(t).cfg
	cfg.URL = strings.Replace(cfg.URL, "mqtt", "mqtts", 1)
	assert.ErrorContains(t, read(t, cfg).failure(), "the port does not use TLS")
}

func TestIntegrationTheJobOutlastsItsBroker(t *testing.T) {
	b := newBroker(t)
	r := b.subscribed(t)
	output, err := exec.Command(os.Getenv("MILLRACE_SERVERS"), "restart", "mqtt").CombinedOutput()
	require.NoError(t, err, "%s", output)
	b.connect()
	b.send("a", "1")
	r.expect("0", "1")
	assert.Positive(t, r.Context().Stats().Restarts)
}
