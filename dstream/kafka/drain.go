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

	"github.com/millrace/millrace/dstream"
)

// drain emits the records of partitions that have one leader. It fetches only once the job has
// taken the last reply, which bounds what is read ahead. It returns nil once all have reached their end.
func (r reader) drain(ctx context.Context, cursors []*cursor) error {
	for _, c := range cursors {
		if err := r.checkIntact(ctx, c); err != nil {
			return err
		}
	}
	f := newFetcher(r.client, committed)
	var wait time.Duration // none at first, to learn the lags at once
	for {
		cursors = slices.DeleteFunc(cursors, (*cursor).finished)
		if len(cursors) == 0 {
			return nil
		}
		unknown := unknownLags(cursors)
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
			if err := r.offerRanges(ctx, f, replies); err != nil {
				return err
			}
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
		lags[c.String()] = c.unknownLag()
	}
	return lags
}

func (at position) unknownLag() int64 {
	if at.finished() {
		return dstream.LagFinished
	}
	return 1
}

func (f fetched) hasAborted() bool { return len(f.reply.AbortedTransactions) > 0 }

// lagAt returns how many offsets a reader has ahead of it. Those behind an open transaction count,
// or the partition would pass for idle and its records would come late.
func (f fetched) lagAt(offset int64) int64 {
	switch {
	case f.reply.ErrorCode != 0:
		return 1
	case f.End == noEnd:
		return max(f.reply.HighWatermark-offset, f.leastLag)
	case offset >= f.End:
		return dstream.LagFinished
	}
	return max(min(f.reply.HighWatermark, f.End)-offset, f.leastLag)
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
	if next > from.Offset {
		f.samples[from.cursor] = sampleOf(records, next-from.Offset, from.reply.RecordBatches)
	}
	if from.End != noEnd && next > from.End {
		records, next = before(records, from.End), from.End
	}
	if sparse {
		detach(records)
	}
	for from.Offset < next {
		room, err := r.feed.Room(ctx)
		if err != nil {
			return err
		}
		n, offset := fitting(records, room), next
		if n < len(records) {
			offset = records[n].Offset
		}
		to := from.readTo(offset, from.reply.RecordBatches)
		to.Records += int64(n)
		f.arena.piece = appendRecords(f.arena.piece[:0], records[:n])
		if err := r.feed.Emit(ctx, span{Partition: from.String(), From: from.position, To: to}, f.arena.piece, from.lagAt(to.Offset)); err != nil {
			return err
		}
		from.position, records = to, records[n:]
	}
	return nil
}

// checkIntact deals with a leader that lacks some of what led to a cursor.
func (r reader) checkIntact(ctx context.Context, c *cursor) error {
	intact, err := c.intactTo(ctx, r.client)
	if err != nil || intact == c.Offset {
		return err
	}
	return r.rewind(ctx, c, intact)
}

// rewind goes back to where the log was cut. What follows there came after a bounded source's own end was set.
func (r reader) rewind(ctx context.Context, c *cursor, cut int64) error {
	to := c.movedTo(cut, c.partition)
	if _, given := r.cfg.EndOffsets[c.topic][c.number]; !given {
		to.End = min(to.End, cut)
	}
	return r.pass(truncated(c.partition, cut, c.Offset), func() error { return r.jump(ctx, c, to) })
}

// relocate deals with a cursor that is outside its partition's log.
func (r reader) relocate(ctx context.Context, c *cursor) error {
	start, end, err := c.bounds(ctx, r.client)
	switch {
	case err != nil:
		return err
	case c.Offset < start:
		return r.pass(expired(c.partition, c.Offset, start), func() error { return r.jump(ctx, c, c.movedTo(start, c.partition)) })
	case c.Offset > end:
		return r.rewind(ctx, c, end)
	}
	return fmt.Errorf("reading partition %v at offset %d: %w", c.partition, c.Offset, kerr.OffsetOutOfRange)
}
