package nats

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The most that is sent and not yet acknowledged; a single larger message goes alone.
const (
	flightMessages = 512
	flightBytes    = 8 << 20
)

// publisher sends the messages of one try at a batch.
type publisher struct {
	client   *client
	stream   string
	subjects []string

	flight []sent
	bytes  int // of flight
}

type sent struct {
	ack    jetstream.PubAckFuture
	stored *bool
}

// publish sends message(i) for each i that is not stored, and marks those that are acknowledged.
func (p *publisher) publish(ctx context.Context, stored []bool, message func(i int) (string, Message)) (err error) {
	for i := 0; i < len(stored) && err == nil; i++ {
		if !stored[i] {
			id, m := message(i)
			err = p.send(ctx, id, m, &stored[i])
		}
	}
	for len(p.flight) > 0 {
		err = cmp.Or(err, p.land(ctx))
	}
	return err
}

// check refuses a message that must not be sent.
func (p *publisher) check(id string, m Message) error {
	if id == "" {
		return permanentf("a message for the subject %q has an empty id", m.Subject)
	}
	// Any other subject would reach whoever listens to it, the server's own API included.
	if !takes(p.subjects, m.Subject) {
		return permanentf("message %q has the subject %q, which is not a plain subject among the stream's %q", id, m.Subject, p.subjects)
	}
	return nil
}

func (p *publisher) send(ctx context.Context, id string, m Message, stored *bool) error {
	if err := p.check(id, m); err != nil {
		return err
	}
	for len(p.flight) >= flightMessages || len(p.flight) > 0 && p.bytes+len(m.Data) > flightBytes {
		if err := p.land(ctx); err != nil {
			return err
		}
	}
	ack, err := p.client.PublishMsgAsync(&nats.Msg{Subject: m.Subject, Data: m.Data, Header: ownHeader(m.Header)},
		jetstream.WithMsgID(idEscaper.Replace(id)), jetstream.WithExpectStream(p.stream), jetstream.WithRetryAttempts(0))
	if err != nil {
		return fmt.Errorf("message %q, of %d bytes: %w", id, len(m.Data), err)
	}
	p.flight, p.bytes = append(p.flight, sent{ack, stored}), p.bytes+len(m.Data)
	return nil
}

// land waits for the answer to the oldest message in flight.
func (p *publisher) land(ctx context.Context) error {
	oldest, m := p.flight[0], p.flight[0].ack.Msg()
	p.flight, p.bytes = p.flight[1:], p.bytes-len(m.Data)
	acked := oldest.ack.Ok()
	select {
	case <-acked:
	case err := <-oldest.ack.Err():
		return fmt.Errorf("message %q, of %d bytes: %w", m.Header.Get(jetstream.MsgIDHeader), len(m.Data), err)
	case <-ctx.Done():
		if len(acked) == 0 {
			return ctx.Err()
		}
	}
	*oldest.stored = true
	return nil
}

// idEscaper keeps ids apart that would be the same in a header, where the client trims values and
// turns line ends into spaces.
var idEscaper = strings.NewReplacer("%", "%25", " ", "%20", "\t", "%09", "\r", "%0D", "\n", "%0A")

// takes reports whether subject has no wildcard and matches one of the patterns.
func takes(patterns []string, subject string) bool {
	tokens := strings.Split(subject, ".")
	if slices.ContainsFunc(tokens, func(t string) bool { return t == "" || t == "*" || t == ">" }) {
		return false
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched := 0
		for want := range strings.SplitSeq(pattern, ".") {
			switch {
			case matched == len(tokens):
				return false
			case want == ">":
				return true
			case want != "*" && want != tokens[matched]:
				return false
			}
			matched++
		}
		return matched == len(tokens)
	})
}
