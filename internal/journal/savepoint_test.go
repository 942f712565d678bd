package journal_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/journal/vfs"
	"github.com/millrace/millrace/internal/testing/memstore"
	"github.com/millrace/millrace/messages"
)

// liveJob writes a log as a job does: each batch has one block, and replaces all state.
type liveJob struct {
	t     *testing.T
	store *memstore.Store
	log   *journal.Log
	time  messages.Time
}

func newLiveJob(t *testing.T) *liveJob {
	j := &liveJob{t: t, store: &memstore.Store{}}
	r, err := journal.Recover(t.Context(), j.store)
	require.NoError(t, err)
	j.log, err = r.Claim(t.Context(), journal.Manifest{Job: "job", Interval: 1})
	require.NoError(t, err)
	j.batch()
	return j
}

func (j *liveJob) add(text string) messages.ReceivedBlockInfo {
	at, err := journal.WriteBlocks(j.t.Context(), j.store, j.log.Epoch(), [][][]byte{{[]byte(text)}})
	require.NoError(j.t, err)
	block := messages.ReceivedBlockInfo{ID: messages.BlockID{Stream: text}, Location: at[0]}
	require.NoError(j.t, j.log.Append(j.t.Context(), []messages.TrackerEvent{{Added: &block}}))
	return block
}

func (j *liveJob) allocate() {
	j.time++
	batch := messages.Batch{Time: j.time, Blocks: []messages.ReceivedBlockInfo{j.add(fmt.Sprint("input ", j.time))}}
	require.NoError(j.t, j.log.Append(j.t.Context(), []messages.TrackerEvent{{Allocated: &batch}}))
}

func (j *liveJob) batch() {
	j.allocate()
	section := journal.Section{ToGroup: 1, Entries: 1, Data: journal.AppendEntry(nil, fmt.Append(nil, "state ", j.time), nil)}
	file, err := journal.WriteState(j.t.Context(), j.store, j.log.Epoch(), []journal.Section{section})
	require.NoError(j.t, err)
	require.NoError(j.t, j.log.Checkpoint(j.t.Context(), j.time, true, []journal.StateFile{file}))
	require.NoError(j.t, j.log.Drain(j.t.Context()))
}

// contents returns the keys of a checkpoint's state, and then the texts of its logged input.
func contents(t *testing.T, s storage.Storage) (texts []string) {
	require.NoError(t, journal.Verify(t.Context(), s, nil))
	r, err := journal.RecoverExisting(t.Context(), s)
	require.NoError(t, err)
	for _, file := range r.Manifest.Files {
		sections, err := journal.ReadState(t.Context(), s, file)
		require.NoError(t, err)
		require.NoError(t, sections[0].Each(func(key, _ []byte) error {
			texts = append(texts, string(key))
			return nil
		}))
	}
	for _, batch := range append(r.Batches, messages.Batch{Blocks: r.Unallocated}) {
		for _, block := range batch.Blocks {
			data, err := journal.ReadBlock(t.Context(), s, block.Location)
			require.NoError(t, err)
			texts = append(texts, fmt.Sprintf("%s in %d", data, batch.Time))
		}
	}
	return texts
}

func TestSavepointHasStateAndLoggedInputAndRestoresAsANewJob(t *testing.T) {
	j, saved, restored := newLiveJob(t), &memstore.Store{}, &memstore.Store{}
	j.allocate()
	j.add("waiting")
	want := []string{"state 1", "input 2 in 2", "waiting in 0"}

	described, err := journal.Copy{From: j.store, To: saved}.Save(t.Context(), 77)
	require.NoError(t, err)
	assert.Equal(t, journal.Savepoint{Place: "memory", Taken: 77, Batch: 1, Bytes: described.Bytes}, described)
	assert.Equal(t, want, contents(t, saved))
	assert.Len(t, saved.Ages(""), 4)

	v, err := journal.Copy{From: saved, To: restored}.Restore(t.Context(), false)
	require.NoError(t, err)
	assert.Equal(t, want, contents(t, restored))
	assert.Len(t, saved.Ages(""), 4, "reading a savepoint leaves nothing in it")
	m := v.Manifest
	assert.Zero(t, m.Saved)
	assert.NotEqual(t, "job", m.Job)
	assert.Equal(t, []bool{true, false, true, false}, []bool{m.Shares("job", 2), m.Shares("job", 3), m.Related("job"), m.Related("other")})
}

// overtaking runs a batch, which kills every file, each time that a state file is asked for.
func overtaking(j *liveJob, times int, writable bool) memstore.Link {
	return memstore.Link{Store: j.store, Around: func(_ context.Context, c memstore.Call, do func() error) error {
		if c.Method == "Put" && !writable {
			return fs.ErrPermission
		}
		if c.Method == "Get" && strings.HasPrefix(c.Name, "state-") && times > 0 {
			times--
			j.batch()
		}
		return do()
	}}
}

func TestPinKeepsFilesUntilTheSavepointIsDone(t *testing.T) {
	j, saved := newLiveJob(t), &memstore.Store{}
	var noted []journal.Savepoint
	j.log.OnSavepoint = func(s journal.Savepoint) { noted = append(noted, s) }
	described, err := journal.Copy{From: overtaking(j, 1000, true), To: saved}.Save(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, []string{"state 1"}, contents(t, saved))
	j.batch()
	j.batch()
	assert.Len(t, j.store.Ages("state-"), 1)
	assert.Equal(t, []journal.Savepoint{described}, noted)
}

func TestReaderWhoMayNotPinStartsOver(t *testing.T) {
	j, saved := newLiveJob(t), &memstore.Store{}
	_, err := journal.Copy{From: overtaking(j, 3, false), To: saved}.Save(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, []string{"state 4"}, contents(t, saved))

	_, err = journal.Copy{From: overtaking(j, 1000, false), To: &memstore.Store{}}.Save(t.Context(), 1)
	assert.ErrorContains(t, err, "faster than they can be read")
}

func TestPinLastsAsLongAsItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newLiveJob(t)
		var dead atomic.Bool
		release := journal.Pin(t.Context(), memstore.Link{Store: j.store, Around: func(_ context.Context, _ memstore.Call, do func() error) error {
			if dead.Load() {
				return errors.New("killed")
			}
			return do()
		}})
		defer release()
		run := func(batches int) {
			for range batches {
				time.Sleep(11 * time.Second)
				j.batch()
			}
		}
		run(20)
		assert.Len(t, j.store.Ages("state-"), 21)
		dead.Store(true)
		run(7)
		assert.Len(t, j.store.Ages("state-"), 1)
		assert.Empty(t, j.store.Ages("savepoint-"))
	})
}

func TestCopyThatIsKilledIsWholeOrRefusedAndCanBeMadeAgain(t *testing.T) {
	for calls, finished := int64(0), false; !finished; calls++ {
		j, to := newLiveJob(t), &memstore.Store{}
		j.allocate()
		var made atomic.Int64
		dying := memstore.Link{Store: to, Around: func(_ context.Context, _ memstore.Call, do func() error) error {
			if made.Add(1) > calls {
				return errors.New("killed")
			}
			return do()
		}}
		_, _ = journal.Copy{From: j.store, To: dying}.Restore(t.Context(), false)
		finished = made.Load() <= calls

		r, err := journal.Recover(t.Context(), to)
		if err == nil && r.Manifest != nil {
			assert.Equal(t, []string{"state 1", "input 2 in 2"}, contents(t, to))
			continue
		}
		if len(to.Ages("")) > 0 {
			require.ErrorContains(t, err, "run that command again")
		}
		j.batch()
		_, err = journal.Copy{From: j.store, To: to}.Restore(t.Context(), false)
		require.NoError(t, err)
		assert.Equal(t, []string{"state 3"}, contents(t, to))
		assert.Len(t, to.Ages(""), 2, "the first try's files are gone")
	}
}

func TestCopyOverwritesNothingAndNamesDamage(t *testing.T) {
	j, other := newLiveJob(t), newLiveJob(t)
	_, err := journal.Copy{From: j.store, To: other.store}.Save(t.Context(), 1)
	assert.ErrorContains(t, err, "nothing is overwritten")
	_, err = journal.Copy{From: &memstore.Store{}, To: &memstore.Store{}}.Save(t.Context(), 1)
	assert.ErrorContains(t, err, "holds no checkpoint")

	for name := range j.store.Ages("state-") {
		data, err := j.store.Get(t.Context(), name, 0, -1)
		require.NoError(t, err)
		data[len(data)-1] ^= 1
		require.NoError(t, j.store.Put(t.Context(), name, data))
		to := storage.Dir(vfs.OS, t.TempDir())
		_, err = journal.Copy{From: j.store, To: to}.Save(t.Context(), 1)
		require.ErrorIs(t, err, journal.ErrCorrupt)
		assert.ErrorContains(t, err, "memory/"+name)
		whole, err := journal.HoldsSavepoint(t.Context(), to)
		require.NoError(t, err)
		assert.False(t, whole)
	}
}

func TestRevisionReplacesTheLoggedInputAndFencesTheWriter(t *testing.T) {
	j := newLiveJob(t)
	j.allocate()
	j.add("waiting")
	r, err := journal.Recover(t.Context(), j.store)
	require.NoError(t, err)
	v := r.Revision()
	v.Batches[0].Blocks = nil
	log, err := r.Revise(t.Context(), v)
	require.NoError(t, err)
	require.NoError(t, log.Drain(t.Context()))
	assert.Equal(t, []string{"state 1", "waiting in 0"}, contents(t, j.store))
	assert.Len(t, j.store.Ages("blocks-"), 1)
	assert.ErrorIs(t, j.log.Checkpoint(t.Context(), 2, false, nil), journal.ErrFenced)

	require.NoError(t, log.Checkpoint(t.Context(), 2, false, nil))
	require.NoError(t, log.Drain(t.Context()))
	assert.Equal(t, []string{"state 1", "waiting in 0"}, contents(t, j.store))
}

func TestFrozenSavepointIsRead(t *testing.T) {
	frozen, restored := storage.Dir(vfs.OS, "testdata/v2-savepoint"), &memstore.Store{}
	r, err := journal.RecoverExisting(t.Context(), frozen)
	require.NoError(t, err)
	m := r.Manifest
	assert.Equal(t, []messages.Time{77, 2}, []messages.Time{m.Saved, m.SkipsUntil})
	assert.True(t, m.Rewinds)
	assert.Equal(t, []journal.Ancestor{{Job: "job", Logged: 2}}, m.Ancestors)
	assert.Equal(t, []journal.Operator{{
		Name: "new", Output: "old", Requested: &journal.Move{Time: 5, All: true, KeepWindows: true}, Moved: &journal.Move{Offsets: map[string]int64{"p": 3}},
	}}, m.Operators)
	_, err = journal.Copy{From: frozen, To: restored}.Restore(t.Context(), false)
	require.NoError(t, err)
	assert.Equal(t, []string{"state 1", "input 2 in 2", "waiting in 0"}, contents(t, restored))
}

func TestFrozenFilesOfReadersAreHeeded(t *testing.T) {
	frozen, j := storage.Dir(vfs.OS, "testdata/v2-readers"), newLiveJob(t)
	_, err := journal.Recover(t.Context(), frozen)
	assert.ErrorContains(t, err, "did not finish")

	names, err := frozen.List(t.Context(), "savepoint-")
	require.NoError(t, err)
	for _, name := range names {
		data, err := frozen.Get(t.Context(), name, 0, -1)
		require.NoError(t, errors.Join(err, j.store.Put(t.Context(), name, data)))
	}
	var noted journal.Savepoint
	j.log.OnSavepoint = func(s journal.Savepoint) { noted = s }
	j.batch()
	assert.Len(t, j.store.Ages("state-"), 2)
	assert.Equal(t, journal.Savepoint{Place: "testdata/v2-savepoint", Taken: 77, Batch: 1, Bytes: noted.Bytes}, noted)
}

func TestPinKeepsTheAnswersOfABatchThatASavepointWillReplay(t *testing.T) {
	j := newLiveJob(t)
	answers := journal.NewAnswers(j.store)
	_, err := answers.Write(t.Context(), 2, []byte("question"), []byte("answer"))
	require.NoError(t, err)
	release := journal.Pin(t.Context(), j.store)
	answers.Forget(t.Context(), 2)
	assert.Len(t, j.store.Ages("answers-"), 1)
	release()
	answers.Forget(t.Context(), 2)
	assert.Empty(t, j.store.Ages("answers-"))
}
