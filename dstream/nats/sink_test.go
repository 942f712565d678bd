package nats_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/nats"
	"github.com/millrace/millrace/dstream/streamtest"
)

const ledger = "OUT-millrace-ledger"

var commit = dstream.Commit{Job: "5f0c8d2e", Output: "out", Time: time.UnixMilli(1700000000123), Epoch: 3}

func asID(text string, _ time.Time) (string, nats.Message) {
	return text, nats.Message{Subject: "out.a", Data: []byte(text)}
}

// recovered returns sink, ready to be called without a job.
func recovered(t *testing.T, sink dstream.Sink[string], c dstream.Commit) dstream.Sink[string] {
	t.Cleanup(func() { require.NoError(t, sink.(io.Closer).Close()) })
	_, err := sink.Recover(t.Context(), c)
	require.NoError(t, err)
	return sink
}

// write runs a job without a checkpoint that gives sink one batch.
func write(sink dstream.Sink[string], rows ...string) (dstream.Stats, error) {
	p := streamtest.New(time.Second)
	streamtest.Batches(p, rows).WriteTo(sink)
	err := errors.Join(p.Advance(1), p.Close())
	return p.Context().Stats(), err
}

func TestRecordedBatchIsNotSentAgain(t *testing.T) {
	b, calls := newBroker(t), 0
	build := func(p *streamtest.Pipeline) *streamtest.Pipeline {
		streamtest.Batches(p, []string{"a", "b"}, nil, []string{"c"}).WriteTo(nats.Sink(b.to(),
			func(text string, at time.Time) (string, nats.Message) {
				calls++ // a new id each time, so that the stream drops nothing
				return fmt.Sprint(calls), nats.Message{Subject: "out.a", Data: fmt.Append(nil, text, at.Unix())}
			}))
		return p
	}
	p := build(streamtest.New(time.Second, dstream.WithCheckpoint(t.TempDir())))
	require.NoError(t, errors.Join(p.CrashInBatch(), p.Advance(2), p.Close()))

	fresh := build(p.Redeploy(dstream.WithCheckpoint(t.TempDir())))
	assert.ErrorIs(t, fresh.Advance(1), dstream.ErrSinkMismatch)
	require.NoError(t, b.DeleteStream(t.Context(), ledger))
	assert.ErrorIs(t, p.Advance(1), dstream.ErrSinkMismatch)
	assert.Equal(t, []string{"a1", "b1", "c3"}, b.texts("OUT"))
}

// interrupted has a process store "a" and "b", and fail on "c".
func interrupted(t *testing.T, b *broker, window time.Duration) dstream.Sink[string] {
	cfg := out
	cfg.Duplicates, cfg.MaxMsgs, cfg.Discard = window, 2, jetstream.DiscardNew
	b.create(cfg)
	sink := recovered(t, nats.Sink(b.to(), asID), commit)
	require.ErrorContains(t, sink.Write(t.Context(), commit, []string{"a", "b", "c"}), "maximum messages exceeded")
	cfg.MaxMsgs = -1
	b.create(cfg)
	return sink
}

func TestInterruptedBatchIsCompletedInAnotherOrder(t *testing.T) {
	b := newBroker(t)
	interrupted(t, b, time.Hour)
	b.stop()
	b.start()
	require.NoError(t, recovered(t, nats.Sink(b.to(), asID), commit).Write(t.Context(), commit, []string{"c", "b", "a"}))
	assert.Equal(t, []string{"a", "b", "c"}, b.texts("OUT"))
}

func TestPastTheDuplicateWindow(t *testing.T) {
	for name, want := range map[string][]string{"a retry": {"a", "b", "c"}, "a restart": {"a", "b", "a", "b", "c"}} {
		t.Run(name, func(t *testing.T) {
			const window = 100 * time.Millisecond
			b := newBroker(t)
			sink := interrupted(t, b, window)
			b.stop() // so that the server forgets at its start, and not by a timer
			time.Sleep(window)
			b.start()
			if name == "a restart" {
				sink = nats.Sink(b.to(), asID)
			}
			require.NoError(t, recovered(t, sink, commit).Write(t.Context(), commit, []string{"a", "b", "c"}))
			assert.Equal(t, want, b.texts("OUT"))
		})
	}
}

func TestSinkOutlivesTheServer(t *testing.T) {
	b := newBroker(t)
	var rows []string
	for i := range 1200 {
		rows = append(rows, fmt.Sprint(i))
	}
	restarted := false
	stats, err := write(nats.Sink(b.to(), func(text string, at time.Time) (string, nats.Message) {
		if text == "1000" && !restarted {
			restarted = true
			b.stop()
			b.start()
		}
		return asID(text, at)
	}), rows...)
	require.NoError(t, err)
	assert.Positive(t, stats.Restarts)
	assert.Equal(t, rows, b.texts("OUT"))
}

func TestIDsStayDistinctAndHeadersStayTheUsers(t *testing.T) {
	b := newBroker(t)
	ids := []string{"a", "a ", " a", "a%20", "a b", "a\nb", "a\r\nTrace: 2", " "}
	header := natsgo.Header{"Trace": {"1"}, jetstream.MsgIDHeader: {"old"}, jetstream.ExpectedLastSeqHeader: {"99"}}
	_, err := write(nats.Sink(b.to(), func(id string, _ time.Time) (string, nats.Message) {
		return id, nats.Message{Subject: "out.a", Data: []byte(id), Header: header}
	}), append(ids, "a")...)
	require.NoError(t, err)
	assert.Equal(t, ids, b.texts("OUT"))
	assert.Equal(t, "old", header.Get(jetstream.MsgIDHeader))
	m, err := b.stream("OUT").GetMsg(t.Context(), 7)
	require.NoError(t, err)
	assert.Equal(t, []string{"1"}, m.Header["Trace"])
}

func TestSuccessorFencesItsPredecessor(t *testing.T) {
	b, next := newBroker(t), commit
	next.Epoch++
	zombie := recovered(t, nats.Sink(b.to(), asID), commit)
	require.NoError(t, recovered(t, nats.Sink(b.to(), asID), next).Write(t.Context(), next, []string{"a"}))
	assert.ErrorContains(t, zombie.Write(t.Context(), commit, []string{"a"}), "wrong last sequence")
	_, err := zombie.Recover(t.Context(), commit)
	assert.ErrorIs(t, err, dstream.ErrFenced)
	assert.Equal(t, []string{"a"}, b.texts("OUT"))
}

func TestSinkMistakeEndsTheJob(t *testing.T) {
	b := newBroker(t)
	small := out
	small.MaxMsgSize = 1000
	b.create(small)
	b.create(jetstream.StreamConfig{Name: "SILENT", NoAck: true})
	with := func(stream, ledger string) dstream.Sink[string] {
		cfg := b.to()
		cfg.Stream, cfg.Ledger = stream, ledger
		return nats.Sink(cfg, asID)
	}
	giving := func(id, subject string, size int) dstream.Sink[string] {
		return nats.Sink(b.to(), func(string, time.Time) (string, nats.Message) {
			return id, nats.Message{Subject: subject, Data: make([]byte, size)}
		})
	}
	for want, sink := range map[string]dstream.Sink[string]{
		"create it":                with("ABSENT", ""),
		"must acknowledge":         with("SILENT", ""),
		"also the Ledger":          with("OUT", "OUT"),
		"must take the subjects":   with("OUT", "IN"),
		"is nil":                   nats.Sink[string](b.to(), nil),
		"an empty id":              giving("", "out.a", 1),
		`the subject "in.a"`:       giving("1", "in.a", 1),
		`the subject "out.*"`:      giving("1", "out.*", 1),
		`the subject "out"`:        giving("1", "out", 1),
		"invalid subject":          giving("1", "out.a b\r\n", 1),
		"exceeds maximum allowed":  giving("1", "out.a", 2000),
		"maximum payload exceeded": giving("1", "out.a", 2<<20),
	} {
		stats, err := write(sink, "a")
		assert.ErrorContains(t, err, want)
		assert.Zero(t, stats.Restarts, want)
	}
	assert.Empty(t, append(b.texts("IN"), b.texts("OUT")...))
}

func TestLedgerVersion1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/v1/ledger.json")
	require.NoError(t, err)
	b := newBroker(t)
	sink := recovered(t, nats.Sink(b.to(), asID), commit)
	require.NoError(t, sink.Write(t.Context(), commit, []string{"a"}))
	const subject = "millrace.ledger." + ledger + ".T1VUL291dA" // "OUT/out"
	written, err := b.stream(ledger).GetLastMsgForSubject(t.Context(), subject)
	require.NoError(t, err)
	assert.Equal(t, string(fixture), string(written.Data))

	after := func(entry string) (dstream.Commit, error) {
		b.send(subject, entry)
		return sink.Recover(t.Context(), commit)
	}
	_, err = after(strings.Replace(string(fixture), `"version":1`, `"version":2`, 1))
	assert.ErrorIs(t, err, dstream.ErrNewerFormat)
	_, err = after("hello")
	assert.ErrorIs(t, err, dstream.ErrCorrupt)
	last, err := after(string(fixture))
	require.NoError(t, err)
	assert.Equal(t, commit, last)
}
