package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file reads the usual reply straight into Records. The client library makes a larger record of its
// own first, which on a backlog costs as much as the fetching. Any other reply is left to it.

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The attributes of a record batch.
const (
	compressionBits = 0b111
	brokersTime     = 1 << 3
	controlBatch    = 1 << 5
)

// unpack appends the records of a reply that lie before the offset to, and returns the offset to go on from.
// It reports false unless the reply has a whole record batch, and nothing aborted, old or damaged.
func (f *fetcher) unpack(dst []Record, from fetched, to int64) (_ []Record, next int64, ok bool) {
	const lengthEnd, formatAt, checkedFrom = 12, 16, 21
	if from.reply.ErrorCode != 0 || from.hasAborted() {
		return dst, 0, false
	}
	next = from.Offset
	for rest := from.reply.RecordBatches; len(rest) > formatAt && next < to; {
		size := lengthEnd + int64(binary.BigEndian.Uint32(rest[8:]))
		if size > int64(len(rest)) { // a reply may end anywhere
			break
		}
		var batch kmsg.RecordBatch
		if rest[formatAt] != 2 || batch.ReadFrom(rest[:size]) != nil || crc32.Checksum(rest[checkedFrom:size], castagnoli) != uint32(batch.CRC) {
			return dst, 0, false
		}
		if batch.Attributes&controlBatch == 0 {
			dst, ok = f.unpackBatch(dst, &batch, from, to)
			if !ok {
				return dst, 0, false
			}
		}
		rest, next = rest[size:], max(next, batch.FirstOffset+int64(batch.LastOffsetDelta)+1)
	}
	return dst, next, next > from.Offset
}

// unpackBatch reads records of this form, in which all numbers and lengths are varints:
//
//	| length | attributes (1) | time - first | offset - first | key | value | number of headers | headers |
func (f *fetcher) unpackBatch(dst []Record, batch *kmsg.RecordBatch, from fetched, to int64) ([]Record, bool) {
	in := fields{data: batch.Records}
	if codec := kgo.CompressionCodecType(batch.Attributes & compressionBits); codec != kgo.CodecNone {
		var err error
		in.data, err = f.decompressor.Decompress(in.data, codec)
		in.bad = err != nil
	}
	for n := batch.NumRecords; n > 0 && !in.bad; n-- {
		length := in.number()
		end := int64(in.at) + length
		in.at++
		millis, offset := batch.FirstTimestamp+in.number(), batch.FirstOffset+in.number()
		key, value, headers := in.bytes(), in.bytes(), in.headers()
		in.bad = in.bad || int64(in.at) != end
		if offset < from.Offset || offset >= to {
			continue
		}
		if batch.Attributes&brokersTime != 0 {
			millis = batch.MaxTimestamp
		}
		var at time.Time
		if millis != noTimestamp {
			at = time.UnixMilli(millis)
		}
		dst = append(dst, Record{Key: key, Value: value, Headers: headers, Timestamp: at, Topic: from.topic, Partition: from.number, Offset: offset})
	}
	return dst, !in.bad
}

// fields reads the fields of records. Past a fault it returns zeros.
type fields struct {
	data []byte
	at   int
	bad  bool
}

// number has a short way for the numbers of one or two bytes, which nearly all are.
func (f *fields) number() int64 {
	if f.at+2 <= len(f.data) {
		first, second := int64(f.data[f.at]), int64(f.data[f.at+1])
		if first < 0x80 {
			f.at++
			return unzigzag(first)
		}
		if second < 0x80 {
			f.at += 2
			return unzigzag(first&0x7f | second<<7)
		}
	}
	n, size := binary.Varint(f.data[min(f.at, len(f.data)):])
	if size <= 0 {
		f.bad = true
		return 0
	}
	f.at += size
	return n
}

// unzigzag turns 0, 1, 2, 3 into 0, -1, 1, -2, and so on.
func unzigzag(n int64) int64 { return n>>1 ^ -(n & 1) }

// bytes returns nil for a negative length.
func (f *fields) bytes() []byte {
	length := f.number()
	f.bad = f.bad || length > int64(len(f.data)-f.at)
	if length < 0 || f.bad {
		return nil
	}
	from := f.at
	f.at += int(length)
	return f.data[from:f.at:f.at]
}

func (f *fields) headers() (headers []Header) {
	for n := f.number(); n > 0 && !f.bad; n-- {
		headers = append(headers, Header{Key: string(f.bytes()), Value: f.bytes()})
	}
	return headers
}
