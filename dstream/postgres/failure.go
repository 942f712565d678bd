package postgres

import (
	"errors"
	"net"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/dstream/postgres/internal/pgclient"
)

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
	return pgclient.Passing(answer)
}

// unencodable reports whether pgx could not encode a value of a batch, after which it closes the connection.
// Only the text tells that step from the one that speaks to the server.
func unencodable(err error) bool {
	failure, ok := errors.AsType[pgx.ErrPreprocessingBatch](err)
	return ok && strings.Contains(failure.Error(), "batch (build)")
}
