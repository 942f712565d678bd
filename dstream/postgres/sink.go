package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/internal/pgclient"
)

// Sink returns a sink that calls write with each batch's rows and time, inside the transaction that
// records the batch, so that even "total = total + n" is applied once. write may change any table, and
// cfg.Table names the main one.
//
// write must neither commit nor roll back, and is called again with the same rows if the transaction
// fails. Its error ends the job, unless it stems from the network or from a passing state of the
// server, such as a deadlock.
func Sink[T any](cfg SinkConfig, write func(ctx context.Context, tx pgx.Tx, rows []T, batch time.Time) error) dstream.Sink[T] {
	s := newSink(cfg, write)
	if write == nil {
		s.fault = errors.New("the function is nil")
	}
	return s
}

// sink writes through one connection, which it drops at any failure.
type sink[T any] struct {
	cfg    SinkConfig
	ledger ledger
	write  func(context.Context, pgx.Tx, []T, time.Time) error
	fault  error  // a mistake in the constructor's arguments
	probe  string // a statement that the server must be able to prepare, or none

	conn    *pgx.Conn
	reached bool   // a connection has been opened
	setUp   bool   // cfg.Setup has run
	owned   bool   // a Recover has succeeded, so a later epoch in the ledger is a successor's
	lastJob string // of the ledger's last commit
}

func newSink[T any](cfg SinkConfig, write func(context.Context, pgx.Tx, []T, time.Time) error) *sink[T] {
	cfg = cfg.withDefaults()
	return &sink[T]{cfg: cfg, write: write, ledger: ledger{table: cfg.qualified(cfg.Ledger).Sanitize(), target: cfg.Table}}
}

// Validate implements [dstream.Validator].
func (s *sink[T]) Validate() error { return errors.Join(s.cfg.validate(), s.fault) }

// Recover implements [dstream.Sink].
func (s *sink[T]) Recover(ctx context.Context, c dstream.Commit) (last dstream.Commit, err error) {
	err = s.try(ctx, func(ctx context.Context) error {
		// On an open connection this fails for want of a ledger, or of the right to evict. Then last waits.
		err := s.transact(ctx, readCommitted, func(tx pgx.Tx) error { return s.ledger.evict(ctx, tx, c) })
		if err != nil && s.conn.IsClosed() {
			return err
		}
		if err := s.prepare(ctx); err != nil {
			return err
		}
		if err := s.transact(ctx, readCommitted, func(tx pgx.Tx) (err error) {
			last, err = s.ledger.last(ctx, tx, c.Output)
			return err
		}); err != nil {
			return fmt.Errorf("reading the ledger %s: %w", s.ledger.table, err)
		}
		return s.checkEpoch(last, c)
	})
	if err != nil {
		return dstream.Commit{}, err
	}
	s.owned, s.lastJob = true, last.Job
	return last, nil
}

// readCommitted lets a statement see what the transaction that it waited for has committed.
var readCommitted = pgx.TxOptions{IsoLevel: pgx.ReadCommitted}

// prepare makes the tables, and finds a wrong name before there are rows to write.
func (s *sink[T]) prepare(ctx context.Context) error {
	err := s.transact(ctx, readCommitted, func(tx pgx.Tx) error {
		if err := s.ledger.create(ctx, tx); err != nil {
			return fmt.Errorf("creating the ledger %s: %w", s.ledger.table, err)
		}
		if s.cfg.Setup != "" && !s.setUp {
			if _, err := tx.Exec(ctx, s.cfg.Setup); err != nil {
				return fmt.Errorf("running Setup: %w", err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.setUp = true
	if s.probe != "" {
		_, err = s.conn.Prepare(ctx, "", s.probe)
	}
	return err
}

func (s *sink[T]) checkEpoch(last, c dstream.Commit) error {
	switch {
	case last.Job != c.Job || last.Epoch <= c.Epoch:
		return nil
	case s.owned:
		return fmt.Errorf("%w: it has written in epoch %d, and this is epoch %d", dstream.ErrFenced, last.Epoch, c.Epoch)
	}
	return fmt.Errorf("%w: the ledger is at epoch %d and the checkpoint at %d, so that is an old copy, or has been taken over",
		dstream.ErrSinkMismatch, last.Epoch, c.Epoch)
}

// durable overrules synchronous_commit = off, under which a crash of the server would lose batches
// that the checkpoint has left behind.
var durable = pgx.TxOptions{
	BeginQuery: `begin; select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off'`,
}

// Write implements [dstream.Sink]. After a failure only the ledger knows whether the commit happened.
func (s *sink[T]) Write(ctx context.Context, c dstream.Commit, rows []T) error {
	return s.try(ctx, func(ctx context.Context) error {
		err := s.transact(ctx, durable, func(tx pgx.Tx) error {
			if err := s.ledger.advance(ctx, tx, s.lastJob, c); err != nil {
				return err
			}
			return s.write(ctx, tx, rows, c.Time)
		})
		if err == nil {
			s.lastJob = c.Job
		}
		return err
	})
}

// transact calls f in a transaction that begins with no prepared statements. Behind a pooler, each transaction
// may get a session that lacks ours or has another client's. pgx would also go on encoding values for the types
// that columns had before an ALTER TABLE.
func (s *sink[T]) transact(ctx context.Context, options pgx.TxOptions, f func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.conn, options, func(tx pgx.Tx) error {
		if err := s.conn.DeallocateAll(ctx); err != nil {
			return err
		}
		return f(tx)
	})
}

// try calls f with a connection and within the time limit, and says whether its error can pass.
func (s *sink[T]) try(ctx context.Context, f func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	err := s.open(limited)
	if err == nil {
		err = f(limited)
		if err == nil {
			return nil
		}
		if limited.Err() == nil && (unencodable(err) || !s.conn.IsClosed() && !passes(err)) {
			err = dstream.Permanent(err)
		}
		s.drop()
		if limited.Err() != nil && ctx.Err() == nil {
			err = fmt.Errorf("not done within the Timeout of %v: %w", s.cfg.Timeout, err)
		}
	}
	return fmt.Errorf("postgres: table %s: %w", s.cfg.qualified(s.cfg.Table).Sanitize(), pgclient.Explain(err))
}

func (s *sink[T]) open(ctx context.Context) (err error) {
	if s.conn != nil {
		return nil
	}
	s.conn, err = pgclient.Connect(ctx, s.cfg.URL, s.cfg.BeforeConnect, s.reached)
	if err == nil {
		s.reached = true
	}
	return err
}

func (s *sink[T]) drop() {
	if s.conn == nil {
		return
	}
	pgclient.Close(s.conn)
	s.conn = nil
}

// Close implements io.Closer.
func (s *sink[T]) Close() error {
	s.drop()
	s.setUp = false
	return nil
}
