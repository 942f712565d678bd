package mqtt

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/engine/codec"
)

func TestALoggedEventStillOpens(t *testing.T) {
	want := event{Session: resumed, Message: Message{
		Topic: "a/b", Payload: []byte("\xff1"), Received: time.UnixMilli(1700000000123).UTC(), Retained: true, Redelivered: true,
		ContentType: "text/plain", ResponseTopic: "c", CorrelationData: []byte{7}, Properties: []Property{{"k", "v"}},
	}}
	c, err := codec.For[event]()
	require.NoError(t, err)
	fixture, err := os.ReadFile("testdata/v1/event.cbor")
	require.NoError(t, err)
	var got event
	require.NoError(t, c.Decode(fixture, &got))
	assert.Equal(t, want, got)
}
