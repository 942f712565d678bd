package journal

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/testing/vfstest"
	"github.com/millrace/millrace/messages"
)

func TestOldLeaderIsFencedEvenAfterOldSegmentsAreGone(t *testing.T) {
	s := objects{}
	old := claim(t, s)
	runBatch(t, old, 1)
	for epoch := range messages.Time(keptClaims) {
		l := claim(t, s)
		require.EqualValues(t, epoch+2, l.Epoch())
		runBatch(t, l, epoch+2)
	}
	assert.Len(t, s, keptClaims+2)

	before := s.names("")
	require.ErrorIs(t, old.Append(ctx, allocated(500)), ErrFenced)
	require.ErrorIs(t, old.Checkpoint(ctx, 500, true, nil), ErrFenced)
	assert.Equal(t, before, s.names(""))
}

func TestOnlyOneOfTwoEqualClaimsWins(t *testing.T) {
	s := objects{}
	rival := recoverFrom(t, s)
	claim(t, s)
	_, err := rival.Claim(ctx, first)
	require.ErrorIs(t, err, ErrFenced)
}

func TestStaleClaimIsFencedThoughItsNumberIsFreeAgain(t *testing.T) {
	s := objects{}
	l := claim(t, s)
	stale := recoverFrom(t, s)
	runBatch(t, l, 1)
	require.NoError(t, l.Append(ctx, allocated(2)))
	require.NoError(t, save(l, 2, true, "kept"))
	require.NotContains(t, s, segmentName(2))

	_, err := stale.Claim(ctx, first)
	require.ErrorIs(t, err, ErrFenced)
	runBatch(t, l, 3)
	assert.Equal(t, []string{"kept"}, mustImage(t, s).Keys)
}

// meddler is a storage with hooks.
type meddler struct {
	objects
	afterList   func()
	afterCreate error // reported though the object was created
}

func (m *meddler) List(ctx context.Context, prefix string) ([]string, error) {
	if m.afterList != nil {
		defer m.afterList()
	}
	return m.objects.List(ctx, prefix)
}

func (m *meddler) Create(ctx context.Context, name string, data ...[]byte) error {
	return errors.Join(m.objects.Create(ctx, name, data...), m.afterCreate)
}

func TestFailedCreateCountsIfOurBytesAreDurablyThere(t *testing.T) {
	s := &meddler{objects: objects{}}
	l := claim(t, s)
	s.afterCreate = fs.ErrExist
	require.NoError(t, l.Append(ctx, allocated(1)))
	s.afterCreate = errors.New("timeout")
	require.NoError(t, l.Append(ctx, allocated(2)))
	s.afterCreate = storage.ErrNotDurable
	require.ErrorIs(t, l.Append(ctx, allocated(3)), storage.ErrNotDurable)
	s.afterCreate = nil
	require.ErrorIs(t, l.Append(ctx, allocated(4)), storage.ErrNotDurable, "a failure poisons the log")
}

func TestRecoverStartsOverWhenALiveLeaderDeletes(t *testing.T) {
	s := objects{}
	l := claim(t, s)
	time, until := messages.Time(1), messages.Time(5)
	runBatch(t, l, time)
	racing := &meddler{objects: s, afterList: func() {
		if time < until {
			time++
			runBatch(t, l, time)
		}
	}}
	assert.Equal(t, until, recoverFrom(t, racing).Manifest.Time)

	until = 1000
	_, err := Recover(ctx, racing)
	require.ErrorIs(t, err, ErrFenced)
}

func TestBlockFileStaysUntilAllItsBlocksAreCheckpointed(t *testing.T) {
	s := objects{}
	l := claim(t, s)
	blocks, err := store(l, "a", "b")
	require.NoError(t, err)
	runBatch(t, l, 1, blocks[0])
	require.Len(t, s.names("blocks-"), 1, "b is not added yet")

	require.NoError(t, l.Append(ctx, append(allocated(2), added(blocks[1])...)))
	require.NoError(t, checkpoint(l, 2, false))
	require.Len(t, s.names("blocks-"), 1, "b is in no batch yet")

	require.NoError(t, l.Append(ctx, allocated(3, blocks[1])))
	require.NoError(t, checkpoint(l, 2, false))
	require.Len(t, s.names("blocks-"), 1, "b's batch is not checkpointed yet")

	require.NoError(t, checkpoint(l, 3, false))
	assert.Empty(t, s.names("blocks-"))
}

func TestClaimSweepsOnlyOurUnreferencedFiles(t *testing.T) {
	s := objects{"log-notes": nil, "state-of-the-art": nil}
	old := claim(t, s)
	blocks, err := store(old, "added", "never added")
	require.NoError(t, err)
	require.NoError(t, old.Append(ctx, added(blocks[0])))
	_, err = store(old, "orphan")
	require.NoError(t, err)
	_, err = WriteState(ctx, s, old.Epoch(), nil)
	require.NoError(t, err)

	l := claim(t, s)
	assert.Equal(t, []string{blocks[0].Location.File}, s.names("blocks-"))
	assert.Equal(t, []string{"state-of-the-art"}, s.names("state-"))
	assert.Contains(t, s, "log-notes")

	require.NoError(t, l.Append(ctx, allocated(1, blocks[0])))
	require.NoError(t, checkpoint(l, 1, false))
	assert.Empty(t, s.names("blocks-"), "a file of an older epoch gets no more additions")
}

func TestWhatCouldNotBeRecoveredIsNotWritten(t *testing.T) {
	foreign := messages.ReceivedBlockInfo{Location: messages.Location{File: newBlocksName(7, 1)}}
	for want, misuse := range map[string]func(*Log) error{
		"leaves out block": func(l *Log) error {
			taken := messages.ReceivedBlockInfo{ID: messages.BlockID{Seq: 1}}
			return l.Append(ctx, append(added(messages.ReceivedBlockInfo{}, taken), allocated(1, taken)...))
		},
		"is not after":        func(l *Log) error { return l.Append(ctx, append(allocated(2), allocated(2)...)) },
		"no such batch":       func(l *Log) error { return l.Checkpoint(ctx, 1, false, nil) },
		"written for epoch 1": func(l *Log) error { return l.Append(ctx, added(foreign)) },
	} {
		s := objects{}
		require.ErrorContains(t, misuse(claim(t, s)), want)
		assert.Len(t, s, 1)
	}
}

func TestAppendRunsBesideCheckpoint(t *testing.T) {
	s := storage.Dir(vfstest.NewMem(), "job")
	l := claim(t, s)
	var want []string
	logged := make(chan messages.Time, 100)
	var appender sync.WaitGroup
	appender.Go(func() {
		defer close(logged)
		for time := range messages.Time(100) {
			blocks, err := store(l, "text")
			assert.NoError(t, errors.Join(err, l.Append(ctx, added(blocks...)), l.Append(ctx, allocated(time+1, blocks...))))
			logged <- time + 1
		}
	})
	for time := range logged {
		want = append(want, strconv.Itoa(int(time)))
		assert.NoError(t, save(l, time, false, want[len(want)-1]))
	}
	appender.Wait()
	assert.Equal(t, want, mustImage(t, s).Keys)
}

func TestMergingKeepsOrderAndLeavesTheBaseAlone(t *testing.T) {
	s := objects{}
	l := claim(t, s)
	var want []string
	for time := messages.Time(1); time <= 1+mergeWidth*mergeWidth+mergeWidth+1; time++ {
		want = append(want, strconv.Itoa(int(time)))
		require.NoError(t, l.Append(ctx, allocated(time)))
		require.NoError(t, save(l, time, time == 1, want[len(want)-1]))
		if time%100 == 0 {
			l = claim(t, s)
		}
	}
	found := mustImage(t, s)
	assert.Equal(t, want, found.Keys)
	assert.Equal(t, []int{0, 2, 1, 0}, convert(found.Manifest.Files, func(f StateFile) int { return f.Level }))
	assert.True(t, strings.HasPrefix(found.Manifest.Files[0].Name, "state-1-"))
	assert.Len(t, s.names("state-"), 4)
}

func TestDiskUseLevelsOff(t *testing.T) {
	const batches = 10_000
	s := objects{}
	l := claim(t, s)
	key := strings.Repeat("k", 1<<10)
	var peakBytes, peakFiles [2]int // of each half of the run
	for time := range messages.Time(batches) {
		blocks, err := store(l, "a", "b")
		require.NoError(t, err)
		require.NoError(t, l.Append(ctx, append(added(blocks...), allocated(time+1, blocks...)...)))
		advance(t, l, time+1, map[string]string{"k": key}, "k")
		held := 0
		for _, data := range s {
			held += len(data)
		}
		half := time / (batches / 2)
		peakBytes[half], peakFiles[half] = max(peakBytes[half], held), max(peakFiles[half], len(s))
	}
	assert.InEpsilon(t, peakBytes[0], peakBytes[1], 0.01)
	assert.Less(t, peakBytes[1], 2*minGarbage)
	assert.Less(t, peakFiles[1], 3*mergeWidth)
}
