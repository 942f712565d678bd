package journal

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
	"github.com/millrace/millrace/messages"
)

var (
	sampleOperators = []Operator{{
		Name: "counts\xff", Kind: "state", Settings: "window 2s",
		Tables: []Table{{ID: 3, Name: "totals", Key: "string", Value: "int"}},
	}}
	sampleSections = []Section{
		{Table: 3, FromGroup: 64, ToGroup: 128, Entries: 2, Data: []byte("\x01k\x02v\x04gone\x00")},
		{Table: 4, ToGroup: 1, Data: []byte{}},
	}
)

// sampleBatch sets every field that a format version has. Its blocks are not in the order they were
// added, and one is a span that was never added.
func sampleBatch(format int, a, b messages.Location) messages.Batch {
	batch := messages.Batch{
		Time: 3000,
		Blocks: []messages.ReceivedBlockInfo{
			{ID: messages.BlockID{Stream: "b", Run: 1 << 63, Seq: 1}, Records: 2, Bytes: 3, Node: 4, Location: b},
			{ID: messages.BlockID{Stream: "files", Seq: 9}, Span: &messages.Span{Partition: "caf\xe9", From: []byte{1}, To: []byte{2}}},
			{ID: messages.BlockID{Stream: "a", Run: 5, Seq: 6}, Location: a},
		},
		Partitions: []messages.PartitionStatus{{Stream: "files", Partition: "caf\xe9", Lag: 7}},
		Ended:      []string{"a"},
		Final:      true,
	}
	if format >= 2 {
		batch.Layout, batch.Absent, batch.Backlog, batch.Shift = messages.Layout{Nodes: 3, Workers: 8}, 700, true, 9000
	}
	return batch
}

// sampleShift is the shift of the checkpointed batch, by format version.
var sampleShift = map[int]messages.Time{1: 0, 2: 4000}

// writeSample writes what each version's fixture holds. The last segment adds the block "late".
func writeSample(t testing.TB) objects {
	s := objects{}
	l, err := recoverFrom(t, s).Claim(ctx, Manifest{Job: "job", Interval: 1000, Zero: 1000, Operators: sampleOperators, NextTable: 5})
	require.NoError(t, err)
	blocks, err := store(l, "a", "bb", "late")
	require.NoError(t, err)
	batch := sampleBatch(version, blocks[0].Location, blocks[1].Location)
	state, err := WriteState(ctx, s, l.epoch, sampleSections)
	require.NoError(t, err)

	checkpointed := allocated(2000)
	checkpointed[0].Allocated.Shift = sampleShift[version]
	require.NoError(t, l.Append(ctx, append(checkpointed, added(batch.Blocks[2])...)))
	require.NoError(t, l.Checkpoint(ctx, 2000, true, []StateFile{state}))
	require.NoError(t, l.Append(ctx, append(added(batch.Blocks[0]),
		messages.TrackerEvent{Cleaned: new(messages.Time(2000))}, messages.TrackerEvent{Allocated: &batch})))
	require.NoError(t, l.Append(ctx, added(blocks[2])))
	return s
}

func checkSample(t *testing.T, format int, s objects) {
	blocks, state := s.names("blocks-")[0], StateFile{Name: s.names("state-")[0], Base: true}
	state.Bytes = int64(len(s[state.Name]))
	assert.Equal(t, image{
		Manifest: &Manifest{
			Job: "job", Interval: 1000, Zero: 1000, Time: 2000, Shift: sampleShift[format],
			Operators: sampleOperators, NextTable: 5, Files: []StateFile{state},
		},
		Batches: []messages.Batch{sampleBatch(format,
			messages.Location{File: blocks, Offset: 8, Length: 13},
			messages.Location{File: blocks, Offset: 21, Length: 14},
		)},
		Unallocated: []messages.ReceivedBlockInfo{{
			ID: messages.BlockID{Stream: "late"}, Location: messages.Location{File: blocks, Offset: 35, Length: 16},
		}},
		Keys:  []string{"k", "gone"},
		Texts: []string{"bb", "a", "late"},
	}, mustImage(t, s))
	sections, err := ReadState(ctx, s, state)
	require.NoError(t, err)
	assert.Equal(t, sampleSections, sections)
	assert.NoError(t, Verify(ctx, s, nil))
}

func TestEveryFieldRoundTrips(t *testing.T) { checkSample(t, version, writeSample(t)) }

func fixture(t *testing.T, dir string) objects {
	paths, err := filepath.Glob(filepath.Join("testdata", dir, "*"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	s := objects{}
	for _, path := range paths {
		s[filepath.Base(path)], err = os.ReadFile(path)
		require.NoError(t, err)
	}
	return s
}

func TestEveryVersionsFixtureStaysReadable(t *testing.T) {
	for format := oldestVersion; format <= version; format++ {
		s := fixture(t, fmt.Sprint("v", format))
		for name, data := range s {
			require.EqualValues(t, format, data[len(segmentMagic)], name)
		}
		checkSample(t, format, s)
	}
	checkSample(t, 2, fixture(t, "v2-indexed"))
}

func TestShiftOutlivesClaimsAndRepeatedCheckpoints(t *testing.T) {
	s := writeSample(t)
	l, err := recoverFrom(t, s).Claim(ctx, Manifest{Job: "job", Interval: 1000, Zero: 1000})
	require.NoError(t, err)
	require.NoError(t, l.Checkpoint(ctx, 2000, false, nil))
	assert.EqualValues(t, 4000, recoverFrom(t, s).Manifest.Shift)
	require.NoError(t, l.Checkpoint(ctx, 3000, false, nil))
	assert.EqualValues(t, 9000, recoverFrom(t, s).Manifest.Shift, "a replayed batch brings its shift")
}

func TestEveryFlippedByteIsRefused(t *testing.T) {
	s := writeSample(t)
	for name, data := range s {
		for i := range data {
			for _, mask := range []byte{0x01, 0x80} {
				flipped := bytes.Clone(data)
				flipped[i] ^= mask
				want := ErrCorrupt
				if i >= 4 && i < headerSize && flipped[i] != 0 {
					want = ErrNewerFormat
				}
				err := Verify(ctx, s.with(name, flipped), nil)
				require.ErrorIs(t, err, want, "%s at %d", name, i)
				require.ErrorContains(t, err, name)
				if name != segmentName(1) { // an old claim, which recovery does not read
					_, err = readImage(s.with(name, flipped))
					require.ErrorIs(t, err, want, "%s at %d", name, i)
				}
			}
		}
	}
}

func TestEveryCutOrSurplusIsRefused(t *testing.T) {
	for _, s := range []objects{writeSample(t), fixture(t, "v1")} {
		for name, data := range s {
			longer := append(bytes.Clone(data), make([]byte, frameHeaderSize+1)...)
			for size := range len(longer) + 1 {
				if size == len(data) {
					continue
				}
				damaged := s.with(name, longer[:size])
				require.ErrorIs(t, Verify(ctx, damaged, nil), ErrCorrupt, "%s with %d bytes", name, size)
				if name != segmentName(1) { // an old claim, which recovery does not read
					_, err := readImage(damaged)
					require.ErrorIs(t, err, ErrCorrupt, "%s with %d bytes", name, size)
					require.ErrorContains(t, err, name+" at offset ")
				}
			}
		}
	}
}

func TestACutFirstClaimIsNoFreshStart(t *testing.T) {
	_, err := Recover(ctx, objects{segmentName(1): nil})
	require.ErrorIs(t, err, ErrCorrupt)
}

// The fixture's manifest lists three tears: segment 2 lacks a byte and with it batch 1, segment 4
// with batch 2 is empty, and three bytes follow batch 3 in segment 6.
func TestTearsListedByVersion1StayExcused(t *testing.T) {
	s := fixture(t, "v1-torn")
	_, err := Recover(ctx, s.with(segmentName(2), s[segmentName(2)][:20]))
	require.ErrorIs(t, err, ErrCorrupt, "a tear is excused at its listed size alone")

	var l *Log
	for range 2 {
		assert.Equal(t, []messages.Batch{{Time: 3}, {Time: 4}}, recoverFrom(t, s).Batches)
		require.NoError(t, Verify(ctx, s, nil))
		l = claim(t, s)
	}
	require.NoError(t, l.Checkpoint(ctx, 4, false, nil))
	require.NoError(t, Verify(ctx, s, nil), "the torn segments await deletion")
	require.NoError(t, l.Drain(ctx))
	assert.NotContains(t, s, segmentName(2))
}

func TestMissingOrMisplacedFilesAreRefused(t *testing.T) {
	s := writeSample(t)
	for _, name := range slices.Concat(s.names("blocks-"), s.names("state-"), s.names("log-")[1:4]) {
		without := maps.Clone(s)
		delete(without, name)
		_, err := Recover(ctx, without)
		require.ErrorIs(t, err, ErrCorrupt)
		require.ErrorContains(t, err, name)
	}

	_, err := Recover(ctx, s.with(segmentName(6), s[segmentName(5)]))
	require.ErrorIs(t, err, ErrCorrupt)

	for _, name := range s.names("log-") {
		delete(s, name)
	}
	_, err = Recover(ctx, s)
	require.ErrorIs(t, err, ErrCorrupt, "files without a log are not a fresh start")
}

func TestNewerFormatNamesBothVersions(t *testing.T) {
	_, err := Recover(ctx, objects{segmentName(1): []byte("MRWL\x03\x00\x00\x00")})
	require.ErrorIs(t, err, ErrNewerFormat)
	require.ErrorContains(t, err, "has version 3 and this program reads up to version 2")
}

func TestVerifyReportsEveryFaultAndItsProgress(t *testing.T) {
	s := writeSample(t)
	damaged := []string{s.names("blocks-")[0], s.names("state-")[0], segmentName(3)}
	for _, name := range damaged {
		s[name][len(s[name])-1]++
	}
	var steps [][2]int
	err := Verify(ctx, s.with("notes.txt", nil), func(done, total int) { steps = append(steps, [2]int{done, total}) })
	for _, name := range damaged {
		assert.Equal(t, 1, bytes.Count([]byte(err.Error()), []byte(name)), name)
	}
	require.Len(t, steps, 7)
	assert.Equal(t, [2]int{7, 7}, steps[6])
}

func TestEntriesRoundTrip(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var section Section
		var want, got [][]byte
		for range rapid.IntRange(0, 20).Draw(t, "entries") {
			key := bytes.Repeat([]byte{0x80}, rapid.IntRange(0, 300).Draw(t, "key"))
			var value []byte
			size := rapid.IntRange(-1, 300).Draw(t, "value")
			if size < 0 {
				section.Data = AppendDeletion(section.Data, key)
			} else {
				value = make([]byte, size)
				section.Data = AppendEntry(section.Data, key, value)
			}
			want = append(want, key, value)
		}
		require.NoError(t, section.Each(func(key, value []byte) error {
			got = append(got, key, value)
			return nil
		}))
		require.Equal(t, want, got)
	})
}

func TestEachAllocatesNothingAndStopsAtAnError(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = sampleSections[0].count() }))
	stop := errors.New("stop")
	assert.Equal(t, stop, sampleSections[0].Each(func(_, _ []byte) error { return stop }))
}

func TestBatchLargerThanCBORsDefaultLimitRoundTrips(t *testing.T) {
	s := objects{}
	batch := messages.Batch{Time: 1, Ended: make([]string, 1<<17+1)}
	require.NoError(t, claim(t, s).Append(ctx, []messages.TrackerEvent{{Allocated: &batch}}))
	assert.Len(t, recoverFrom(t, s).Batches[0].Ended, len(batch.Ended))
}

func TestBlockPastTheFrameLimitIsRefused(t *testing.T) {
	s := objects{}
	_, err := WriteBlocks(ctx, s, 1, [][][]byte{slices.Repeat([][]byte{make([]byte, 1<<20)}, 2048)})
	require.ErrorContains(t, err, "2147483648 bytes are past the limit of 2147483647")
	assert.Empty(t, s)
}
