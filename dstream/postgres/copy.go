package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/dstream"
)

// CopySink returns a sink that appends each row to cfg.Table with COPY, the fastest way in. values
// returns a row's value for each of the columns, in their order, as pgx takes parameters. Other
// columns get their defaults.
func CopySink[T any](cfg SinkConfig, columns []string, values func(row T, batch time.Time) []any) dstream.Sink[T] {
	table, columns := cfg.qualified(cfg.Table), slices.Clone(columns)
	s := newSink(cfg, func(ctx context.Context, tx pgx.Tx, rows []T, batch time.Time) error {
		var failure error // the server would only echo its text
		_, err := tx.CopyFrom(ctx, table, columns, pgx.CopyFromSlice(len(rows), func(i int) (row []any, _ error) {
			row, failure = valuesOf(values, rows[i], batch, columns)
			return row, failure
		}))
		if failure != nil {
			return failure
		}
		return err
	})
	s.fault = checkColumns(columns, values)
	s.probe = fmt.Sprintf("select %s from %s", quoteAll(columns), table.Sanitize())
	return s
}
