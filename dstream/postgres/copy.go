package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/dstream"
)

// CopySink returns a sink that appends each row to cfg.Table with COPY, the fastest way in. values
// returns a row's value for each of the columns, in their order, as pgx takes parameters. Other
// columns get their defaults.
//
// A value for a type that pgx does not know, such as money or an enum, is converted from its text by the
// server. Only a []byte for a type that is not built in is sent as it is, as that type's binary form.
func CopySink[T any](cfg SinkConfig, columns []string, values func(row T, batch time.Time) []any) dstream.Sink[T] {
	c := copier{cfg.qualified(cfg.Table), slices.Clone(columns)}
	s := newSink(cfg, func(ctx context.Context, tx pgx.Tx, rows []T, batch time.Time) error {
		return c.copy(ctx, tx, rowSource{len(rows), func(i int) ([]any, error) { return valuesOf(values, rows[i], batch, c.columns) }})
	})
	s.fault, s.probe = checkColumns(c.columns, values), c.selection()
	return s
}

// copier appends to some columns of a table.
type copier struct {
	table   pgx.Identifier
	columns []string
}

func (c copier) selection() string {
	return fmt.Sprintf("select %s from %s", quoteAll(c.columns), c.table.Sanitize())
}

func (c copier) copy(ctx context.Context, tx pgx.Tx, rows rowSource) error {
	described, err := tx.Prepare(ctx, "", c.selection())
	if err != nil {
		return err
	}
	types := tx.Conn().TypeMap()
	if slices.ContainsFunc(described.Fields, func(f pgconn.FieldDescription) bool { return foreign(types, f) }) {
		return c.copyForeign(ctx, tx.Conn().PgConn(), types, described.Fields, rows)
	}
	var failure error // the server would only echo its text
	_, err = tx.CopyFrom(ctx, c.table, c.columns, pgx.CopyFromSlice(rows.count, func(i int) (row []any, _ error) {
		row, failure = rows.at(i)
		return row, failure
	}))
	if failure != nil {
		return failure
	}
	return err
}
