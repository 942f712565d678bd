package postgres

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// passing has the SQLSTATEs, and classes of them, that depend on the moment and not on the request.
var passing = []string{
	"08",             // the connection, as poolers and foreign tables report it
	"25006",          // read-only, as a standby is during a failover
	"25P03", "25P04", // the transaction timed out
	"40001", "40003", "40P01", // serialization, an unknown outcome, a deadlock
	"53",             // disk, memory or connections are used up
	"55006", "55P03", // an object is in use, or a lock was not granted
	"57",             // cancelled, shutting down or starting up
	"58000", "58030", // the server's operating system
}

func passingCode(code string) bool {
	return slices.ContainsFunc(passing, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

// connectPasses reports whether a later connection may succeed. A refusal of TLS is a wrong setting at
// first, and an outage once the server has been reached.
func connectPasses(err error, reached bool) bool {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return passingCode(answer.Code)
	}
	// pgx has no value for the second.
	return reached || !errors.As(err, new(*tls.CertificateVerificationError)) && !strings.Contains(err.Error(), "server refused TLS")
}

// passes reports whether another try may succeed, after an error that left the connection open.
func passes(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return errors.Is(err, errLedgerMoved) || errors.As(err, new(net.Error))
	case answer.Code == "08P01": // a value in the wrong binary form
		return false
	case answer.Code == "57014" && answer.Routine == "CopyGetData": // pgx gave up a COPY over a value
		return false
	}
	return passingCode(answer.Code)
}

// unencodable reports whether pgx could not encode a value of a batch, after which it closes the connection.
// Only the text tells that step from the one that speaks to the server.
func unencodable(err error) bool {
	failure, ok := errors.AsType[pgx.ErrPreprocessingBatch](err)
	return ok && strings.Contains(failure.Error(), "batch (build)")
}

// explain adds the parts of the server's message that pgx leaves out.
func explain(err error) error {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, part := range []string{answer.Detail, answer.Hint, answer.Where} {
			if part != "" {
				err = fmt.Errorf("%w; %s", err, part)
			}
		}
	}
	return err
}
