// Package pgclient opens connections to PostgreSQL, and tells the errors that can pass from those that cannot.
package pgclient

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/dstream"
)

const connectTimeout = 10 * time.Second

// Connect opens a connection to url, after before, unless it is nil, has seen the settings. reached says that
// an earlier one was opened. An error that cannot pass is [dstream.Permanent].
func Connect(ctx context.Context, url string, before func(context.Context, *pgx.ConnConfig) error, reached bool) (*pgx.Conn, error) {
	settings, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, dstream.Permanent(err)
	}
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, connectTimeout)
	settings.RuntimeParams["application_name"] = cmp.Or(settings.RuntimeParams["application_name"], "millrace")
	if before != nil {
		if err := before(ctx, settings); err != nil {
			return nil, fmt.Errorf("BeforeConnect: %w", err)
		}
	}
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil && !connectPasses(err, reached) {
		err = dstream.Permanent(err)
	}
	return conn, err
}

// Close ends a connection, and waits a second at most to say goodbye.
func Close(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed even if the goodbye fails
}
