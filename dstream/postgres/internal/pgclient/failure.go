package pgclient

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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

// refusedByPooler has parts of the messages with which PgBouncer refuses a login for good. It gives them the
// same SQLSTATE as it gives a full pool.
var refusedByPooler = []string{
	"authentication failed", "login rejected", "no such user", "no such database", "does not exist", "not permitted to log in",
	"unsupported startup parameter", "SSL required",
}

// refusedTLS has parts of the messages for a wrong setting of TLS. Most have no value to look for.
var refusedTLS = []string{"server refused TLS", "x509: ", "tls: failed to verify", "remote error: tls: "}

// Passing reports whether the server's error depends on the moment, and not on the request.
func Passing(answer *pgconn.PgError) bool {
	return slices.ContainsFunc(passing, func(prefix string) bool { return strings.HasPrefix(answer.Code, prefix) })
}

// connectPasses reports whether a later connection may succeed. A refusal of TLS is a wrong setting at
// first, and an outage once the server has been reached.
func connectPasses(err error, reached bool) bool {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return Passing(answer) && (answer.Code != "08P01" || !mentions(answer.Message, refusedByPooler))
	}
	return reached || !mentions(err.Error(), refusedTLS)
}

func mentions(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// Explain adds the parts of the server's message that pgx leaves out.
func Explain(err error) error {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, part := range []string{answer.Detail, answer.Hint, answer.Where} {
			if part != "" {
				err = fmt.Errorf("%w; %s", err, part)
			}
		}
	}
	return err
}
