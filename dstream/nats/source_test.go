package nats_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/nats"
	"github.com/millrace/millrace/dstream/streamtest"
)

// reading is a checkpointed job that records a source's messages.
type reading struct {
	*streamtest.Pipeline
	t   *testing.T
	got *streamtest.Recording[nats.Message]
}

func read(t *testing.T, cfg nats.SourceConfig, options ...dstream.Option) reading {
	return readOn(t, streamtest.New(time.Second, append(options, dstream.WithCheckpoint(t.TempDir()))...), cfg)
}

func readOn(t *testing.T, p *streamtest.Pipeline, cfg nats.SourceConfig) reading {
	t.Cleanup(func() { assert.NoError(t, p.Crash()) })
	return reading{p, t, streamtest.Record(nats.Source(p.Context(), cfg))}
}

func (r reading) texts() (texts []string) {
	for _, m := range r.got.Records() {
		texts = append(texts, string(m.Data))
	}
	return texts
}

// until takes steps, with pauses in which the server can answer, until done or the job fails.
func (r reading) until(step func() error, done func() bool) error {
	r.t.Helper()
	for deadline, pause := time.Now().Add(patience), time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		require.True(r.t, time.Now().Before(deadline), "gave up waiting, with %d messages", len(r.texts()))
		if err := step(); err != nil {
			return err
		}
		time.Sleep(pause)
	}
	return nil
}

func (r reading) tick() error { return r.Advance(1) }

// expect runs until the job has read as many messages in all as want has, and compares.
func (r reading) expect(want ...string) {
	r.t.Helper()
	require.NoError(r.t, r.until(r.tick, func() bool { return len(r.texts()) >= len(want) }))
	require.Equal(r.t, want, r.texts())
}

func (r reading) failure() error { return r.until(r.tick, func() bool { return false }) }

// crashHolding crashes in a batch that has at least so many bytes of input.
func (r reading) crashHolding(bytes int) {
	require.NoError(r.t, r.Start())
	require.NoError(r.t, r.until(r.Start, func() bool { return r.Context().Stats().Buffered >= int64(bytes) }))
	require.NoError(r.t, r.CrashInBatch())
}

func TestSourceGivesWholeMessagesAndGoesOnFromTheCheckpoint(t *testing.T) {
	b := newBroker(t)
	header := natsgo.Header{"Trace": {"1", "2"}}
	_, err := b.PublishMsg(t.Context(), &natsgo.Msg{Subject: "in.a", Data: []byte("one"), Header: header})
	require.NoError(t, err)
	b.send("in.b", "")
	r := read(t, b.from())
	r.expect("one", "")
	first, err := b.stream("IN").GetMsg(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, nats.Message{Subject: "in.a", Data: []byte("one"), Header: header, Sequence: 1, Timestamp: first.Time.UTC()}, r.got.Records()[0])

	require.NoError(t, r.Crash())
	b.send("in.a", "three")
	r.expect("one", "", "three")
	require.NoError(t, r.Close())
	assert.Zero(t, r.Context().Stats().Restarts)
}

func TestReplayHasTheSameMessagesUnderItsOwnFilter(t *testing.T) {
	b := newBroker(t)
	large := strings.Repeat("x", 100_000)
	b.send("in.a", "a")
	b.send("in.skipped", "no")
	b.send("in.b.1", large)
	cfg := b.from()
	cfg.Subjects = []string{"in.b.*", "in.a"}
	r := read(t, cfg)
	r.crashHolding(len(large))
	require.Equal(t, []string{"a", large}, r.texts())

	b.send("in.a", "no longer")
	b.send("in.skipped", "now")
	cfg.Subjects = []string{"in.skipped"}
	next := readOn(t, r.Redeploy(), cfg)
	next.expect("a", large, "now")
	assert.Equal(t, r.got.Batches()[0], next.got.Batches()[0])
}

func TestSinceAppliesOnlyToAnUnknownStream(t *testing.T) {
	b := newBroker(t)
	b.send("in.a", "old", "new")
	second, err := b.stream("IN").GetMsg(t.Context(), 2)
	require.NoError(t, err)
	cfg := b.from()
	cfg.Since = second.Time
	r := read(t, cfg)
	r.expect("new")
	require.NoError(t, r.Close())

	b.send("in.a", "next")
	cfg.Since = time.Now().Add(time.Hour)
	readOn(t, r.Redeploy(), cfg).expect("next")
}

func TestBacklogIsReadWithinTheBudgetAndTheServersLimit(t *testing.T) {
	const budget = 32 << 10
	b := newBroker(t, func(o *server.Options) { o.JetStreamLimits.MaxRequestBatch = 7 })
	var want []string
	for i := range 200 {
		want = append(want, fmt.Sprintf("%01000d", i))
	}
	want = append(want, strings.Repeat("x", 2*budget), "last")
	b.send("in.a", want...)
	r := read(t, b.from(), dstream.WithMemory(budget))
	r.expect(want...)
	for _, batch := range r.got.Batches() {
		assert.LessOrEqual(t, len(batch), budget/1000+1)
	}
	assert.Zero(t, r.Context().Stats().Restarts)
}

func TestSourceOutlivesTheServerAndItsConsumer(t *testing.T) {
	b := newBroker(t)
	b.send("in.a", "1")
	r := read(t, b.from())
	r.expect("1")
	b.stop()
	require.NoError(t, r.until(r.tick, func() bool { return r.Context().Stats().Restarts > 1 }))
	b.start()
	b.send("in.a", "2")
	r.expect("1", "2")

	stream := b.stream("IN")
	for name := range stream.ConsumerNames(t.Context()).Name() {
		require.NoError(t, stream.DeleteConsumer(t.Context(), name))
	}
	b.send("in.a", "3")
	r.expect("1", "2", "3")
	assert.Zero(t, r.Context().Stats().Gaps)
}

func TestSourceMistakeEndsTheJob(t *testing.T) {
	b := newBroker(t, func(o *server.Options) {
		o.Users = []*server.User{{Username: "admin", Password: "secret"}}
	})
	b.create(jetstream.StreamConfig{Name: "QUEUE", Retention: jetstream.WorkQueuePolicy})
	login := func(password string) func(*nats.SourceConfig) {
		return func(c *nats.SourceConfig) { c.Options = append(c.Options, natsgo.UserInfo("admin", password)) }
	}
	for want, change := range map[string]func(*nats.SourceConfig){
		"URL is empty":            func(c *nats.SourceConfig) { c.URL = "" },
		"URL cannot be parsed":    func(c *nats.SourceConfig) { c.URL = "nats://admin:hunter2%@127.0.0.1" },
		"stream name is required": func(c *nats.SourceConfig) { c.Stream = "" },
		"invalid stream name":     func(c *nats.SourceConfig) { c.Stream = "in.a" },
		"create it":               func(c *nats.SourceConfig) { c.Stream = "in" },
		"policy is WorkQueue":     func(c *nats.SourceConfig) { c.Stream = "QUEUE" },
		"overlap":                 func(c *nats.SourceConfig) { c.Subjects = []string{"in.*", "in.a"} },
		"bad Options":             func(c *nats.SourceConfig) { c.Options = append(c.Options, natsgo.RootCAs("testdata/absent")) },
		"secure connection":       func(c *nats.SourceConfig) { c.Options = append(c.Options, natsgo.Secure()) },
		"Authorization Violation": login("hunter2"),
	} {
		cfg := b.from()
		login("secret")(&cfg)
		change(&cfg)
		err := read(t, cfg).failure()
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
