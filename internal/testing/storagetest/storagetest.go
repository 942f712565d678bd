// Package storagetest checks an implementation of [storage.Storage] against its contract.
package storagetest

import (
	"bytes"
	"context"
	"io/fs"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/journal/storage"
)

// Run runs the contract as subtests of t. Each call of open must return an empty storage.
func Run(t *testing.T, open func() storage.Storage) {
	t.Run("Empty", func(t *testing.T) { empty(t, open()) })
	t.Run("Ranges", func(t *testing.T) { ranges(t, open()) })
	t.Run("Pieces", func(t *testing.T) { pieces(t, open()) })
	t.Run("PutReplacesAndCreateDoesNot", func(t *testing.T) { replace(t, open()) })
	t.Run("OneCreateWins", func(t *testing.T) { race(t, open()) })
	t.Run("List", func(t *testing.T) { list(t, open()) })
	t.Run("Cancelled", func(t *testing.T) { cancelled(t, open()) })
}

func get(t *testing.T, s storage.Storage, name string, offset, length int64) string {
	t.Helper()
	data, err := s.Get(t.Context(), name, offset, length)
	require.NoError(t, err)
	return string(data)
}

func names(t *testing.T, s storage.Storage, prefix string) []string {
	t.Helper()
	found, err := s.List(t.Context(), prefix)
	require.NoError(t, err)
	return found
}

func empty(t *testing.T, s storage.Storage) {
	assert.Empty(t, names(t, s, ""))
	for _, length := range []int64{-1, 0, 5} {
		_, err := s.Get(t.Context(), "absent", 0, length)
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
	assert.NoError(t, s.Delete(t.Context(), "absent"))
}

func ranges(t *testing.T, s storage.Storage) {
	require.NoError(t, s.Put(t.Context(), "digits", []byte("0123456789")))
	for _, c := range []struct {
		offset, length int64
		want           string
	}{
		{0, -1, "0123456789"}, {7, -1, "789"}, {2, 3, "234"}, {2, 0, ""},
		{8, 1 << 40, "89"}, {10, 1, ""}, {10, -1, ""}, {99, 1, ""},
	} {
		assert.Equal(t, c.want, get(t, s, "digits", c.offset, c.length), "offset %d, length %d", c.offset, c.length)
	}
}

func pieces(t *testing.T, s storage.Storage) {
	data := [][]byte{[]byte("head"), nil, bytes.Repeat([]byte("large"), 100_000)}
	for i := range 30_000 {
		data = append(data, []byte{byte(i), byte(i >> 8), 0})
	}
	require.NoError(t, s.Put(t.Context(), "pieces", data...))
	same := string(bytes.Join(data, nil)) == get(t, s, "pieces", 0, -1)
	assert.True(t, same, "the object differs from its pieces")

	require.NoError(t, s.Create(t.Context(), "none"))
	assert.Empty(t, get(t, s, "none", 0, -1))
}

func replace(t *testing.T, s storage.Storage) {
	require.NoError(t, s.Create(t.Context(), "a", []byte("first")))
	require.ErrorIs(t, s.Create(t.Context(), "a", []byte("second")), fs.ErrExist)
	assert.Equal(t, "first", get(t, s, "a", 0, -1))
	require.NoError(t, s.Put(t.Context(), "a", []byte("3rd")))
	assert.Equal(t, "3rd", get(t, s, "a", 0, -1))
	require.NoError(t, s.Delete(t.Context(), "a"))
	require.NoError(t, s.Create(t.Context(), "a", []byte("fourth")))
	assert.Equal(t, []string{"a"}, names(t, s, ""))
}

func race(t *testing.T, s storage.Storage) {
	errs := make([]error, 8)
	var rivals sync.WaitGroup
	for i := range errs {
		rivals.Go(func() { errs[i] = s.Create(t.Context(), "prize", []byte{byte(i)}) })
	}
	rivals.Wait()
	var winners []byte
	for i, err := range errs {
		if err == nil {
			winners = append(winners, byte(i))
		} else {
			require.ErrorIs(t, err, fs.ErrExist)
		}
	}
	assert.Equal(t, string(winners), get(t, s, "prize", 0, -1))
}

func list(t *testing.T, s storage.Storage) {
	for _, name := range []string{"log-2", "state-1", "log-10", "log-1", "log"} {
		require.NoError(t, s.Put(t.Context(), name, []byte(name)))
	}
	require.NoError(t, s.Delete(t.Context(), "log-1"))
	assert.Equal(t, []string{"log", "log-10", "log-2", "state-1"}, names(t, s, ""))
	assert.Equal(t, []string{"log-10", "log-2"}, names(t, s, "log-"))
	assert.Empty(t, names(t, s, "blocks-"))
}

func cancelled(t *testing.T, s storage.Storage) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, s.Put(ctx, "a", []byte("a")), context.Canceled)
	require.ErrorIs(t, s.Create(ctx, "a", []byte("a")), context.Canceled)
	assert.Empty(t, names(t, s, ""))
}
