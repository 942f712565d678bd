package kafka

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/codec"
)

func TestPositionVersion2(t *testing.T) {
	want := position{
		TopicID: "AAECAwQFBgcICQoLDA0ODw", Offset: 43, Records: 7, Initial: 3,
		Version: 2, Epoch: 5, EpochStart: 40, Since: 1700000000000, End: 99,
	}
	c, err := codec.For[position]()
	require.NoError(t, err)
	written, err := c.Append(nil, &want)
	require.NoError(t, err)
	fixture, err := os.ReadFile("testdata/v2/position.cbor")
	require.NoError(t, err)
	assert.Equal(t, fixture, written)
	var got position
	require.NoError(t, c.Decode(fixture, &got))
	assert.Equal(t, want, got)

	got.Version++
	_, err = got.upgrade(0)
	assert.ErrorIs(t, err, dstream.ErrNewerFormat)
}
