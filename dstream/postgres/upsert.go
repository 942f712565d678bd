package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/dstream"
)

// Upsert names the columns that an [UpsertSink] writes, and what becomes of a row that exists.
type Upsert struct {
	// Columns are all that are written, in the order of the values.
	Columns []string
	// Key has those of Columns that identify a row. The table needs a primary key or a unique index on them.
	Key []string
	// Add has those of Columns whose value is added to the stored one; a null adds nothing. Columns
	// in neither Key nor Add are replaced.
	Add []string
}

// upsertChunk is how many statements are sent before their answers are awaited.
const upsertChunk = 2048

// UpsertSink returns a sink that inserts each row into cfg.Table, or updates the row that has its key.
// values returns a row's value for each of upsert.Columns, as pgx takes parameters. A key may occur
// more than once in a batch, and its rows are applied in order.
func UpsertSink[T any](cfg SinkConfig, upsert Upsert, values func(row T, batch time.Time) []any) dstream.Sink[T] {
	statement, columns := upsert.statement(cfg.qualified(cfg.Table)), slices.Clone(upsert.Columns)
	s := newSink(cfg, func(ctx context.Context, tx pgx.Tx, rows []T, batch time.Time) error {
		for chunk := range slices.Chunk(rows, upsertChunk) {
			var statements pgx.Batch
			for _, row := range chunk {
				parameters, err := valuesOf(values, row, batch, columns)
				if err != nil {
					return err
				}
				statements.Queue(statement, slices.Clone(parameters)...) // the function may reuse its slice
			}
			if err := tx.SendBatch(ctx, &statements).Close(); err != nil {
				return err
			}
		}
		return nil
	})
	s.fault, s.probe = errors.Join(checkColumns(columns, values), upsert.validate()), statement
	return s
}

func (u Upsert) validate() error {
	if len(u.Key) == 0 {
		return errors.New("Upsert.Key is empty; name the columns of a primary key or unique index")
	}
	for _, name := range slices.Concat(u.Key, u.Add) {
		if !slices.Contains(u.Columns, name) {
			return fmt.Errorf("the column %q is in Upsert.Key or Add, and not in Columns", name)
		}
		if slices.Contains(u.Key, name) && slices.Contains(u.Add, name) {
			return fmt.Errorf("the column %q is in both Upsert.Key and Add", name)
		}
	}
	return nil
}

// statement upserts one row. The server refuses a statement for several if two have the same key.
func (u Upsert) statement(table pgx.Identifier) string {
	var parameters, updates []string
	for i, name := range u.Columns {
		parameters = append(parameters, "$"+strconv.Itoa(i+1))
		switch {
		case slices.Contains(u.Add, name):
			updates = append(updates, fmt.Sprintf("%[1]s = coalesce(t.%[1]s + excluded.%[1]s, t.%[1]s, excluded.%[1]s)", quote(name)))
		case !slices.Contains(u.Key, name):
			updates = append(updates, fmt.Sprintf("%[1]s = excluded.%[1]s", quote(name)))
		}
	}
	action := "nothing"
	if len(updates) > 0 {
		action = "update set " + strings.Join(updates, ", ")
	}
	return fmt.Sprintf("insert into %s as t (%s) values (%s) on conflict (%s) do %s",
		table.Sanitize(), quoteAll(u.Columns), strings.Join(parameters, ", "), quoteAll(u.Key), action)
}
