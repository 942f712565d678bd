package nats

import (
	"context"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/fault"
)

// Locate implements [dstream.Locator].
func (s *source) Locate(_ context.Context, span span, _ int, m Message) string {
	return fmt.Sprintf("sequence %d of stream %s", m.Sequence, span.Partition)
}

// CheckRows implements [dstream.RowChecker]. It refuses the messages that have no id, a subject that is not the
// stream's, or more bytes than the server or the stream takes.
func (s *sink[T]) CheckRows(ctx context.Context, c dstream.Commit, rows []T) (map[int]error, error) {
	var limit int64
	err := s.try(ctx, func(ctx context.Context) error {
		stream, err := s.client.open(ctx, s.stream, true)
		if err != nil {
			return err
		}
		limit = s.client.Conn().MaxPayload()
		if own := int64(stream.CachedInfo().Config.MaxMsgSize); own > 0 {
			limit = min(limit, own)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	refused, p := map[int]error{}, publisher{stream: s.stream, subjects: s.subjects}
	for i, row := range rows {
		err := fault.Catch("the function for the messages", func() error {
			id, m := s.message(row, c.Time)
			if size := p.size(id, m); size > limit {
				return fmt.Errorf("message %q has %d bytes with its header, and the limit is %d", id, size, limit)
			}
			return p.check(id, m)
		})
		if err != nil {
			refused[i] = err
		}
	}
	return refused, nil
}

// size returns the bytes of a message that count toward the limits.
func (p *publisher) size(id string, m Message) int64 {
	whole := nats.Msg{Data: m.Data, Header: nats.Header{}}
	maps.Copy(whole.Header, ownHeader(m.Header))
	whole.Header.Set(jetstream.MsgIDHeader, idEscaper.Replace(id))
	whole.Header.Set(jetstream.ExpectedStreamHeader, p.stream)
	return int64(whole.Size())
}
