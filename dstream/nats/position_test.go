package nats

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/codec"
)

func TestPositionVersion1(t *testing.T) {
	want := position{
		Version: 1, Created: 1700000000000000001, Next: 43, Subjects: []string{"in.a", "in.b.>"},
		Messages: 7, Last: 41, LastTime: 1700000060000000002,
	}
	c, err := codec.For[position]()
	require.NoError(t, err)
	written, err := c.Append(nil, &want)
	require.NoError(t, err)
	fixture, err := os.ReadFile("testdata/v1/position.cbor")
	require.NoError(t, err)
	assert.Equal(t, fixture, written)
	var got position
	require.NoError(t, c.Decode(fixture, &got))
	assert.Equal(t, want, got)

	got.Version++
	_, err = got.diverged(t.Context(), openStream{})
	assert.ErrorIs(t, err, dstream.ErrNewerFormat)
}
