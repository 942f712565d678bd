package nats_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/nats"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestAMessageThatLooksLikeAStatusIsRead(t *testing.T) {
	b := newBroker(t)
	cfg := in
	cfg.AllowDirect = true
	b.create(cfg)
	r := read(t, b.from())
	var want []string
	for _, status := range []string{"100", "404", "408", "409", "503", "shipped"} {
		require.NoError(t, b.Conn().PublishMsg(&natsgo.Msg{Subject: "in.a", Header: natsgo.Header{"Status": {status}}}))
		want = append(want, "")
		require.NoError(t, r.until(r.tick, func() bool { return len(r.texts()) == len(want) || r.Context().Stats().Restarts > 0 }))
		require.Equal(t, want, r.texts(), status)
		assert.Equal(t, status, r.got.Records()[len(want)-1].Header.Get("Status"))
		require.NoError(t, r.Close()) // the next start looks this message up
	}
	large := strings.Repeat("x", 100_000)
	b.send("in.a", large)
	r.expect(append(want, large)...)
	assert.Zero(t, r.Context().Stats().Restarts)
}

func TestOrdersToTheServerAreNotForwarded(t *testing.T) {
	b := newBroker(t)
	from, to := in, out
	from.AllowRollup, from.AllowMsgTTL, to.AllowRollup, to.AllowMsgTTL = true, true, true, true
	b.create(from)
	b.create(to)
	b.send("out.a", "kept")
	_, err := b.PublishMsg(t.Context(), &natsgo.Msg{Subject: "in.a", Data: []byte("copied"), Header: natsgo.Header{
		"Nats-Rollup": {"all"}, "Nats-TTL": {"1h"}, "Trace": {"1"},
	}})
	require.NoError(t, err)

	p := streamtest.New(time.Second)
	messages := nats.Source(p.Context(), b.from())
	dstream.Map(messages, func(m nats.Message) nats.Message {
		header := maps.Clone(m.Header)
		header.Set("Nats-TTL", "2h")
		return nats.Message{Subject: "out.a", Data: m.Data, Header: header}
	}).WriteTo(nats.Sink(b.to(), func(m nats.Message, at time.Time) (string, nats.Message) { return fmt.Sprint(at.Unix()), m }))
	r := reading{p, t, streamtest.Record(messages)}
	r.expect("copied")
	require.NoError(t, p.Close())
	assert.Equal(t, "all", r.got.Records()[0].Header.Get("Nats-Rollup"))

	require.Equal(t, []string{"kept", "copied"}, b.texts("OUT"))
	m, err := b.stream("OUT").GetMsg(t.Context(), 2)
	require.NoError(t, err)
	m.Header.Del("Nats-Msg-Id")
	m.Header.Del("Nats-Expected-Stream")
	assert.Equal(t, natsgo.Header{"Trace": {"1"}, "Nats-TTL": {"2h"}}, m.Header, "the job's own order stands")
}
