package journal

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/messages"
)

// framed wraps payloads in valid checksums, so that the fuzzer reaches the code behind them.
func framed(t *testing.T, magic string, payloads ...[]byte) []byte {
	content, s := newBuilder(magic), objects{}
	for _, payload := range payloads {
		require.NoError(t, content.addFrame(payload))
	}
	require.NoError(t, s.Put(ctx, "file", content.pieces...))
	return s["file"]
}

func requireKnownOutcome(t *testing.T, err error) {
	if err != nil && !errors.Is(err, ErrNewerFormat) {
		require.ErrorIs(t, err, ErrCorrupt)
	}
}

func FuzzLog(f *testing.F) {
	s := writeSample(f)
	segments := s.names("log-")
	for i, name := range segments {
		f.Add(uint8(i), s[name])
		f.Add(uint8(i), s[name][headerSize+frameHeaderSize:])
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		for _, content := range [][]byte{data, framed(t, segmentMagic, data)} {
			_, err := readImage(s.with(segments[int(which)%len(segments)], content))
			requireKnownOutcome(t, err)
		}
	})
}

func FuzzBlock(f *testing.F) {
	s := writeSample(f)
	f.Add(s[s.names("blocks-")[0]], int64(21), int64(14))
	f.Add(s[s.names("blocks-")[0]], int64(8), int64(13))
	f.Fuzz(func(t *testing.T, data []byte, offset, length int64) {
		block, err := ReadBlock(ctx, objects{"file": data}, messages.Location{File: "file", Offset: offset, Length: length})
		requireKnownOutcome(t, err)
		if err == nil {
			require.Equal(t, data[offset+frameHeaderSize:][:len(block)], block)
		}
	})
}

func FuzzState(f *testing.F) {
	s := writeSample(f)
	f.Add(s[s.names("state-")[0]], []byte(nil))
	f.Add([]byte("\x81\xa1\x01\x03"), sampleSections[0].Data)
	f.Fuzz(func(t *testing.T, index, entries []byte) {
		for _, content := range [][]byte{index, framed(t, stateMagic, index, entries)} {
			sections, err := ReadState(ctx, objects{"file": content}, StateFile{Name: "file", Bytes: int64(len(content))})
			requireKnownOutcome(t, err)
			for _, section := range sections {
				require.NoError(t, section.Each(func(_, _ []byte) error { return nil }))
			}
		}
	})
}
