package cdc

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/dstream/postgres/internal/pgclient"
)

// settings give values the same text in the snapshot and in the WAL, whatever the server's defaults. They also
// lift its time limits, and make row-level security an error, since it would filter the snapshot alone.
var settings = map[string]string{
	"client_encoding": "UTF8", "DateStyle": "ISO", "IntervalStyle": "postgres", "TimeZone": "UTC",
	"extra_float_digits": "3", "bytea_output": "hex", "standard_conforming_strings": "on",
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "row_security": "off",
}

// connect opens a connection for SQL, or one for the replication protocol.
func (s *source) connect(ctx context.Context, replication bool) (*pgx.Conn, error) {
	conn, err := pgclient.Connect(ctx, s.cfg.URL, func(ctx context.Context, c *pgx.ConnConfig) error {
		maps.Copy(c.RuntimeParams, settings)
		delete(c.RuntimeParams, "replication")
		if replication {
			c.RuntimeParams["replication"] = "database"
		}
		if s.cfg.BeforeConnect == nil {
			return nil
		}
		return s.cfg.BeforeConnect(ctx, c)
	}, s.reached.Load())
	if err == nil {
		s.reached.Store(true)
	}
	return conn, err
}

// session is a connection for SQL, and what is known through it. It is for one goroutine at a time.
type session struct {
	*source
	db     *pgx.Conn
	system string
	shapes []shape // one for each of the program's tables, as last seen
}

// open returns a session on a server that can capture changes.
func (s *source) open(ctx context.Context) (*session, error) {
	db, err := s.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	opened := &session{source: s, db: db}
	var level string
	var standby bool
	err = db.QueryRow(ctx, `select current_setting('wal_level'), pg_is_in_recovery(), system_identifier::text from pg_control_system()`).
		Scan(&level, &standby, &opened.system)
	switch {
	case err != nil:
	case standby: // which can pass, in a failover
		err = errors.New("the server is a standby; connect to the primary")
	case level != "logical":
		err = refuse("the server's wal_level is %s; run ALTER SYSTEM SET wal_level = logical, and restart it", level)
	default:
		return opened, nil
	}
	opened.close()
	return nil, err
}

func (s *session) close() { pgclient.Close(s.db) }

// verify checks that the server, the slot and the tables can be followed from at. It returns the end of the WAL.
func (s *session) verify(ctx context.Context, at cursor) (end uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	if err := at.checkVersion(); err != nil {
		return 0, err
	}
	if at.Slot != s.cfg.Slot {
		return 0, lost("the checkpoint belongs to the slot %s; set Slot to that", at.Slot)
	}
	if at.System != s.system {
		return 0, lost("the checkpoint is of another server; check the URL")
	}
	slot, err := s.slot(ctx)
	switch {
	case err != nil:
		return 0, err
	case !slot.exists:
		return 0, lost("the slot does not exist in this database: it was dropped, or did not outlast a failover or an upgrade")
	case slot.lost:
		return 0, lost("the server has removed WAL that the slot needed; see max_slot_wal_keep_size")
	case slot.confirmed > at.LSN:
		return 0, errAhead(slot.confirmed, at)
	case slot.end < at.LSN:
		return 0, lost("the server's WAL ends at %v and the checkpoint is at %v, so the server was restored from a backup", pglogrepl.LSN(slot.end), pglogrepl.LSN(at.LSN))
	}
	shapes, err := s.look(ctx)
	if err != nil {
		// A look takes several queries, so one that a migration has cut across may name the wrong cause.
		shapes, err = s.look(ctx)
	}
	if err != nil {
		return 0, err
	}
	s.shapes = shapes
	return slot.end, at.fits(shapes)
}

// look returns the shapes that the program's tables have now.
func (s *session) look(ctx context.Context) ([]shape, error) {
	relations, err := s.describe(ctx)
	if err != nil {
		return nil, err
	}
	return s.published(ctx, relations)
}

func errAhead(confirmed uint64, at cursor) error {
	return lost("the slot is at %v and the checkpoint at %v, so the checkpoint is an old copy, or the slot was used by another or created again; "+
		"a restored savepoint goes on only from a copy of the slot that pg_copy_logical_replication_slot made before it",
		pglogrepl.LSN(confirmed), pglogrepl.LSN(at.LSN))
}

type slotState struct {
	exists, active, lost bool
	confirmed, end       uint64 // end is that of the server's WAL
}

func (s *session) slot(ctx context.Context) (state slotState, err error) {
	err = s.db.QueryRow(ctx, `select active, wal_status is not distinct from 'lost',
		coalesce(confirmed_flush_lsn - '0/0', 0), pg_current_wal_flush_lsn() - '0/0'
		from pg_replication_slots where slot_name = $1 and database = current_database()`, s.cfg.Slot).
		Scan(&state.active, &state.lost, &state.confirmed, &state.end)
	if errors.Is(err, pgx.ErrNoRows) {
		return state, nil
	}
	state.exists = true
	return state, err
}

// awaitSlot gives the server a moment to notice that the slot's last reader has gone.
func (s *session) awaitSlot(ctx context.Context) error {
	const patience, pause = 2 * time.Second, 10 * time.Millisecond
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pause) {
		slot, err := s.slot(ctx)
		if err != nil || !slot.active {
			return err
		}
	}
	return errors.New("another process is reading the slot; if that is a job that has died, the server frees the slot after its wal_sender_timeout")
}
