package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// replay returns what is left of a span's records.
func (s *source) replay(ctx context.Context, client *kgo.Client, span span) ([]Record, error) {
	name, number := parseName(span.Partition)
	from, to := span.From.Offset, span.To.Offset
	topics, err := describe(ctx, client, name)
	if errors.Is(err, errNoTopic) && s.matches(name) {
		if err := confirmDeleted(ctx, client, name); err != nil {
			return nil, err
		}
		return nil, s.lose(span, deleted(partition{topic: name, number: number}, from, fmt.Sprintf("to %d", to-1)))
	}
	if err != nil {
		return nil, err
	}
	p := topics[0].partition(number)
	if span.From.predates(p) {
		return nil, s.lose(span, recreated(p, span.From, fmt.Sprintf("to %d", to-1)))
	}
	last, err := span.To.upgrade(0)
	if err != nil {
		return nil, err
	}
	intact, err := (&cursor{p, last}).intactTo(ctx, client)
	if err != nil {
		return nil, err
	}
	if intact < to {
		if err := s.lose(span, truncated(p, max(intact, from), to)); err != nil {
			return nil, err
		}
		to = intact
	}

	emitted := span.To.Records - span.From.Records
	records := make([]Record, 0, emitted)
	scan := func(from, to int64) error {
		records = records[:0]
		return newFetcher(client, committed).scan(ctx, p, from, to, func(fetched []*kgo.Record) {
			detach(fetched) // a reply goes on past the span
			records = appendRecords(records, fetched)
		})
	}
	err = scan(from, to)
	switch {
	case err == nil:
		s.noteCompacted(span, emitted-int64(len(records)))
		return records, nil
	case !errors.Is(err, kerr.OffsetOutOfRange) && !errors.Is(err, errNothingYet):
		return nil, err
	}

	start, end, boundsErr := p.bounds(ctx, client)
	var loss error
	switch {
	case boundsErr != nil:
		return nil, boundsErr
	case from < start:
		loss = expired(p, from, min(start, to))
	case to > end:
		loss = truncated(p, max(end, from), to)
	default:
		return nil, err
	}
	if err := s.lose(span, loss); err != nil {
		return nil, err
	}
	err = scan(max(from, start), min(to, end))
	return records, err
}

func (s *source) lose(span span, loss error) error {
	if err := s.tolerate(loss); err != nil {
		return err
	}
	s.losses.add(span, func(feed *feed) { countGap(feed, loss) })
	return nil
}

// noteCompacted warns of records that compaction has removed since they were first read. That is no
// gap: a later record has replaced each, and a reader that came now would not see them either.
func (s *source) noteCompacted(span span, removed int64) {
	if removed <= 0 {
		return
	}
	s.losses.add(span, func(feed *feed) {
		feed.Logger().Warn("compaction has removed records of a replayed batch; see the topic's min.compaction.lag.ms",
			"partition", span.Partition, "from", span.From.Offset, "to", span.To.Offset, "removed", removed)
	})
}
