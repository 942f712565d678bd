package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	// The waits between tries double from minDelay to maxDelay.
	minDelay = 50 * time.Millisecond
	maxDelay = 2 * time.Second
	// slowestRate, in bytes a second, is what a transfer must reach so as not to count as stalled.
	slowestRate = 256 << 10
)

var (
	errStalled = errors.New("the store did not answer in time")
	errCutOff  = errors.New("the answer was cut off")
)

// request makes one request. It calls expect once it knows how many bytes it will carry.
type request func(ctx context.Context, expect func(bytes int64)) error

// do makes a request until it succeeds, it fails for a reason that cannot pass, or ctx ends.
func (s *Storage) do(ctx context.Context, verb, name string, r request) error {
	err := s.validate()
	if err == nil {
		err = s.persist(ctx, name, r)
	}
	if err != nil {
		return fmt.Errorf("s3: %s %s: %w", verb, s.url(name), err)
	}
	return nil
}

func (s *Storage) persist(ctx context.Context, name string, r request) error {
	var last error
	for delay := minDelay; ctx.Err() == nil; delay = min(2*delay, maxDelay) {
		err := s.try(ctx, r)
		switch {
		case err == nil:
			s.reached.Store(true)
			return nil
		case ctx.Err() != nil:
			continue
		case !passes(err, s.reached.Load()):
			return err
		}
		last = err
		s.logger.Warn("will try the store again", "object", s.url(name), "error", err, "in", delay)
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
	if last != nil {
		return fmt.Errorf("%w, after: %w", context.Cause(ctx), last)
	}
	return context.Cause(ctx)
}

func (s *Storage) try(ctx context.Context, r request) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	deadline := time.AfterFunc(s.timeout, cancel)
	defer deadline.Stop()
	err := r(ctx, func(bytes int64) { deadline.Reset(s.timeout + time.Duration(bytes/slowestRate)*time.Second) })
	if err != nil && ctx.Err() != nil {
		return errStalled
	}
	return err
}

// passes reports whether a later try may succeed. A host that is unknown or a certificate that is
// refused is a wrong setting at first, and an outage once the store has been reached.
func passes(err error, reached bool) bool {
	var lookup *net.DNSError
	switch answer := status(err); {
	case errors.Is(err, errStalled), errors.Is(err, errCutOff), errors.As(err, new(ratelimit.QuotaExceededError)):
		return true
	case errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrNotExist), answer == http.StatusNotImplemented:
		return false
	case answer >= http.StatusInternalServerError, answer == http.StatusRequestTimeout, answer == http.StatusTooManyRequests:
		return true
	case answer == http.StatusConflict: // with a concurrent write, which may yet fail; the next try tells
		return code(err) == "ConditionalRequestConflict" || code(err) == "OperationAborted"
	case answer >= http.StatusMultipleChoices:
		_, retryable := retry.DefaultRetryableErrorCodes[code(err)]
		_, throttled := retry.DefaultThrottleErrorCodes[code(err)]
		return retryable || throttled
	case errors.As(err, &lookup) && lookup.IsNotFound,
		errors.As(err, new(*tls.CertificateVerificationError)), errors.Is(err, http.ErrSchemeMismatch):
		return reached
	}
	return reached || errors.As(err, new(*smithyhttp.RequestSendError)) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, new(*net.OpError))
}

// status returns the HTTP status of the answer that caused err, or 0.
func status(err error) int {
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return answer.HTTPStatusCode()
	}
	return 0
}

// code returns the store's name for err, or "".
func code(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}
