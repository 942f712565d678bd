package nats_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/nats"
	"github.com/millrace/millrace/dstream/streamtest"
)

func TestMessagesThatTheStreamRefusesAreSkipped(t *testing.T) {
	b, small := newBroker(t), out
	small.MaxMsgSize = 1000
	b.create(small)
	p := streamtest.New(time.Second)
	rows := streamtest.Batches(p, []string{"a", "", strings.Repeat("x", 500), "b", strings.Repeat("x", 2<<20), "c"})
	rows.WriteTo(nats.Sink(b.to(), asID)).OnError(dstream.Skip)
	require.NoError(t, p.Run(1))
	assert.Equal(t, []string{"a", "b", "c"}, b.texts("OUT"))
	assert.EqualValues(t, 3, p.Context().Stats().Rejected)
}
