package cdc

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/codec"
)

func TestPositionVersion1(t *testing.T) {
	want := cursor{
		Version: 1, System: "7300000000000000001", Slot: "shop", Start: 24_000_000, Taken: 1700000000000001, Row: 3, Rows: 3, LSN: 24_000_512,
		Tables: []shape{{
			Name: "orders", OID: 16400, File: 16410, Member: membership{Entry: 16420, Altered: 750, Owner: 10},
			Columns: []column{{Name: "id", Number: 1, Type: 20, Altered: 740, Default: 16403}},
		}},
	}
	c, err := codec.For[cursor]()
	require.NoError(t, err)
	read := func(file string) (fixture []byte, got cursor) {
		fixture, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, c.Decode(fixture, &got))
		return fixture, got
	}
	_, got := read("testdata/v1/position.cbor")
	assert.Equal(t, want, got)

	want.Tables[0].Key = []string{"id"}
	fixture, got := read("testdata/v1/mirror-position.cbor")
	assert.Equal(t, want, got)
	written, err := c.Append(nil, &want)
	require.NoError(t, err)
	assert.Equal(t, fixture, written)
	assert.NoError(t, got.checkVersion())

	got.Version++
	assert.ErrorIs(t, got.checkVersion(), dstream.ErrNewerFormat)
}
