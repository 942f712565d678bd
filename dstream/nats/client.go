package nats

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace/millrace/dstream"
)

// requestTimeout is how long the server may take to answer a request or acknowledge a message.
const requestTimeout = 10 * time.Second

var errDisconnected = errors.New("the connection was lost")

// endpoint is a stream, and the way to it.
type endpoint struct {
	url, domain, stream string
	options             []nats.Option
}

// client is one connection. It never reconnects, so no message is missed or sent late behind its
// user's back; the job tries again with a new one.
type client struct {
	jetstream.JetStream
	api    string // the prefix of the subjects for requests
	closed context.Context
}

func (e endpoint) connect() (*client, error) {
	closed, markClosed := context.WithCancel(context.Background())
	configured := false
	conn, err := nats.Connect(e.url, slices.Concat(
		// The default handler prints to standard error. The errors that matter are read in do.
		[]nats.Option{nats.Name("millrace"), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})},
		e.options,
		[]nats.Option{func(o *nats.Options) error {
			configured, o.AllowReconnect, o.RetryOnFailedConnect = true, false, false
			theirs := o.ClosedCB
			o.ClosedCB = func(conn *nats.Conn) {
				markClosed()
				if theirs != nil {
					theirs(conn)
				}
			}
			return nil
		}},
	)...)
	if err != nil {
		markClosed()
		if bad, ok := errors.AsType[*url.Error](err); ok && bad.Op == "parse" { // its text has the password
			return nil, permanentf("URL cannot be parsed; give one such as nats://host:4222, with any password percent-encoded")
		}
		if !configured {
			return nil, permanentf("bad Options: %w", err)
		}
		return nil, fmt.Errorf("connecting: %w", err)
	}
	c := &client{api: jetstream.DefaultAPIPrefix, closed: closed}
	options := []jetstream.JetStreamOpt{jetstream.WithDefaultTimeout(requestTimeout), jetstream.WithPublishAsyncTimeout(requestTimeout)}
	if e.domain == "" {
		c.JetStream, err = jetstream.New(conn, options...)
	} else {
		c.api = "$JS." + e.domain + ".API."
		c.JetStream, err = jetstream.NewWithDomain(conn, e.domain, options...)
	}
	if err != nil {
		conn.Close()
		return nil, dstream.Permanent(err)
	}
	return c, nil
}

func (c *client) close() { c.Conn().Close() }

// do calls f with a context that also ends with the connection.
func (c *client) do(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.closed, func() { cancel(errDisconnected) })()
	err := f(ctx)
	switch last := c.Conn().LastError(); {
	case err == nil:
		return nil
	case errors.Is(last, nats.ErrPermissionViolation): // the request itself only times out
		return dstream.Permanent(last)
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return errors.Join(context.Cause(ctx), last)
	}
	return err
}

// open returns the stream. known says that it has been seen before, so that its absence may be an
// outage or a restore, and is no mistake in the settings.
func (c *client) open(ctx context.Context, name string, known bool) (jetstream.Stream, error) {
	stream, err := c.Stream(ctx, name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound) && !known:
		return nil, permanentf("%w; create it, or correct Stream", err)
	case errors.Is(err, nats.ErrNoResponders):
		return nil, fmt.Errorf("JetStream does not answer; it is starting, is not enabled, or has another Domain: %w", err)
	}
	return stream, err
}

// openStream is a stream, and the connection that it is used through.
type openStream struct {
	jetstream.Stream
	client *client
}

// withStream calls f on a connection of its own.
func (e endpoint) withStream(ctx context.Context, known bool, f func(context.Context, openStream) error) error {
	client, err := e.connect()
	if err != nil {
		return e.judge(err)
	}
	defer client.close()
	return e.judge(client.do(ctx, func(ctx context.Context) error {
		stream, err := client.open(ctx, e.stream, known)
		if err != nil {
			return err
		}
		return f(ctx, openStream{stream, client})
	}))
}

// refusals are the errors that the same request would get again.
var refusals = []error{
	nats.ErrAuthorization, nats.ErrSecureConnRequired, nats.ErrSecureConnWanted, nats.ErrNkeysNotSupported,
	nats.ErrMaxPayload, nats.ErrBadSubject, nats.ErrBadHeaderMsg,
	jetstream.ErrStreamNameRequired, jetstream.ErrInvalidStreamName, jetstream.ErrInvalidSubject,
	jetstream.ErrJetStreamNotEnabledForAccount,
}

// passingCodes are the "bad requests" that depend on the moment.
var passingCodes = []jetstream.ErrorCode{
	jetstream.JSErrCodeMaximumConsumersLimit, jetstream.JSErrCodeStreamNameInUse,
	jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant,
	10002, // the account's storage is used up
	10005, // too few servers are up to place a consumer
}

// judge names the stream in err, and marks it if it cannot pass.
func (e endpoint) judge(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("nats: stream %q: %w", e.stream, err)
	answer, answered := errors.AsType[*jetstream.APIError](err)
	if answered && answer.Code == http.StatusBadRequest && !slices.Contains(passingCodes, answer.ErrorCode) ||
		slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) ||
		tlsRefused(err) {
		return dstream.Permanent(err)
	}
	return err
}

// tlsRefused reports whether one side has turned down the other's certificate, version or ciphers.
func tlsRefused(err error) bool {
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return !strings.Contains(alert.Error(), "internal error") // crypto/tls does not export the type
	}
	return errors.As(err, new(*tls.CertificateVerificationError))
}

func permanentf(format string, args ...any) error {
	return dstream.Permanent(fmt.Errorf(format, args...))
}

// Validate implements [dstream.Validator].
func (e endpoint) Validate() error {
	if e.url == "" {
		return errors.New("nats: URL is empty; give one such as nats://host:4222")
	}
	return nil
}
