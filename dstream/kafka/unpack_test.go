package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/internal/testing/seeded"
)

// drawBatch returns a record batch that begins at an offset, and the offset after it.
func drawBatch(t *rapid.T, first int64) (encoded []byte, next int64) {
	maybe := rapid.OneOf(rapid.Just([]byte(nil)), rapid.Just([]byte{}), rapid.SliceOfN(rapid.Byte(), 1, 200))
	batch := kmsg.RecordBatch{
		FirstOffset: first, Magic: 2, ProducerID: -1, FirstTimestamp: rapid.Int64Range(-1, 1e12).Draw(t, "time"), MaxTimestamp: 77,
		Attributes: rapid.SampledFrom([]int16{0, 0, brokersTime}).Draw(t, "attributes"), NumRecords: rapid.Int32Range(1, 4).Draw(t, "records"),
	}
	for range batch.NumRecords {
		r := kmsg.Record{
			OffsetDelta: batch.LastOffsetDelta, TimestampDelta64: rapid.Int64Range(0, 1000).Draw(t, "later"),
			Key: maybe.Draw(t, "key"), Value: maybe.Draw(t, "value"),
		}
		for range rapid.IntRange(0, 2).Draw(t, "headers") {
			r.Headers = append(r.Headers, kmsg.Header{Key: rapid.StringN(0, 3, 9).Draw(t, "name"), Value: maybe.Draw(t, "header")})
		}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		batch.Records = r.AppendTo(batch.Records)
		batch.LastOffsetDelta += rapid.Int32Range(1, 2).Draw(t, "step") // compaction leaves holes
	}
	if rapid.Bool().Draw(t, "compressed") {
		compressor, err := kgo.DefaultCompressor(kgo.SnappyCompression())
		require.NoError(t, err)
		packed, codec := compressor.Compress(new(bytes.Buffer), batch.Records)
		batch.Records, batch.Attributes = packed, batch.Attributes|int16(codec)
	}
	encoded = batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], castagnoli))
	return encoded, first + int64(batch.LastOffsetDelta) + 1
}

func TestUnpackAgreesWithTheClientLibrary(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		first, end := drawBatch(t, 10)
		second, _ := drawBatch(t, end)
		reply := append(first, second[:rapid.OneOf(rapid.Just(len(second)), rapid.IntRange(0, len(second))).Draw(t, "cut")]...)
		from := fetched{
			cursor: &cursor{partition{topic: "t", number: 3}, position{Offset: rapid.Int64Range(10, end-1).Draw(t, "from")}},
			reply:  &kmsg.FetchResponseTopicPartition{Partition: 3, RecordBatches: reply},
		}
		f := &fetcher{level: committed, decompressor: kgo.DefaultDecompressor(), arena: new(arena)}
		want, wantNext, err := f.decode(from)
		require.NoError(t, err)
		got, next, ok := f.unpack(nil, from, math.MaxInt64)
		require.True(t, ok)
		require.Equal(t, appendRecords(nil, want), got)
		require.Equal(t, wantNext, next)

		to := from.Offset + rapid.Int64Range(1, 6).Draw(t, "offsets")
		got, _, _ = f.unpack(nil, from, to)
		require.Equal(t, appendRecords(nil, before(want, to)), got)

		reply[rapid.IntRange(16, len(first)-1).Draw(t, "damaged")]++
		_, _, ok = f.unpack(nil, from, math.MaxInt64)
		require.False(t, ok)
	})
}
