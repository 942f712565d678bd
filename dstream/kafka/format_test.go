package kafka_test

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/kafka"
)

func TestLedgerFormat(t *testing.T) {
	fixture, err := os.ReadFile("testdata/v1/ledger.json")
	require.NoError(t, err)
	commit := dstream.Commit{Job: "5f0c8d2e", Output: "out", Time: time.UnixMilli(1700000000000), Epoch: 3}
	c := fake(t)
	c.Create("t", 1)
	sink := kafka.Sink(to(c, "t"))
	defer sink.(io.Closer).Close()
	_, err = sink.Recover(t.Context(), commit)
	require.NoError(t, err)
	require.NoError(t, sink.Write(t.Context(), commit, []kafka.Record{{}}))
	entries := c.Settled("t-millrace-ledger")
	require.Len(t, entries, 1)
	assert.Equal(t, []string{"t/out", string(fixture)}, []string{string(entries[0].Key), string(entries[0].Value)})

	after := func(value string) (dstream.Commit, error) {
		c.Send(&kgo.Record{Topic: "t-millrace-ledger", Key: []byte("t/out"), Value: []byte(value)})
		return sink.Recover(t.Context(), commit)
	}
	_, err = after(`{"version":2,"job":{}}`)
	assert.ErrorIs(t, err, dstream.ErrNewerFormat)
	_, err = after("hello")
	assert.ErrorContains(t, err, `holds "hello", which is no commit`)
	last, err := after(string(fixture))
	require.NoError(t, err)
	assert.Equal(t, commit, last)
}

// The fixture has read "a", and has "b" and the bulky record to replay.
func TestACheckpointWithVersion1PositionsOpensAndGainsEpochs(t *testing.T) {
	d := diverge(t)
	d.leader.Produce("t", 0, "b", bulky)
	r := d.read(t, time.Time{})
	listener := r.Context().Listen(nil)
	require.NoError(t, os.CopyFS(r.checkpoint, os.DirFS("testdata/v1/checkpoint")))
	require.NoError(t, r.Jump(time.Minute))
	assert.Equal(t, []string{"b", bulky}, r.await(2))
	r.until("the source to catch up", func() bool { return listener.Status().Operators[0].Lag == 0 })
	require.NoError(t, r.Close())
	assert.Zero(t, r.Context().Stats().Gaps)

	d.elect(1, "x", "y", "z")
	r.again().expectLoss("the brokers have lost offsets 1 to 2 of partition t-0")
}
