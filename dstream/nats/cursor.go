package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// fetchWait is how long one request waits for messages.
	fetchWait = time.Second
	// fetchMessages is the most that one request asks for.
	fetchMessages = 8192
	// abandonAfter is how long the server keeps the consumer of a process that was killed or is held back.
	abandonAfter = time.Minute
)

var errUndelivered = errors.New("a message was lost on its way from the server")

// cursor reads a stream in order, through an ephemeral consumer that takes no acknowledgements.
//
// The client's ordered consumer does not serve, as each of its fetches makes a new consumer.
type cursor struct {
	stream   openStream
	consumer jetstream.Consumer
	received uint64 // the consumer numbers its deliveries, so that a lost one shows
	pending  uint64 // about how many more it has
	most     uint64 // that a request may ask for; the server can have a limit
}

// openCursor starts at the sequence from or, if that is 0, at the time since.
func openCursor(ctx context.Context, stream openStream, subjects []string, from uint64, since time.Time) (*cursor, error) {
	cfg := jetstream.ConsumerConfig{
		Description: "millrace", AckPolicy: jetstream.AckNonePolicy,
		Replicas: 1, MemoryStorage: true, InactiveThreshold: abandonAfter,
	}
	if limit := stream.CachedInfo().Config.ConsumerLimits.InactiveThreshold; limit > 0 {
		cfg.InactiveThreshold = min(limit, abandonAfter)
	}
	if len(subjects) == 1 { // this form is the one that permissions can be given for
		cfg.FilterSubject = subjects[0]
	} else {
		cfg.FilterSubjects = subjects
	}
	if from > 0 {
		cfg.DeliverPolicy, cfg.OptStartSeq = jetstream.DeliverByStartSequencePolicy, from
	} else if !since.IsZero() {
		cfg.DeliverPolicy, cfg.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
	}
	consumer, err := stream.CreateConsumer(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("creating a consumer: %w", err)
	}
	info := consumer.CachedInfo()
	most := min(cmp.Or(info.Config.MaxRequestBatch, fetchMessages), fetchMessages)
	return &cursor{stream: stream, consumer: consumer, pending: info.NumPending, most: uint64(most)}, nil
}

func (c *cursor) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = c.stream.DeleteConsumer(ctx, c.consumer.CachedInfo().Name) // else the server does, after abandonAfter
}

// take waits up to fetchWait for a message, and returns it with those that are ready after it, up to
// limit messages and about room bytes. next is the sequence before which all has been returned.
func (c *cursor) take(ctx context.Context, limit uint64, room int) (messages []Message, next uint64, err error) {
	// The first has no limit on its size, or a large one would never come.
	messages, err = c.fetch(ctx, nil, 1, 0)
	if err != nil {
		return nil, 0, err
	}
	if len(messages) == 0 {
		next, err = c.passed(ctx)
		return nil, next, err
	}
	if more, room := min(c.pending, limit-1, c.most), room-len(messages[0].Data); more > 0 && room > 0 {
		messages, err = c.fetch(ctx, messages, int(more), room)
		if err != nil {
			return nil, 0, err
		}
	}
	return messages, messages[len(messages)-1].Sequence + 1, nil
}

func (c *cursor) fetch(ctx context.Context, messages []Message, count, bytes int) ([]Message, error) {
	err := c.stream.client.pull(ctx, c.consumer.CachedInfo(), pullRequest{count, bytes, fetchWait}, func(m *nats.Msg) error {
		meta, err := m.Metadata()
		if err != nil {
			return err
		}
		c.received++
		if meta.Sequence.Consumer != c.received {
			return errUndelivered
		}
		c.pending = meta.NumPending
		markReceived(m.Header)
		messages = append(messages, Message{
			Subject: m.Subject, Data: m.Data, Header: m.Header, Sequence: meta.Sequence.Stream, Timestamp: meta.Timestamp.UTC(),
		})
		return nil
	})
	return messages, err
}

// passed asks how far the consumer has looked. A silence alone does not show that there is nothing.
func (c *cursor) passed(ctx context.Context) (next uint64, err error) {
	info, err := c.consumer.Info(ctx)
	if err != nil {
		return 0, err
	}
	if info.Delivered.Consumer != c.received {
		return 0, errUndelivered
	}
	c.pending = info.NumPending
	return info.Delivered.Stream + 1, nil
}
