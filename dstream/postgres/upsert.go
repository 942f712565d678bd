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
	// A null in one of them ends the job, unless that index is NULLS NOT DISTINCT.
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
//
// If the rows are of a [dstream.Change] type, a Delete removes the row that has its key, and a Clear all rows.
// So the changes of a table keep cfg.Table equal to it.
func UpsertSink[T any](cfg SinkConfig, upsert Upsert, values func(row T, batch time.Time) []any) dstream.Sink[T] {
	table, columns := cfg.qualified(cfg.Table), slices.Clone(upsert.Columns)
	u := upserter{table, columns, slices.Clone(upsert.Key), upsert.statement(table), upsert.deletion(table)}
	s := newSink(cfg, func(ctx context.Context, tx pgx.Tx, rows []T, batch time.Time) error {
		return u.upsert(ctx, tx, rowSource{len(rows), func(i int) ([]any, error) { return valuesOf(values, rows[i], batch, columns) }}, operationsOf(rows))
	})
	s.fault, s.probe = errors.Join(checkColumns(columns, values), upsert.validate()), u.statement
	if isChange[T]() && len(upsert.Add) > 0 {
		s.fault = errors.Join(s.fault, errors.New("a change carries a whole row, and not an amount to add; leave Upsert.Add empty"))
	}
	return s
}

// upserter runs one statement for each row.
type upserter struct {
	table     pgx.Identifier
	columns   []string
	key       []string
	statement string
	deletion  string
}

// nullsStayApart tells whether the columns $2 of the table $1 can hold a null that no conflict would find.
// to_jsonb reads a field that servers before version 15 lack.
const nullsStayApart = `with key as (
		select array_agg(attnum) as columns, bool_and(attnotnull) as filled
		from pg_attribute where attrelid = $1::text::regclass and attname = any($2::text[]))
	select filled is not true and not exists (
		select from pg_index i, lateral (select (indkey::int2[])[0:indnkeyatts-1] as indexed) c
		where indrelid = $1::text::regclass and indisunique and indisvalid and indpred is null
			and indexed @> columns and indexed <@ columns and (to_jsonb(i)->>'indnullsnotdistinct')::bool)
	from key`

// upsert applies rows. Unless ops is nil, it has the operation of each.
func (u upserter) upsert(ctx context.Context, tx pgx.Tx, rows rowSource, ops []dstream.ChangeOp) error {
	var guarded bool
	if err := tx.QueryRow(ctx, nullsStayApart, u.table.Sanitize(), u.key).Scan(&guarded); err != nil {
		return err
	}
	statement := u.statement
	if guarded {
		statement += fmt.Sprintf(" returning num_nulls(%s) > 0", quoteAll(u.key))
	}
	for from := 0; from < rows.count; from += upsertChunk {
		var statements pgx.Batch
		for i := from; i < min(from+upsertChunk, rows.count); i++ {
			if ops != nil && ops[i] == dstream.Clear {
				statements.Queue("delete from " + u.table.Sanitize())
				continue
			}
			parameters, err := rows.at(i)
			if err != nil {
				return err
			}
			if ops != nil && ops[i] == dstream.Delete {
				statements.Queue(u.deletion, u.keyOf(parameters)...)
				continue
			}
			queued := statements.Queue(statement, slices.Clone(parameters)...) // the function may reuse its slice
			if guarded {
				queued.QueryRow(u.refuseNull)
			}
		}
		if err := tx.SendBatch(ctx, &statements).Close(); err != nil {
			return err
		}
	}
	return nil
}

// refuseNull takes the answer to a guarded statement, which has no row if it did nothing.
func (u upserter) refuseNull(answer pgx.Row) error {
	var null bool
	if err := answer.Scan(&null); err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	if null {
		return fmt.Errorf("a row has a null in its key (%s), so it would never meet the row that it is to update; "+
			"give such rows a value, or make the unique index NULLS NOT DISTINCT", quoteAll(u.key))
	}
	return nil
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
