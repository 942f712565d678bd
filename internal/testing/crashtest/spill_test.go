package crashtest

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/streamtest"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/messages"
)

const (
	budget     = 64 << 10
	spillLimit = 1 << 20
)

// quarter returns record number i, of which four about fill the budget and each makes a block.
func quarter(i int) string { return fmt.Sprintf("%04d", i) + strings.Repeat("x", budget/4) }

// pushQuarters pushes n records, which must not have to wait for a batch.
func pushQuarters(t *testing.T, in *dstream.Pusher[string], n int) (sent []string) {
	patient, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for i := range n {
		sent = append(sent, quarter(i))
		require.NoError(t, in.Push(patient, sent[i]))
	}
	return sent
}

func bytesUnder(t *testing.T, dir string) (total int64) {
	require.NoError(t, filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := e.Info(); err == nil && !e.IsDir() { // a temporary file may have been renamed
			total += info.Size()
		}
		return nil
	}))
	return total
}

func TestInputPastTheBudgetSpillsAndIsReadBackInOrder(t *testing.T) {
	dir := t.TempDir()
	p := streamtest.New(time.Second, dstream.WithMemory(budget), dstream.WithSpill(dir, spillLimit), dstream.WithWorkers(3))
	records, in := dstream.NewPush[string](p.Context())
	out := streamtest.Record(records)
	require.NoError(t, p.Start())
	for i := range 3 { // together they pass the limit, so a batch has to free its share
		sent := pushQuarters(t, in, 40)
		require.Greater(t, bytesUnder(t, dir), int64(30*budget/4))
		require.NoError(t, p.Advance(1))
		require.Equal(t, sent, out.Batches()[i])
		require.Zero(t, bytesUnder(t, dir))
	}
	require.NoError(t, p.Close())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestTheDiskLimitCountsStoredBytes(t *testing.T) {
	type reading struct{ AFieldWhoseNameTakesFarMoreThanItsValue int8 }
	dir, block := t.TempDir(), make([]reading, 1<<10)
	store := &intake.Store{Budget: intake.NewBudget(4 << 10), SpillLimit: spillLimit, Scratch: storage.Scratch(dir)}
	format := intake.Records(raw.TypeFor[reading]())
	buffer := intake.NewBuffer(intake.BufferConfig{Context: ctx, Budget: store.Budget, Format: format})
	var seq uint64
	for buffer.Add(ctx, format.Load(raw.Erase(block)), intake.Refuse) == nil {
		sealed, _ := buffer.Take(true)
		seq++
		sealed[0].Info.ID.Seq = seq
		require.NoError(t, store.Put(ctx, []messages.PutBlock{{Info: sealed[0].Info, Block: sealed[0].Block}}))
	}
	require.LessOrEqual(t, bytesUnder(t, dir), int64(spillLimit))
	require.Greater(t, bytesUnder(t, dir), int64(spillLimit*9/10))
}

func TestWithACheckpointInputSpillsToTheLogUpToTheLimit(t *testing.T) {
	m, out := newMachine(t), newTable()
	records, in := dstream.NewPush[string](m.deploy(dstream.WithMemory(budget), dstream.WithSpill(t.TempDir(), spillLimit)))
	records.WriteTo(out)
	m.start()
	for second := range int64(3) {
		var sent []string
		for err := error(nil); err == nil; {
			if err = in.TryPush(ctx, quarter(len(sent))); err == nil {
				sent = append(sent, quarter(len(sent)))
			} else {
				require.ErrorIs(t, err, dstream.ErrFull)
			}
		}
		require.InDelta(t, (spillLimit+budget)/(budget/4), len(sent), 2)
		if second == 2 {
			m.cutPower()
		}
		m.advance(1)
		require.Equal(t, sent, out.rows[second+1])
	}
}

func TestInputStaysInMemoryWhileItCannotSpill(t *testing.T) {
	dir, logged := t.TempDir(), new(bytes.Buffer)
	p := streamtest.New(time.Second, dstream.WithMemory(budget), dstream.WithSpill(dir, spillLimit),
		dstream.WithLogger(slog.New(slog.NewTextHandler(logged, nil))))
	records, in := dstream.NewPush[string](p.Context())
	out := streamtest.Record(records)
	require.NoError(t, p.Start())
	folders, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(folders[0]))
	require.NoError(t, os.WriteFile(folders[0], nil, 0o600))

	sent := pushQuarters(t, in, 3)
	require.NoError(t, p.Advance(1))
	require.NoError(t, p.Close())
	require.Equal(t, sent, out.Records())
	require.Equal(t, 1, strings.Count(logged.String(), "cannot spill"))
}

func TestWhatAKilledJobHadSpilledIsRemovedByTheNext(t *testing.T) {
	dir := t.TempDir()
	abandoned, foreign := filepath.Join(dir, "millrace-spill-1"), filepath.Join(dir, "photos")
	for _, folder := range []string{abandoned, foreign} {
		require.NoError(t, storage.Scratch(folder).Put(ctx, "blocks-0-1-0", []byte("data")))
	}
	p := streamtest.New(time.Second, dstream.WithSpill(dir, spillLimit))
	streamtest.Record(streamtest.Batches[int](p))
	require.NoError(t, p.Start())
	require.NoError(t, p.Close())
	require.NoDirExists(t, abandoned)
	require.DirExists(t, foreign)
}
