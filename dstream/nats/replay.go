package nats

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// replayBytes is about the most that one request of a replay asks for.
const replayBytes = 1 << 20

// Reread implements [dstream.Source].
func (s *source) Reread(ctx context.Context, span span) (messages []Message, err error) {
	logged := s.endpoint
	logged.stream = span.Partition // the program may have gone on to another
	err = logged.withStream(ctx, true, func(ctx context.Context, stream openStream) (err error) {
		messages, err = replay(ctx, stream, span)
		if err != nil {
			return err
		}
		had := span.To.Messages - span.From.Messages
		if uint64(len(messages)) == had {
			return nil
		}
		lost := fmt.Errorf("%w: a batch had %d messages in sequences %d to %d, and %d are left to replay",
			ErrExpired, had, span.From.Next, span.To.Next-1, len(messages))
		if info := stream.CachedInfo(); !keepsLatest(info.Config) || info.Created.UnixNano() != span.To.Created {
			if err := s.tolerate(lost); err != nil {
				return err
			}
		}
		s.gaps.add(span, lost)
		return nil
	})
	return messages, err
}

// replay returns what is left of a span.
func replay(ctx context.Context, stream openStream, span span) ([]Message, error) {
	loss, err := span.To.diverged(ctx, stream)
	if loss != nil || err != nil {
		return nil, err
	}
	cursor, err := openCursor(ctx, stream, span.To.Subjects, span.From.Next, time.Time{})
	if err != nil {
		return nil, err
	}
	defer cursor.close(ctx)
	var found []Message
	for had := span.To.Messages - span.From.Messages; uint64(len(found)) < had; {
		messages, next, err := cursor.take(ctx, had-uint64(len(found)), replayBytes)
		if err != nil {
			return nil, err
		}
		ended := next > span.To.Last || len(messages) == 0 && cursor.pending == 0
		found = append(found, slices.DeleteFunc(messages, func(m Message) bool { return m.Sequence > span.To.Last })...)
		if ended {
			break
		}
	}
	return found, nil
}
