package storage_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/journal/vfs"
	"github.com/millrace/millrace/internal/testing/storagetest"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestContract(t *testing.T) {
	path := func() string { return filepath.Join(t.TempDir(), "not", "there") }
	for name, open := range map[string]func() storage.Storage{
		"OS":      func() storage.Storage { return storage.Dir(vfs.OS, path()) },
		"Mem":     func() storage.Storage { return storage.Dir(vfstest.NewMem(), "not/there") },
		"Scratch": func() storage.Storage { return storage.Scratch(path()) },
	} {
		t.Run(name, func(t *testing.T) { storagetest.Run(t, open) })
	}
}

func TestReadingMakesNoDirectory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent")
	dir := storage.Dir(vfs.OS, path)
	_, err := dir.List(t.Context(), "")
	require.NoError(t, err)
	require.NoError(t, dir.RemoveTemporaries())
	assert.NoDirExists(t, path)
}

func TestSecondHolderIsRefusedByName(t *testing.T) {
	for _, disk := range []vfs.FS{vfs.OS, vfstest.NewMem()} {
		path := filepath.Join(t.TempDir(), "job")
		unlock, err := storage.Dir(disk, path).Lock()
		require.NoError(t, err)
		_, err = storage.Dir(disk, path).Lock()
		require.ErrorIs(t, err, storage.ErrLocked)
		require.ErrorContains(t, err, path)

		require.NoError(t, unlock())
		unlock, err = storage.Dir(disk, path).Lock()
		require.NoError(t, err)
		require.NoError(t, unlock())
	}
}

func TestNamesStayInsideTheDirectory(t *testing.T) {
	dir := storage.Dir(vfstest.NewMem(), "job")
	for _, name := range []string{"", "..", "../other", `a\b`, ".lock"} {
		require.ErrorIs(t, dir.Put(t.Context(), name), fs.ErrInvalid)
		require.ErrorIs(t, dir.Delete(t.Context(), name), fs.ErrInvalid)
	}
}

func TestRemoveTemporariesTakesOnlyOurs(t *testing.T) {
	disk := vfstest.NewMem()
	dir := storage.Dir(disk, "job")
	require.NoError(t, dir.Put(t.Context(), "kept"))
	for _, name := range []string{".millrace-notes.tmp", "notes.tmp"} {
		_, err := disk.Create("job/" + name)
		require.NoError(t, err)
	}
	disk.SetHook(func(op vfstest.Op) error {
		if op.Name == "write" || op.Name == "remove" {
			return errors.New("the disk is failing")
		}
		return nil
	})
	require.Error(t, dir.Put(t.Context(), "interrupted", []byte("x")))
	disk.SetHook(nil)
	names, err := disk.ReadDir("job")
	require.NoError(t, err)
	require.Len(t, names, 4)

	require.NoError(t, dir.RemoveTemporaries())
	names, err = disk.ReadDir("job")
	require.NoError(t, err)
	assert.Equal(t, []string{".millrace-notes.tmp", "kept", "notes.tmp"}, names)
}

func TestPutIsAtomicAndDurableAtEveryCrash(t *testing.T) {
	for n, done := 1, false; !done; n++ {
		for seed := range uint64(16) {
			disk := vfstest.NewMem()
			dir := storage.Dir(disk, "job")
			require.NoError(t, dir.Create(t.Context(), "a", []byte("old")))
			disk.CrashAt(n)
			done = dir.Put(t.Context(), "a", []byte("the "), []byte("new")) == nil
			disk.CrashSeeded(seed)

			allowed := []string{"the new", "old"}
			if done {
				allowed = allowed[:1]
			}
			data, err := dir.Get(t.Context(), "a", 0, -1)
			require.NoError(t, err)
			require.Contains(t, allowed, string(data), "operation %d, seed %d", n, seed)
		}
	}
}
