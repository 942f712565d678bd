// Package laketest reads a place to its end for tests of formats, and checks a place against its contract.
package laketest

import (
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/dstream/streamtest"
)

// Put writes a file in dir, dated so that it counts as finished, and later than it was.
func Put(t testing.TB, dir, name, content string) {
	t.Helper()
	path, temporary := filepath.Join(dir, name), filepath.Join(dir, ".new")
	then := time.Now().Add(-time.Hour)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(temporary, []byte(content), 0o600))
	require.NoError(t, os.Chtimes(temporary, then, then))
	require.NoError(t, os.Rename(temporary, path))
}

// Read returns the rows of all files in a place, and the reasons for those that are bad.
func Read[T any](t testing.TB, place lake.Place, format lake.Format[T]) (rows []T, reasons []string) {
	t.Helper()
	job := dstream.NewContext(2*time.Millisecond, dstream.WithLogger(slog.New(slog.DiscardHandler)))
	good, bad := lake.Read(job, lake.Input[T]{Place: place, Format: format, OnError: dstream.DeadLetter, Once: true, Poll: 50 * time.Millisecond})
	all, rejected := streamtest.Record(good), streamtest.Record(bad)
	require.NoError(t, job.Run(t.Context()))
	for _, r := range rejected.Records() {
		reasons = append(reasons, r.Reason)
	}
	return all.Records(), reasons
}

// ReadFile is Read for one file with the given content.
func ReadFile[T any](t testing.TB, content string, format lake.Format[T]) (rows []T, reasons []string) {
	t.Helper()
	dir := t.TempDir()
	Put(t, dir, "file", content)
	return Read(t, lake.Dir(dir), format)
}

// Sizes returns the sizes of the files that a walk of folder visits.
func Sizes(t testing.TB, place lake.Place, folder string) map[string]int64 {
	t.Helper()
	sizes := map[string]int64{}
	err := place.Walk(t.Context(), folder, func(name string, size int64, _ time.Time) { sizes[name] = size })
	if err != nil {
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
	return sizes
}

// CheckPlace holds an empty place to the contract.
func CheckPlace(t *testing.T, place lake.Place) {
	const odd = "k=a%2Fb +é&/deep/file"
	ctx := t.Context()
	get := func(name string, offset, length int64) string {
		data, err := place.Get(ctx, name, offset, length)
		require.NoError(t, err)
		return string(data)
	}
	require.NoError(t, place.Put(ctx, "_own/a +b%", []byte("01234"), nil, []byte("56789")))
	for _, name := range []string{"empty", "x/.hidden", "x/_hidden/file", "_ownership"} {
		require.NoError(t, place.Put(ctx, name))
	}
	assert.Equal(t, map[string]int64{"empty": 0}, Sizes(t, place, ""))
	assert.Equal(t, map[string]int64{"_own/a +b%": 10}, Sizes(t, place, "_own"))
	assert.Empty(t, Sizes(t, place, "absent"))

	require.NoError(t, place.Move(ctx, "_own/a +b%", odd))
	require.ErrorIs(t, place.Move(ctx, "_own/a +b%", odd), fs.ErrNotExist)
	assert.Equal(t, map[string]int64{"empty": 0, odd: 10}, Sizes(t, place, ""))
	assert.Equal(t, []string{"0123456789", "234", "89", "", ""},
		[]string{get(odd, 0, -1), get(odd, 2, 3), get(odd, 8, 99), get(odd, 10, 1), get("empty", 0, 1)})

	require.NoError(t, place.Move(ctx, "empty", odd))
	assert.Empty(t, get(odd, 0, -1))
	for range 2 {
		require.NoError(t, place.Delete(ctx, odd))
	}
	_, err := place.Get(ctx, odd, 0, 1)
	require.ErrorIs(t, err, fs.ErrNotExist)
}
