package crashtest

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/vfstest"
)

// interrupted leaves a checkpoint of one word, and two more in the log.
func interrupted(t *testing.T) (*machine, *dstream.Pusher[string], *table) {
	m, out := newMachine(t), newTable()
	in := m.counter(out)
	batch(m, in, "mill")
	m.awaitCount("blocks-", 0)
	require.NoError(t, in.Push(ctx, "mill"))
	require.NoError(t, in.Push(ctx, "race"))
	m.cutPower()
	return m, in, out
}

func TestDamageIsRefusedWithFileAndOffsetAndNeverSkipped(t *testing.T) {
	flip := func(m *machine, name string, data []byte) {
		damaged := bytes.Clone(data)
		damaged[len(data)-1] ^= 1
		m.overwrite(name, damaged)
	}
	cut := func(m *machine, name string, data []byte) { m.overwrite(name, data[:len(data)-1]) }
	remove := func(m *machine, name string, _ []byte) {
		require.NoError(t, storage.Dir(m.disk, checkpointDir).Delete(ctx, name))
	}
	for how, damage := range map[string]func(*machine, string, []byte){"flipped": flip, "cut": cut, "removed": remove} {
		for _, prefix := range []string{"log-", "blocks-", "state-"} {
			t.Run(prefix+how, func(t *testing.T) {
				m, _, out := interrupted(t)
				name, data := m.newest(prefix)
				if prefix == "log-" && how == "removed" {
					name = "log-00000000000000000005" // the last but one, as nothing can tell of a last
					data = []byte(m.files()[name])
				}
				damage(m, name, data)
				before := m.files()
				err := m.Start()
				require.ErrorIs(t, err, dstream.ErrCorrupt)
				require.Regexp(t, checkpointDir+"/"+name+` at offset \d+`, err.Error())
				require.Equal(t, before, m.files())

				m.overwrite(name, data)
				m.advance(1)
				require.Equal(t, rows{1: {"(mill,1)"}, 2: {"(mill,2)", "(race,1)"}}, out.rows)
			})
		}
	}
}

func TestANewerFormatIsRefusedAndLeavesTheFilesAlone(t *testing.T) {
	for _, prefix := range []string{"log-", "blocks-", "state-"} {
		m, _, _ := interrupted(t)
		name, data := m.newest(prefix)
		data[4] = 3
		m.overwrite(name, data)
		before := m.files()
		err := m.Start()
		require.ErrorIs(t, err, dstream.ErrNewerFormat)
		require.ErrorContains(t, err, name+" has version 3 and this program reads up to version 2")
		require.Equal(t, before, m.files())
	}
}

func TestAFullDiskOrFailedFsyncRefusesInputAndLosesNothingAcknowledged(t *testing.T) {
	for op, cause := range map[string]error{"create": syscall.ENOSPC, "write": syscall.ENOSPC, "sync": syscall.EIO, "syncdir": syscall.EIO} {
		t.Run(op, func(t *testing.T) {
			m, out := newMachine(t), newTable()
			in := m.counter(out)
			batch(m, in, "mill")
			require.NoError(t, in.Push(ctx, "mill"))
			m.disk.SetHook(func(o vfstest.Op) error {
				if o.Name == op {
					return cause
				}
				return nil
			})
			require.ErrorIs(t, in.Push(ctx, "refused"), cause)
			err := m.Wait()
			require.ErrorIs(t, err, cause)
			require.ErrorContains(t, err, checkpointDir)
			require.ErrorIs(t, in.Push(ctx, "refused"), dstream.ErrNotRunning)
			require.ErrorIs(t, m.Start(), cause)

			m.cutPower()
			batch(m, in, "mill")
			require.Equal(t, []string{"(mill,1)", "(mill,2)", "(mill,3)"}, out.rows.all())
		})
	}
}

func TestASecondJobOnTheSameDirectoryIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	build := func(p *streamtest.Pipeline) *streamtest.Recording[string] {
		return streamtest.Record(streamtest.Batches(p, []string{"mill"}, []string{"race"}))
	}
	first := streamtest.New(time.Second, dstream.WithCheckpoint(dir))
	out := build(first)
	require.NoError(t, first.Advance(1))

	second := first.Redeploy()
	build(second)
	err := second.Start()
	require.ErrorIs(t, err, dstream.ErrLocked)
	require.ErrorContains(t, err, dir)

	require.NoError(t, first.Advance(1))
	require.Equal(t, []string{"mill", "race"}, out.Records())
	require.NoError(t, first.Close())
	require.NoError(t, second.Start())
	require.NoError(t, second.Close())
}

// unlocked hides that a storage is a directory, so that only the log keeps two jobs apart.
type unlocked struct{ dstream.Storage }

func TestWithoutALockTheLaterJobFencesTheEarlier(t *testing.T) {
	m, out := newMachine(t), newTable()
	shared := dstream.WithStorage(unlocked{storage.Dir(m.disk, checkpointDir)})
	earlier := m.counter(out, shared)
	batch(m, earlier, "mill")
	require.NoError(t, earlier.Push(ctx, "mill"))
	fenced := m.Pipeline

	later := m.counter(out, shared)
	m.start()
	require.ErrorIs(t, earlier.Push(ctx, "refused"), dstream.ErrFenced)
	require.ErrorIs(t, fenced.Wait(), dstream.ErrFenced)
	batch(m, later, "mill")
	require.Equal(t, rows{1: {"(mill,1)"}, 2: {"(mill,2)", "(mill,3)"}}, out.rows)
}

func TestACheckpointPathThatIsAFileIsRefusedByName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	require.NoError(t, os.WriteFile(path, []byte("mine"), 0o600))
	p := streamtest.New(time.Second, dstream.WithCheckpoint(path))
	streamtest.Record(streamtest.Batches[int](p))
	require.ErrorContains(t, p.Start(), path)
}
