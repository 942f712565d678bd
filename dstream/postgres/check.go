package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/internal/pgclient"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/retry"
)

// CheckRows implements [dstream.RowChecker]. It writes ever smaller parts of the rows in a transaction that it never
// commits. The parts that the server takes stay in it, so of two rows with one unique key the later is refused.
func (s *sink[T]) CheckRows(ctx context.Context, c dstream.Commit, rows []T) (map[int]error, error) {
	defer s.drop()
	t := trial[T]{sink: s, batch: c.Time, refused: map[int]error{}}
	return t.refused, t.sift(ctx, rows, 0)
}

// trial is the search for the rows that the server refuses.
type trial[T any] struct {
	*sink[T]
	batch    time.Time
	tx       pgx.Tx // has accepted, for as long as the sink keeps its connection
	accepted []T
	refused  map[int]error
}

// sift sorts rows, of which the first has the given index, into accepted and refused.
func (t *trial[T]) sift(ctx context.Context, rows []T, first int) error {
	refusal, err := t.offer(ctx, rows)
	switch {
	case err != nil:
		return err
	case refusal == nil:
		t.accepted = append(t.accepted, rows...)
		return nil
	case len(rows) == 1:
		t.refused[first] = refusal
		return nil
	}
	half := len(rows) / 2
	if err := t.sift(ctx, rows[:half], first); err != nil {
		return err
	}
	return t.sift(ctx, rows[half:], first+half)
}

// offer adds rows to the transaction, or returns why they are refused.
func (t *trial[T]) offer(ctx context.Context, rows []T) (refusal, _ error) {
	var failure error // of writing these rows, as opposed to anything around that
	err := t.try(ctx, func(ctx context.Context) error {
		if err := t.begin(ctx); err != nil {
			return err
		}
		part, err := t.tx.Begin(ctx)
		if err != nil {
			return err
		}
		failure = fault.Catch("the function of the sink", func() error { return t.write(ctx, part, rows, t.batch) })
		switch {
		case failure == nil:
			return part.Commit(ctx)
		case liesInRows(failure) && !t.conn.IsClosed():
			refusal = pgclient.Explain(failure)
			return part.Rollback(ctx)
		}
		return failure
	})
	if retry.IsPermanent(err) && failure != nil && unencodable(failure) { // pgx has closed the connection over it
		return failure, nil
	}
	return refusal, err
}

// begin opens the transaction, or opens it again after the connection was closed.
func (t *trial[T]) begin(ctx context.Context) (err error) {
	if t.tx != nil && t.tx.Conn() == t.conn {
		return nil
	}
	t.tx, err = t.conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: "begin; set constraints all immediate"})
	if err == nil {
		err = t.conn.DeallocateAll(ctx)
	}
	if err == nil && len(t.accepted) > 0 {
		err = t.write(ctx, t.tx, t.accepted, t.batch)
	}
	return err
}

// ofData has the SQLSTATEs, and classes of them, that a row's values cause: a bad value, a constraint, a check option,
// a value that is too large for an index, an exception that a trigger raises, and a value in the wrong binary form.
var ofData = []string{"22", "23", "44", "54000", "P0001", "08P01"}

// liesInRows reports whether other rows could be written where these have failed.
func liesInRows(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || answer.Code == "57014" { // the client has given up
		return !passes(err)
	}
	return slices.ContainsFunc(ofData, func(prefix string) bool { return strings.HasPrefix(answer.Code, prefix) })
}
