package nats

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// This file makes two requests of JetStream by itself. The client library takes any message that has
// no data and a header "Status" for the server's own, and so can never read past one.

// pullRequest asks a consumer for up to Batch messages and, unless that is 0, MaxBytes.
type pullRequest struct {
	Batch    int           `json:"batch"`
	MaxBytes int           `json:"max_bytes,omitempty"`
	Expires  time.Duration `json:"expires"`
}

// pull hands over the messages that a request brings.
func (c *client) pull(ctx context.Context, consumer *jetstream.ConsumerInfo, request pullRequest, take func(*nats.Msg) error) error {
	arrivals, inbox := make(chan *nats.Msg, request.Batch+1), c.Conn().NewInbox()
	subscription, err := c.Conn().ChanSubscribe(inbox, arrivals)
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }() // it fails only if the connection is gone
	body, _ := json.Marshal(request)                  // cannot fail
	if err := c.Conn().PublishRequest(c.api+"CONSUMER.MSG.NEXT."+consumer.Stream+"."+consumer.Name, inbox, body); err != nil {
		return err
	}
	overdue := time.After(request.Expires + time.Second)
	for count, size := 0, 0; count < request.Batch && (request.MaxBytes == 0 || size < request.MaxBytes); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-overdue:
			return nil
		case m := <-arrivals:
			if m.Reply == "" { // a stored message has its sequence there
				return statusError(m.Header)
			}
			count, size = count+1, size+m.Size()
			if err := take(m); err != nil {
				return err
			}
		}
	}
	return nil
}

// statusError returns nil for a status that only says that a request is over.
func statusError(header nats.Header) error {
	status, description := header.Get("Status"), header.Get("Description")
	full := strings.EqualFold(description, "Message Size Exceeds MaxBytes") || strings.EqualFold(description, "Batch Completed")
	if status == "404" || status == "408" || status == "409" && full {
		return nil
	}
	return fmt.Errorf("the consumer answers with the status %s %q", status, description)
}

// storedAt returns when the stream's leader stored a message.
func (c *client) storedAt(ctx context.Context, stream string, sequence uint64) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := c.Conn().RequestWithContext(ctx, c.api+"STREAM.MSG.GET."+stream, fmt.Appendf(nil, `{"seq":%d}`, sequence))
	if err != nil {
		return time.Time{}, err
	}
	var reply struct {
		Error   *jetstream.APIError
		Message struct{ Time time.Time }
	}
	if err := json.Unmarshal(answer.Data, &reply); err != nil {
		return time.Time{}, err
	}
	if reply.Error != nil {
		return time.Time{}, reply.Error
	}
	return reply.Message.Time, nil
}
