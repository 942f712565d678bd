package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// drain emits the records of partitions that have one leader. It fetches only once the job has
// taken the last reply, which bounds what is read ahead.
func (r reader) drain(ctx context.Context, cursors []*cursor) error {
	f := newFetcher(r.client, committed)
	var wait time.Duration // none at first, to learn the lags at once
	unknown := unknownLags(cursors)
	for {
		answered := expectAnswer(wait, func() { r.feed.SetLags(unknown) })
		replies, err := f.fetch(ctx, cursors, wait)
		leastLag := answered()
		if err != nil {
			return err
		}
		lags := maps.Clone(unknown) // a broker that throttles leaves partitions out
		for i := range replies {
			from := &replies[i]
			from.leastLag = leastLag
			lags[from.String()] = from.lagAt(from.Offset)
		}
		r.feed.SetLags(lags)
		var failed error // one partition's trouble must not starve the others
		served, sparse := 0, slices.ContainsFunc(replies, fetched.hasAborted)
		for i, from := range replies {
			failed = errors.Join(failed, r.take(ctx, f, from, sparse))
			if len(from.reply.RecordBatches) > 0 {
				served = i + 1
			}
		}
		if failed != nil {
			return failed
		}
		if served > 0 {
			f.arena.release()
			// A broker fills its reply in the order of the request, so those that got nothing go first.
			served = min(served, len(cursors))
			cursors = slices.Concat(cursors[served:], cursors[:served])
		}
		wait = r.client.OptValue(kgo.FetchMaxWait).(time.Duration)
	}
}

// unknownLags says that the partitions may have records, so that watermarks wait for them.
func unknownLags(cursors []*cursor) map[string]int64 {
	lags := make(map[string]int64, len(cursors))
	for _, c := range cursors {
		lags[c.String()] = 1
	}
	return lags
}

func (f fetched) hasAborted() bool { return len(f.reply.AbortedTransactions) > 0 }

// lagAt returns how many offsets a reader has ahead of it. Those behind an open transaction count,
// or the partition would pass for idle and its records would come late.
func (f fetched) lagAt(offset int64) int64 {
	if f.reply.ErrorCode != 0 {
		return 1
	}
	return max(f.reply.HighWatermark-offset, f.leastLag)
}

// take emits a reply in pieces of the size that the job asks for.
func (r reader) take(ctx context.Context, f *fetcher, from fetched, sparse bool) error {
	records, next, err := f.decode(from)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return r.relocate(ctx, from.cursor)
	}
	if err != nil {
		return err
	}
	if sparse {
		detach(records)
	}
	for from.Offset < next {
		room, err := r.feed.Room(ctx)
		if err != nil {
			return err
		}
		n := fitting(records, room)
		to := from.position
		to.Offset, to.Records = next, to.Records+int64(n)
		if n < len(records) {
			to.Offset = records[n].Offset
		}
		f.arena.piece = appendRecords(f.arena.piece[:0], records[:n])
		if err := r.feed.Emit(ctx, span{Partition: from.String(), From: from.position, To: to}, f.arena.piece, from.lagAt(to.Offset)); err != nil {
			return err
		}
		from.position, records = to, records[n:]
	}
	return nil
}

// relocate deals with a cursor that is outside its partition's log.
func (r reader) relocate(ctx context.Context, c *cursor) error {
	start, end, err := c.bounds(ctx, r.client)
	if err != nil {
		return err
	}
	to := c.position
	var loss error
	switch {
	case c.Offset < start:
		loss, to.Offset = expired(c.partition, c.Offset, start), start
	case c.Offset > end:
		loss, to.Offset = truncated(c.partition, end, c.Offset), end
	default:
		return fmt.Errorf("reading partition %v at offset %d: %w", c.partition, c.Offset, kerr.OffsetOutOfRange)
	}
	if err := r.tolerate(loss); err != nil {
		return err
	}
	if err := r.jump(ctx, c, to); err != nil {
		return err
	}
	countGap(r.feed, loss)
	return nil
}
