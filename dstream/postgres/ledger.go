package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/dstream"
)

const (
	ledgerVersion = 1
	// ledgerColumns is version 1. A row's job is empty, and its batch_time null, until the first commit.
	ledgerColumns = `(
		target     text not null,
		output     text not null,
		version    integer not null,
		job        text not null default '',
		epoch      bigint not null default 0,
		batch_time timestamptz,
		primary key (target, output))`
	// setupLock is the advisory lock under which tables are made: the bytes of "millrace". Without it,
	// CREATE TABLE IF NOT EXISTS fails beside another.
	setupLock = 0x6d696c6c72616365
)

var errLedgerMoved = errors.New("another process has changed this output's row in the ledger")

// ledger is the rows of one target in the ledger table.
type ledger struct {
	table  string // quoted
	target string
}

// create makes the table if it is missing, and holds setupLock for the rest of tx. All jobs in the
// database share that lock, so the server is told to take it from a process that hangs.
func (l ledger) create(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `select set_config('idle_in_transaction_session_timeout', '30s', true), pg_advisory_xact_lock($1)`,
		int64(setupLock)); err != nil {
		return err
	}
	// IF NOT EXISTS alone would need the right to create even when there is nothing to create.
	var exists bool
	err := tx.QueryRow(ctx, `select to_regclass($1) is not null`, l.table).Scan(&exists)
	if err != nil || exists {
		return err
	}
	_, err = tx.Exec(ctx, `create table if not exists `+l.table+ledgerColumns)
	return err
}

// evict ends the session, if any, in which a predecessor is writing a batch of this output. One that
// is paused or cut off would otherwise keep its locks for as long as the server keeps its connection.
// A row's xmax is the transaction that is changing it.
func (l ledger) evict(ctx context.Context, tx pgx.Tx, c dstream.Commit) error {
	_, err := tx.Exec(ctx, `select pg_terminate_backend(a.pid) from `+l.table+` l join pg_stat_activity a on a.backend_xid = l.xmax
		where l.target = $1 and l.output = $2 and l.job in ('', $3) and l.epoch <= $4 and a.usename = current_user`,
		l.target, c.Output, c.Job, c.Epoch)
	return err
}

// last returns the output's last commit, once any transaction that is changing it has ended.
func (l ledger) last(ctx context.Context, tx pgx.Tx, output string) (last dstream.Commit, err error) {
	if _, err := tx.Exec(ctx, `insert into `+l.table+` (target, output, version) values ($1, $2, $3) on conflict do nothing`,
		l.target, output, ledgerVersion); err != nil {
		return last, err
	}
	var version int
	var at pgtype.Timestamptz
	if err := tx.QueryRow(ctx, `select version, job, epoch, batch_time from `+l.table+` where target = $1 and output = $2 for update`,
		l.target, output).Scan(&version, &last.Job, &last.Epoch, &at); err != nil {
		return last, err
	}
	if version > ledgerVersion {
		return last, fmt.Errorf("%w: the row has version %d, and this release reads %d", dstream.ErrNewerFormat, version, ledgerVersion)
	}
	if last.Job != "" {
		last.Output, last.Time = output, at.Time
	}
	return last, nil
}

// advance replaces the commit that job made at c.Previous by c, and locks the row for the rest of tx.
func (l ledger) advance(ctx context.Context, tx pgx.Tx, job string, c dstream.Commit) error {
	done, err := tx.Exec(ctx, `update `+l.table+` set job = $3, epoch = $4, batch_time = $5
		where target = $1 and output = $2 and job = $6 and batch_time is not distinct from $7`,
		l.target, c.Output, c.Job, c.Epoch, c.Time, job, nullIfZero(c.Previous))
	if err == nil && done.RowsAffected() == 0 {
		return errLedgerMoved
	}
	return err
}

func nullIfZero(t time.Time) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()}
}
