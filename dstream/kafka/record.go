package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Record is one Kafka record. Its slices are shared between operators, and must not be changed.
type Record struct {
	Key       []byte // nil for none
	Value     []byte // nil for a tombstone
	Headers   []Header
	Timestamp time.Time // in whole milliseconds, or zero if the record has none; a sink then puts the current time

	// Topic, Partition and Offset say where a source found the record. A sink ignores them, except
	// that kgo.ManualPartitioner uses Partition. See also [SinkConfig.TopicOf].
	Topic     string
	Partition int32
	Offset    int64
}

// Header is a header of a record. Keys may repeat.
type Header struct {
	Key   string
	Value []byte
}

// recordBytes is about what a Record takes besides its key and value.
const recordBytes = 128

// noTimestamp is what a record without one has in its place.
const noTimestamp = -1

// appendRecords converts fetched records. Their bytes stay in the reply, which is never reused.
func appendRecords(dst []Record, fetched []*kgo.Record) []Record {
	from := len(dst)
	dst = slices.Grow(dst, len(fetched))[:from+len(fetched)]
	for i, r := range fetched {
		out := &dst[from+i]
		out.Key, out.Value, out.Headers, out.Timestamp = r.Key, r.Value, nil, r.Timestamp
		out.Topic, out.Partition, out.Offset = r.Topic, r.Partition, r.Offset
		if r.Timestamp.UnixMilli() == noTimestamp {
			out.Timestamp = time.Time{}
		}
		if len(r.Headers) > 0 {
			out.Headers = make([]Header, len(r.Headers))
			for j, h := range r.Headers {
				out.Headers[j] = Header(h)
			}
		}
	}
	return dst
}

// detach gives records copies of their bytes. It is for replies that may be mostly of no use, which
// a few records would otherwise keep alive behind the back of the job's budget.
func detach(records []*kgo.Record) {
	size := 0
	for _, r := range records {
		size += payload(r)
	}
	slab := make([]byte, 0, size)
	own := func(b []byte) []byte {
		if b == nil {
			return nil
		}
		from := len(slab)
		slab = append(slab, b...)
		return slab[from:len(slab):len(slab)]
	}
	for _, r := range records {
		r.Key, r.Value = own(r.Key), own(r.Value)
		for i := range r.Headers {
			r.Headers[i].Value = own(r.Headers[i].Value)
		}
	}
}

func payload(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Value)
	}
	return size
}

// fitting returns how many of the records take up room bytes, and at least one if there is any.
func fitting(records []*kgo.Record, room int) int {
	for i, r := range records {
		room -= recordBytes + len(r.Topic) + payload(r)
		if room <= 0 {
			return i + 1
		}
	}
	return len(records)
}

func (r *Record) outgoing(topic string) *kgo.Record {
	out := &kgo.Record{Topic: topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Timestamp: r.Timestamp}
	for _, h := range r.Headers {
		out.Headers = append(out.Headers, kgo.RecordHeader(h))
	}
	return out
}
