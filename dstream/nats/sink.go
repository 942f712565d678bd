package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/millrace/millrace/dstream"
)

// SinkConfig says where a [Sink] writes. Start reports a mistake in it, unless it takes the client
// or the server to tell; that ends the job just afterwards.
type SinkConfig struct {
	// URL has the address of at least one server, such as nats://host:4222, with commas between several.
	URL string
	// Domain is the JetStream domain of the stream. By default it is the server's own.
	Domain string
	// Stream gets the messages. It must exist and take their subjects.
	Stream string
	// Ledger is the stream that holds each output's last commit, by default Stream + "-millrace-ledger".
	// It is created if need be, with as many replicas as Stream. Sinks may share one.
	Ledger string
	// Options are the client's, for TLS, authentication and the like. Those for reconnecting have no
	// effect: the job connects again by itself.
	Options []nats.Option
}

// Sink returns a sink that publishes the message that message makes of each row, under the id that it
// returns, and then records the batch in the ledger. The stream drops a message whose id it has stored
// within its duplicate window. So an id must differ from all others, and be the same when a batch is
// replayed, which may be in another order: take it from the row, and from the batch's time if need be.
//
// A recorded batch is never sent again. JetStream has no transaction for the rest: readers see a batch
// as it is being written, and if a crash or an outage interrupts one for longer than the duplicate
// window, by default 2 minutes, some of its messages are stored twice. None is lost.
//
// Outputs that write to one stream, in one job or several, need different names.
func Sink[T any](cfg SinkConfig, message func(row T, batch time.Time) (id string, m Message)) dstream.Sink[T] {
	return &sink[T]{
		endpoint:   endpoint{url: cfg.URL, domain: cfg.Domain, stream: cfg.Stream, options: cfg.Options},
		ledgerName: cmp.Or(cfg.Ledger, cfg.Stream+"-millrace-ledger"),
		message:    message,
	}
}

// sink writes through one connection, which it drops at any failure.
type sink[T any] struct {
	endpoint
	ledgerName string
	message    func(T, time.Time) (string, Message)

	client   *client
	subjects []string // those that the stream takes
	ledger   ledger
	last     time.Time // of the ledger's last commit
	owned    bool      // a Recover has succeeded, so a later epoch in the ledger is a successor's

	// stored marks the rows of the unfinished batch that were acknowledged. Another try leaves them
	// out, as their ids may have left the duplicate window by then.
	unfinished time.Time
	stored     []bool
}

// Validate implements [dstream.Validator].
func (s *sink[T]) Validate() error {
	switch {
	case s.message == nil:
		return s.judge(errors.New("the function for the messages is nil"))
	case s.ledgerName == s.stream:
		return s.judge(errors.New("it is also the Ledger; give the ledger a stream of its own"))
	}
	return s.endpoint.Validate()
}

// Recover implements [dstream.Sink].
func (s *sink[T]) Recover(ctx context.Context, c dstream.Commit) (last dstream.Commit, err error) {
	s.drop()
	s.client, err = s.connect()
	if err != nil {
		return last, s.judge(err)
	}
	err = s.try(ctx, func(ctx context.Context) (err error) {
		last, err = s.readLast(ctx, c)
		return err
	})
	return last, err
}

func (s *sink[T]) readLast(ctx context.Context, c dstream.Commit) (last dstream.Commit, err error) {
	stream, err := s.client.open(ctx, s.stream, s.owned)
	if err != nil {
		return last, err
	}
	cfg := stream.CachedInfo().Config
	if cfg.NoAck || cfg.Duplicates <= 0 {
		return last, permanentf("it must acknowledge messages and have a duplicate window")
	}
	s.subjects, s.ledger = cfg.Subjects, newLedger(s.ledgerName, s.stream, c.Output)
	last, err = s.ledger.last(ctx, s.client, cfg.Replicas)
	if err != nil {
		return last, fmt.Errorf("the ledger %q: %w", s.ledgerName, err)
	}
	if last.Job == c.Job && last.Epoch > c.Epoch {
		cause := dstream.ErrSinkMismatch // the checkpoint is an old copy
		if s.owned {
			cause = dstream.ErrFenced
		}
		return last, permanentf("%w: the ledger is at epoch %d, and this process at %d", cause, last.Epoch, c.Epoch)
	}
	s.owned, s.last = true, last.Time
	if last.Job != "" {
		last.Output = c.Output
	}
	return last, nil
}

// Write implements [dstream.Sink].
func (s *sink[T]) Write(ctx context.Context, c dstream.Commit, rows []T) error {
	if s.client == nil || !s.last.Equal(c.Previous) {
		return s.judge(fmt.Errorf("the batch follows that of %v, which is not known to be the last", c.Previous))
	}
	if !s.unfinished.Equal(c.Time) || len(s.stored) != len(rows) {
		s.unfinished, s.stored = c.Time, make([]bool, len(rows))
	}
	return s.try(ctx, func(ctx context.Context) error {
		p := publisher{client: s.client, stream: s.stream, subjects: s.subjects}
		if err := p.publish(ctx, s.stored, func(i int) (string, Message) { return s.message(rows[i], c.Time) }); err != nil {
			return err
		}
		if err := s.ledger.advance(ctx, s.client, c); err != nil {
			return err
		}
		s.last, s.stored = c.Time, nil
		return nil
	})
}

func (s *sink[T]) try(ctx context.Context, f func(context.Context) error) error {
	err := s.client.do(ctx, f)
	if err != nil {
		s.drop()
	}
	return s.judge(err)
}

func (s *sink[T]) drop() {
	if s.client != nil {
		s.client.close()
		s.client = nil
	}
}

// Close implements io.Closer.
func (s *sink[T]) Close() error {
	s.drop()
	s.stored = nil // the next run may have the rows in another order
	return nil
}
