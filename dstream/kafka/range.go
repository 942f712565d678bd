package kafka

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace/millrace/dstream"
)

// This file gives a backlog to the job as ranges of offsets, which its tasks fetch.

// rangeRounds is how many ranges each partition gets before the next fetch, which serves the
// partitions that have caught up and learns of new records.
const rangeRounds = 32

// sample is what a partition's latest reply with records was like.
type sample struct {
	// dense says that nearly every offset had a record. In a log that is compacted, or full of aborted
	// records, offsets say little about sizes.
	dense bool
	// A record takes about size bytes in memory, and wire bytes in a reply.
	size, wire int64
}

func sampleOf(records []*kgo.Record, offsets int64, reply []byte) sample {
	n, bytes := int64(len(records)), 0
	if n == 0 {
		return sample{}
	}
	for _, r := range records {
		bytes += recordBytes + len(r.Topic) + payload(r)
	}
	return sample{dense: n >= offsets*9/10, size: int64(bytes) / n, wire: int64(len(reply))/n + 1}
}

// stretch is the part of a partition that may be given as ranges.
type stretch struct {
	fetched
	sample
	end int64 // up to here all is committed, and was written in the leader epoch of the cursor's position
}

// offerRanges follows replies that have been taken with ranges, for as long as the job asks for those.
func (r reader) offerRanges(ctx context.Context, f *fetcher, replies []fetched) error {
	if !slices.ContainsFunc(replies, func(from fetched) bool { return from.lagAt(from.Offset) > 0 }) {
		return nil
	}
	room, err := r.feed.RangeRoom(ctx)
	if room == 0 {
		return err
	}
	stretches, err := r.stretches(ctx, f, replies)
	if err != nil {
		return err
	}
	for round, spent := 0, len(stretches) == 0; round < rangeRounds && !spent; round++ {
		for _, s := range stretches {
			room, err := r.feed.RangeRoom(ctx)
			if room == 0 {
				return err
			}
			if err := r.offer(ctx, s, min(max(int64(room)/s.size, 1), s.end-s.Offset)); err != nil {
				return err
			}
			spent = spent || s.Offset == s.end
		}
	}
	return nil
}

// stretches returns none unless every partition with a backlog has one, so that none is left behind.
func (r reader) stretches(ctx context.Context, f *fetcher, replies []fetched) (all []stretch, _ error) {
	for _, from := range replies {
		s := stretch{fetched: from, sample: f.samples[from.cursor], end: from.reply.LastStableOffset}
		if s.End != noEnd {
			s.end = min(s.end, s.End)
		}
		if s.reply.ErrorCode != 0 || s.Offset >= s.end {
			continue
		}
		if !s.dense || s.Epoch == noEpoch || s.Epoch > s.epoch {
			return nil, nil
		}
		if s.Epoch < s.epoch {
			epoch, end, err := s.epochEnd(ctx, r.client, s.Epoch)
			if err != nil || epoch != s.Epoch || end <= s.Offset {
				return nil, err
			}
			s.end = min(s.end, end)
		}
		all = append(all, s)
	}
	return all, nil
}

// offer emits the next offsets of a stretch as a range. Its records do not count in the position, so a
// replay cannot tell whether compaction has removed any.
func (r reader) offer(ctx context.Context, s stretch, offsets int64) error {
	p, from, to, wire := s.partition, s.position, s.position, s.wire
	to.Offset += offsets
	unread := dstream.Range[Record]{Records: offsets, Bytes: offsets * s.size}
	unread.Read = func(ctx context.Context, dst []Record) ([]Record, error) {
		return r.readRange(ctx, dst, p, from.Offset, to.Offset, wire)
	}
	if err := r.feed.EmitRange(ctx, span{Partition: p.String(), From: from, To: to}, unread, s.lagAt(to.Offset)); err != nil {
		return err
	}
	s.position = to
	return nil
}

// readRange appends the records of some offsets, each of which takes about wire bytes in a reply. It asks
// the leader that vouched for them. Under any other it fails, and the job calls Reread, which checks the log.
func (s *source) readRange(ctx context.Context, dst []Record, p partition, from, to, wire int64) ([]Record, error) {
	client, err := s.sideClient()
	if err != nil {
		return nil, err
	}
	f := newFetcher(client, committed)
	dst = slices.Grow(dst, int(to-from))
	for c := (&cursor{p, position{Offset: from}}); c.Offset < to; {
		const slack = 16 << 10 // a reply ends with a record batch that is cut short
		f.most = int32(min((to-c.Offset)*wire+slack, math.MaxInt32))
		replies, err := f.fetch(ctx, []*cursor{c}, 0)
		if err != nil || len(replies) == 0 {
			return nil, cmp.Or(err, errNothingYet)
		}
		more, next, ok := f.unpack(dst, replies[0], to)
		if !ok {
			err := f.scan(ctx, p, c.Offset, to, func(fetched []*kgo.Record) { dst = appendRecords(dst, fetched) })
			return dst, err
		}
		dst, c.Offset = more, next
	}
	return dst, nil
}
