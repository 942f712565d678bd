package cdc

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/internal/pgclient"
)

// Database is the input of a job from one database. [Table] gives its streams.
type Database struct {
	source  *source
	records *dstream.DStream[record]
}

// Source adds the input that cfg describes to a job. On a cluster the leader reads it. Its lag is in
// rows during the snapshot, and then in bytes of WAL.
//
// The first start waits for the transactions that are open in the server, and then takes the snapshot.
// It refuses a slot that exists already, so a job without a checkpoint needs its slot dropped between runs.
func Source(job *dstream.Context, cfg Config, options ...dstream.SourceOption) *Database {
	s := &source{cfg: cfg.withDefaults()}
	return &Database{s, dstream.FromSource(job, s, options...)}
}

// Named gives the input the name under which the checkpoint keeps its position, and returns db.
func (db *Database) Named(name string) *Database {
	db.records.Named(name)
	return db
}

type feed = dstream.Feed[record, cursor]

// lastWords is how long the server may take over what is done after a failure or at the end.
const lastWords = 3 * time.Second

type source struct {
	cfg    Config
	tables []table
	fault  error // a mistake in a call of Table

	reached   atomic.Bool            // a connection has been opened
	committed atomic.Pointer[cursor] // no batch before it will run again
	replay    replay
}

// Validate implements [dstream.Validator].
func (s *source) Validate() error { return s.cfg.validate() }

// Read implements [dstream.Source].
func (s *source) Read(ctx context.Context, feed *feed) error {
	if s.fault != nil {
		return s.explain(dstream.Permanent(s.fault))
	}
	if node, _ := feed.Node(); node != 0 {
		feed.SetLags(nil)
		return nil
	}
	behind := map[string]int64{partition: 1}
	feed.SetLags(behind)
	defer feed.SetLags(behind)
	return s.explain(s.read(ctx, feed))
}

func (s *source) read(ctx context.Context, feed *feed) error {
	session, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer session.close()
	at, begun := feed.Positions()[partition]
	if !begun {
		at, err = session.begin(ctx, feed)
		if err != nil {
			return err
		}
	}
	if _, err := session.verify(ctx, at); err != nil {
		return err
	}
	if !begun || !at.pastSnapshot() {
		at, err = session.emitSnapshot(ctx, feed, at)
		if err != nil {
			return err
		}
	}
	return (&follower{session: session, feed: feed, at: at, room: 1}).follow(ctx)
}

// Commit implements [dstream.Committer]. The connection that holds the slot passes it on.
func (s *source) Commit(_ context.Context, positions map[string]cursor) error {
	if at, ok := positions[partition]; ok {
		s.committed.Store(&at)
	}
	return nil
}

// checkpointed returns the last position that was committed in this run, or the zero cursor.
func (s *source) checkpointed() cursor {
	if at := s.committed.Load(); at != nil {
		return *at
	}
	return cursor{}
}

// Close implements io.Closer. The last checkpoint comes after Read has ended, so it is passed on here.
func (s *source) Close() error {
	s.replay.close()
	at := s.committed.Swap(nil)
	if at == nil || !at.pastSnapshot() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	_ = s.release(ctx, *at) // otherwise the next run does it
	return nil
}

// release lets the server forget all that comes before at.
func (s *source) release(ctx context.Context, at cursor) error {
	session, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer session.close()
	if _, err := session.verify(ctx, at); err != nil {
		return err
	}
	if _, err := session.dropSnapshot(ctx); err != nil {
		return err
	}
	if err := session.awaitSlot(ctx); err != nil {
		return err
	}
	_, err = session.db.Exec(ctx, `select pg_replication_slot_advance($1, $2::text::pg_lsn)`, s.cfg.Slot, pglogrepl.LSN(at.LSN).String())
	return err
}

// explain names the source in an error, and marks an answer of the server that cannot pass.
func (s *source) explain(err error) error {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && !pgclient.Passing(answer) {
		err = dstream.Permanent(err)
	}
	return fmt.Errorf("cdc: slot %s: %w", s.cfg.Slot, pgclient.Explain(err))
}

// SQLSTATEs.
const (
	undefinedTable   = "42P01"
	lockNotAvailable = "55P03"
)

func hasCode(err error, code string) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && answer.Code == code
}
