package journal

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
	"github.com/millrace/millrace/messages"
)

// advance checkpoints batch at as a node would: with the changed keys of state, and the log's step of a rewrite.
// It returns the bytes written.
func advance(t *testing.T, l *Log, at messages.Time, state map[string]string, changed ...string) int {
	section, step := Section{ToGroup: 1024}, l.Rewrite()
	written := messages.StateWritten{Time: at}
	for _, key := range changed {
		section.Data = AppendEntry(section.Data, []byte(key), []byte(state[key]))
	}
	written.Changed = int64(len(section.Data))
	for n, key := range slices.Sorted(maps.Keys(state)) {
		written.Live += int64(len(state[key]))
		if turn := float64(n) / float64(len(state)); step.From <= turn && turn < step.To {
			section.Data = AppendEntry(section.Data, []byte(key), []byte(state[key]))
		}
	}
	f, err := WriteState(ctx, l.store, l.epoch, []Section{section})
	require.NoError(t, err)
	written.Files = []messages.StateFile{{Name: f.Name, Bytes: f.Bytes}}
	require.NoError(t, l.Advance(ctx, written))
	require.NoError(t, l.Drain(ctx))
	return len(section.Data)
}

// entriesOf returns what files hold for the key groups of table 0 in [from, to).
func entriesOf(t require.TestingT, chain *Chain, from, to int) map[string]string {
	entries := map[string]string{}
	require.NoError(t, chain.Read(ctx, 0, from, to, func(s Section, _ int64) error {
		return s.Each(func(key, value []byte) error {
			entries[string(key)] = string(value)
			return nil
		})
	}))
	return entries
}

func chainOf(t *testing.T, s objects) *Chain {
	chain, err := OpenChain(ctx, s, recoverFrom(t, s).Manifest.Files)
	require.NoError(t, err)
	return chain
}

func TestARewriteIsSpreadOverCheckpointsAndBoundsTheFiles(t *testing.T) {
	const keys, size = 100, 40 << 10
	for _, epochLength := range []int{1000, 3} {
		s, state := objects{}, map[string]string{}
		l := claim(t, s)
		for key := range keys {
			state[fmt.Sprint(key)] = strings.Repeat("v", size)
		}
		advance(t, l, 0, state, slices.Collect(maps.Keys(state))...)
		var largest, held int
		for n := range 150 {
			changed := []string{"1", "2", "3", "4", "5"}
			state["3"] = strings.Repeat(fmt.Sprint(n%10), size)
			largest = max(largest, advance(t, l, 0, state, changed...))
			held = max(held, int(l.manifest.stateBytes()))
			if n%epochLength == epochLength-1 {
				l = claim(t, s)
			}
			if n%25 == 24 {
				require.True(t, maps.Equal(state, entriesOf(t, chainOf(t, s), 0, 1024)))
			}
		}
		if epochLength > 150 {
			assert.Less(t, largest, 3*5*size, "no checkpoint writes much more than has changed")
			assert.Less(t, held, 4*keys*size)
		}
		assert.Less(t, held, 6*keys*size, "epochs of %d checkpoints", epochLength)

		clear(state)
		for range 2 {
			advance(t, l, 0, state)
		}
		assert.Less(t, l.manifest.stateBytes(), int64(3*5*size*10), "the files follow a state that has gone")
	}
}

// metered counts the bytes that are read.
type metered struct {
	objects
	read atomic.Int64
}

func (m *metered) Get(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	data, err := m.objects.Get(ctx, name, offset, length)
	m.read.Add(int64(len(data)))
	return data, err
}

func largeSections(size int) (sections []Section) {
	for group := range 12 {
		sections = append(sections, Section{FromGroup: group, ToGroup: group + 1, Data: AppendEntry(nil, []byte{byte(group)}, make([]byte, size))})
	}
	return sections
}

func TestLargeStateIsCutIntoFilesAndReadByKeyGroup(t *testing.T) {
	s := &metered{objects: objects{}}
	files, err := WriteStateFiles(ctx, s, 1, largeSections(maxStateFile/5))
	require.NoError(t, err)
	require.Len(t, files, 3)
	chain, err := OpenChain(ctx, s, files)
	require.NoError(t, err)
	assert.Equal(t, []string{"\x04", "\x05", "\x06", "\x07"}, slices.Sorted(maps.Keys(entriesOf(t, chain, 4, 8))))
	assert.InEpsilon(t, 4*maxStateFile/5, s.read.Load(), 0.001)
	assert.InEpsilon(t, 4*maxStateFile/5, chain.Bytes(0, 4, 8), 0.001)
}

func TestAChainReadsALargeFileWhoseIndexHasNoLengthsAndRefusesDamage(t *testing.T) {
	sections := largeSections(smallFile / 3)
	old := newBuilder(stateMagic)
	require.NoError(t, old.addCBOR(convert(sections, func(s Section) storedSection { return storedSection{FromGroup: s.FromGroup, ToGroup: s.ToGroup} })))
	for _, section := range sections {
		require.NoError(t, old.addFrame(section.Data))
	}
	s := objects{"old": bytes.Join(old.pieces, nil)}
	indexed, err := WriteState(ctx, s, 1, sections)
	require.NoError(t, err)
	for _, f := range []StateFile{{Name: "old", Bytes: old.size}, indexed} {
		read := func(data []byte) (found int, err error) {
			chain, err := OpenChain(ctx, s.with(f.Name, data), []StateFile{f})
			if err == nil {
				err = chain.Read(ctx, 0, 0, 12, func(Section, int64) error { found++; return nil })
			}
			return found, err
		}
		data := s[f.Name]
		found, err := read(data)
		require.NoError(t, err)
		require.Equal(t, 12, found)
		damaged := [][]byte{append(bytes.Clone(data), 0)}
		for at := headerSize; at < len(data); at += 1 + at/3 {
			flipped := bytes.Clone(data)
			flipped[at] ^= 1
			damaged = append(damaged, flipped, data[:at])
		}
		for _, data := range damaged {
			_, err := read(data)
			require.ErrorIs(t, err, ErrCorrupt)
		}
	}
}

func TestArrangingKeepsTheOrderOfEachKeysEntries(t *testing.T) {
	history := func(sections []Section) map[string][]byte {
		values := map[string][]byte{}
		for _, s := range sections {
			_ = s.Each(func(key, value []byte) error {
				name := fmt.Sprint(s.Table, string(key))
				values[name] = append(values[name], value...)
				return nil
			})
		}
		return values
	}
	seeded.Check(t, func(t *rapid.T) {
		var sections []Section
		for n := range rapid.IntRange(0, 12).Draw(t, "sections") {
			s := Section{Table: rapid.Uint32Max(1).Draw(t, "table"), FromGroup: rapid.IntRange(0, 3).Draw(t, "from")}
			s.ToGroup = s.FromGroup + rapid.SampledFrom([]int{1, 1, 1, 3}).Draw(t, "width")
			for group := s.FromGroup; group < s.ToGroup; group++ {
				s.Data = AppendEntry(s.Data, []byte{byte(group)}, []byte{byte(n)})
			}
			sections = append(sections, s)
		}
		require.Equal(t, history(sections), history(arrange(sections)))
	})
}

func TestAMarkIsFoundAfterItsFileIsMerged(t *testing.T) {
	s, mark := objects{}, NewMark()
	l := claim(t, s)
	after := func() int {
		chain, ok := chainOf(t, s).After(mark)
		if !ok {
			return -1
		}
		return len(entriesOf(t, chain, 0, 1024))
	}
	for n := range mergeWidth {
		f, err := WriteState(ctx, s, l.epoch, []Section{{ToGroup: 1024, Data: AppendEntry(nil, []byte{byte(n)}, nil)}})
		require.NoError(t, err)
		if n == 2 {
			require.Equal(t, -1, after())
			f.Marks = mark
		}
		require.NoError(t, checkpoint(l, 0, false, f))
		if n == 5 {
			require.Equal(t, 3, after())
		}
	}
	require.Equal(t, mergeWidth, after(), "the merged file is read whole")
}
