package nats_test

import (
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream/nats"
)

// refusesThenSkips shows that a restart of r ends with the message, and goes on under SkipExpired.
func refusesThenSkips(t *testing.T, b *broker, r reading, message string, rest ...string) {
	t.Helper()
	err := r.failure()
	require.ErrorIs(t, err, nats.ErrExpired)
	assert.ErrorContains(t, err, `stream "IN"`)
	assert.ErrorContains(t, err, message)
	assert.ErrorContains(t, err, "set SkipExpired")

	cfg := b.from()
	cfg.SkipExpired = true
	next := readOn(t, r.Redeploy(), cfg)
	next.expect(rest...)
	require.NoError(t, next.Close())
	assert.EqualValues(t, 1, next.Context().Stats().Gaps)
}

// stoppedAfter returns a job that has read the texts and stopped.
func stoppedAfter(t *testing.T, b *broker, texts ...string) reading {
	b.send("in.a", texts...)
	r := read(t, b.from())
	r.expect(texts...)
	require.NoError(t, r.Close())
	return r
}

func TestExpiryOfUnreadMessages(t *testing.T) {
	b := newBroker(t)
	limited := in
	limited.MaxMsgs = 2
	b.create(limited)
	r := stoppedAfter(t, b, "1")
	b.send("in.a", "2", "3", "4", "5")
	refusesThenSkips(t, b, r, "sequences 2 to 3", "4", "5")
}

func TestPurgeThatLeavesNothing(t *testing.T) {
	b := newBroker(t)
	r := stoppedAfter(t, b, "1")
	b.send("in.a", "2", "3")
	require.NoError(t, b.stream("IN").Purge(t.Context()))
	assert.ErrorContains(t, r.failure(), "sequences 2 to 3")
}

func TestRecreatedStream(t *testing.T) {
	b := newBroker(t)
	r := stoppedAfter(t, b, "1")
	require.NoError(t, b.DeleteStream(t.Context(), "IN"))
	b.create(in)
	b.send("in.a", "a", "b")
	refusesThenSkips(t, b, r, "from sequence 2 on, as the stream was deleted", "a", "b")
}

func TestServerRestoredFromAnOlderCopy(t *testing.T) {
	for message, later := range map[string][]string{
		"lost sequences 3 to 3":            {"a"},
		"lost sequence 3, and stored anot": {"a", "b", "c"},
	} {
		t.Run(message, func(t *testing.T) {
			b, backup := newBroker(t), t.TempDir()
			b.send("in.a", "1")
			b.stop()
			require.NoError(t, os.CopyFS(backup, os.DirFS(b.options.StoreDir)))
			b.start()
			b.send("in.a", "2", "3")
			r := read(t, b.from())
			r.expect("1", "2", "3")
			require.NoError(t, r.Close())
			b.stop()
			b.options.StoreDir = backup
			t.Cleanup(b.stop) // before backup is removed
			b.start()
			b.send("in.a", later...)
			refusesThenSkips(t, b, r, message, later...)
		})
	}
}

func TestExpiryOfABatchToReplay(t *testing.T) {
	b := newBroker(t)
	large := strings.Repeat("x", 100_000)
	b.send("in.a", "1", large)
	r := read(t, b.from())
	r.crashHolding(len(large))
	require.NoError(t, b.stream("IN").Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	b.send("in.a", "3")
	refusesThenSkips(t, b, r, "2 messages in sequences 1 to 2, and 1 are left", large, "3")
}

func TestDeletedMessagesDoNotEndTheJob(t *testing.T) {
	b := newBroker(t)
	r := stoppedAfter(t, b, "1")
	b.send("in.a", "2", "deleted", "4", "deleted")
	stream := b.stream("IN")
	for _, sequence := range []uint64{1, 3, 5} {
		require.NoError(t, stream.DeleteMsg(t.Context(), sequence))
	}
	r.expect("1", "2", "4")
	b.send("in.a", "6")
	r.expect("1", "2", "4", "6")
}
