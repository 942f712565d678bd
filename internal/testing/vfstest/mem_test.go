package vfstest_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/journal/vfs"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

// write makes a file with a synced part and an unsynced part.
func write(t *testing.T, disk vfs.FS, path, synced, unsynced string) {
	t.Helper()
	file, err := disk.Create(path)
	require.NoError(t, err)
	_, err = file.Write([]byte(synced))
	require.NoError(t, err)
	require.NoError(t, file.Sync())
	_, err = file.Write([]byte(unsynced))
	require.NoError(t, err)
	require.NoError(t, file.Close())
}

func contents(t *testing.T, disk vfs.FS, dir string) map[string]string {
	t.Helper()
	names, err := disk.ReadDir(dir)
	require.NoError(t, err)
	found := map[string]string{}
	for _, name := range names {
		data, err := disk.Read(filepath.Join(dir, name), 0, -1)
		require.NoError(t, err)
		found[name] = string(data)
	}
	return found
}

func TestMemBehavesLikeOS(t *testing.T) {
	for _, disk := range []vfs.FS{vfs.OS, vfstest.NewMem()} {
		dir := filepath.Join(t.TempDir(), "x", "y")
		at := func(name string) string { return filepath.Join(dir, name) }
		_, err := disk.Create(at("a"))
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.NoError(t, disk.MkdirAll(at("sub")))
		write(t, disk, at("a"), "A", "a")
		write(t, disk, at("b"), "B", "b")
		_, err = disk.Create(at("a"))
		require.ErrorIs(t, err, fs.ErrExist)
		require.ErrorIs(t, disk.Link(at("a"), at("b")), fs.ErrExist)
		require.NoError(t, disk.Link(at("a"), at("c")))
		require.NoError(t, disk.Rename(at("b"), at("a")))
		require.ErrorIs(t, disk.Remove(at("b")), fs.ErrNotExist)
		require.NoError(t, disk.SyncDir(dir))
		assert.Equal(t, map[string]string{"a": "Bb", "c": "Aa"}, contents(t, disk, dir))
	}
}

func unsyncedDisk(t *testing.T) *vfstest.Mem {
	disk := vfstest.NewMem()
	write(t, disk, "kept", "safe", "12")
	write(t, disk, "removed", "back", "")
	require.NoError(t, disk.SyncDir("."))
	require.NoError(t, disk.Remove("removed"))
	write(t, disk, "unnamed", "gone", "")
	return disk
}

func TestCrashForgetsWhatWasNotSynced(t *testing.T) {
	disk := unsyncedDisk(t)
	assert.EqualValues(t, 14, disk.BytesWritten())
	assert.EqualValues(t, 10, disk.BytesHeld())
	disk.Crash()
	assert.Equal(t, map[string]string{"kept": "safe", "removed": "back"}, contents(t, disk, "."))
}

func TestSeededCrashReachesEveryOutcomeAndRepeats(t *testing.T) {
	outcomes := map[string]bool{}
	for seed := range uint64(100) {
		disk, twin := unsyncedDisk(t), unsyncedDisk(t)
		disk.CrashSeeded(seed)
		twin.CrashSeeded(seed)
		found := contents(t, disk, ".")
		require.Equal(t, found, contents(t, twin, "."))
		outcomes[found["kept"]+found["removed"]+found["unnamed"]] = true
	}
	assert.Len(t, outcomes, 3*2*2)
}

func TestCrashVoidsLocksAndOpenFiles(t *testing.T) {
	disk := vfstest.NewMem()
	stale, err := disk.Lock("lock")
	require.NoError(t, err)
	file, err := disk.Create("open")
	require.NoError(t, err)
	disk.Crash()

	require.ErrorIs(t, file.Sync(), vfstest.ErrCrashed)
	_, err = disk.Lock("lock")
	require.NoError(t, err)
	require.NoError(t, stale())
	_, err = disk.Lock("lock")
	require.ErrorIs(t, err, vfs.ErrLocked)
}

func TestFailureHitsOnceAndCrashLasts(t *testing.T) {
	disk, full := vfstest.NewMem(), errors.New("full")
	disk.FailAt(2, full)
	require.NoError(t, disk.SyncDir("."))
	require.ErrorIs(t, disk.SyncDir("."), full)
	require.NoError(t, disk.SyncDir("."))

	disk.CrashAt(1)
	require.ErrorIs(t, disk.SyncDir("."), vfstest.ErrCrashed)
	require.ErrorIs(t, disk.SyncDir("."), vfstest.ErrCrashed)
	require.True(t, disk.Down())
	disk.Crash()
	require.NoError(t, disk.SyncDir("."))

	disk.Halt()
	require.ErrorIs(t, disk.SyncDir("."), vfstest.ErrCrashed)
}
