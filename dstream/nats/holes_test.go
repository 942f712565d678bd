package nats_test

import (
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// expectGaps stops the job, so that its count is final.
func (r reading) expectGaps(want int) {
	r.t.Helper()
	require.NoError(r.t, r.Close())
	assert.EqualValues(r.t, want, r.Context().Stats().Gaps)
}

// await returns once a stream is in a state.
func (b *broker) await(name string, done func(jetstream.StreamState) bool) {
	require.Eventually(b.t, func() bool { return done(b.stream(name).CachedInfo().State) }, patience, 10*time.Millisecond)
}

func TestUnreadMessageOutlivesItsTTL(t *testing.T) {
	b := newBroker(t)
	cfg := in
	cfg.AllowMsgTTL = true
	b.create(cfg)
	r := stoppedAfter(t, b, "1")
	_, err := b.Publish(t.Context(), "in.a", []byte("2"), jetstream.WithMsgTTL(time.Second))
	require.NoError(t, err)
	b.send("in.a", "3")
	b.await("IN", func(s jetstream.StreamState) bool { return s.Msgs == 2 })
	refusesThenSkips(t, b, r, "sequences 2 to 2", "3")
}

func TestPurgeOfASubjectIsCounted(t *testing.T) {
	for name, c := range map[string]struct {
		subjects, later []string
	}{
		"between messages": {later: []string{"4"}},
		"at the end":       {},
		"under a filter":   {subjects: []string{"in.a", "in.purged"}, later: []string{"4"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBroker(t)
			cfg := b.from()
			cfg.Subjects = c.subjects
			b.send("in.a", "1")
			r := read(t, cfg)
			r.expect("1")
			r.expectGaps(0)
			b.send("in.purged", "2", "3")
			b.send("in.a", c.later...)
			require.NoError(t, b.stream("IN").Purge(t.Context(), jetstream.WithPurgeSubject("in.purged")))
			r = readOn(t, r.Redeploy(), cfg)
			require.NoError(t, r.until(r.tick, func() bool { return r.Context().Stats().Gaps > 0 }))
			b.send("in.a", "5")
			r.expect(append(c.later, "5")...)
			r.expectGaps(1)
		})
	}
}

func TestWhatAFilterLeavesOutIsNoGap(t *testing.T) {
	b := newBroker(t)
	b.send("in.other", "deleted before the start")
	b.send("in.a", "1", "deleted once read")
	cfg := b.from()
	cfg.Subjects = []string{"in.a"}
	r := read(t, cfg)
	r.expect("1", "deleted once read")
	require.NoError(t, b.stream("IN").DeleteMsg(t.Context(), 3))
	b.send("in.other", "no")
	b.send("in.a", "2")
	r.expect("1", "deleted once read", "2")
	r.expectGaps(0)
}

// mirror creates a mirror of the subject in.a, and returns a job that has its first position there.
func mirror(t *testing.T, b *broker, maxMessages int64) reading {
	b.create(jetstream.StreamConfig{Name: "MIRROR", MaxMsgs: maxMessages, Mirror: &jetstream.StreamSource{Name: "IN", FilterSubject: "in.a"}})
	cfg := b.from()
	cfg.Stream = "MIRROR"
	r := read(t, cfg)
	require.NoError(t, r.until(r.Start, func() bool { return r.Context().Stats().Buffered > 0 }))
	return r
}

func TestWhatAMirrorLeavesOutIsNoGap(t *testing.T) {
	b := newBroker(t)
	r := mirror(t, b, 0)
	for _, text := range []string{"1", "2"} {
		b.send("in.other", "no", "no")
		b.send("in.a", text)
	}
	r.expect("1", "2")
	r.expectGaps(0)
}

func TestWhatAMirrorMayHaveDroppedIsCounted(t *testing.T) {
	b := newBroker(t)
	r := mirror(t, b, 1)
	b.send("in.a", "1")
	r.expect("1")
	require.NoError(t, r.Close())
	b.send("in.a", "2", "3")
	b.await("MIRROR", func(s jetstream.StreamState) bool { return s.LastSeq == 3 })
	r.expect("1", "3")
	r.expectGaps(1)
}

// bucket returns a function that puts values under one key, and a job that reads them.
func bucket(t *testing.T, b *broker, ttl time.Duration) (func(...string), reading) {
	kv, err := b.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "B", TTL: ttl})
	require.NoError(t, err)
	cfg := b.from()
	cfg.Stream = "KV_B"
	return func(values ...string) {
		for _, value := range values {
			_, err := kv.PutString(t.Context(), "key", value)
			require.NoError(t, err)
		}
	}, read(t, cfg)
}

func TestAReplacedValueIsNoGap(t *testing.T) {
	for _, ttl := range []time.Duration{0, time.Hour} {
		t.Run(ttl.String(), func(t *testing.T) {
			put, r := bucket(t, newBroker(t), ttl)
			put("1")
			r.expect("1")
			require.NoError(t, r.Close())
			put("2", "3", "4")
			r.expect("1", "4")
			r.expectGaps(0)
		})
	}
}

func TestAValueThatIsReplacedBeforeItsReplayIsCounted(t *testing.T) {
	put, r := bucket(t, newBroker(t), 0)
	large := strings.Repeat("x", 100_000)
	put(large)
	r.crashHolding(len(large))
	put("2")
	require.NoError(t, r.Start())
	r.expect("2")
	r.expectGaps(1)
}

func TestAValueThatIsPurgedUnreadIsALoss(t *testing.T) {
	b := newBroker(t)
	put, r := bucket(t, b, time.Hour)
	put("1")
	r.expect("1")
	require.NoError(t, r.Close())
	put("2")
	require.NoError(t, b.stream("KV_B").Purge(t.Context()))
	assert.ErrorContains(t, r.failure(), "sequences 2 to 2")
}

func TestARollupIsNoGap(t *testing.T) {
	b := newBroker(t)
	cfg := in
	cfg.AllowRollup = true
	b.create(cfg)
	r := stoppedAfter(t, b, "1")
	b.send("in.a", "2")
	_, err := b.PublishMsg(t.Context(), &natsgo.Msg{Subject: "in.a", Data: []byte("sum"), Header: natsgo.Header{"Nats-Rollup": {"all"}}})
	require.NoError(t, err)
	r.expect("1", "sum")
	r.expectGaps(0)
}
