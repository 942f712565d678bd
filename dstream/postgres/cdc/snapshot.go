package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/internal/pgclient"
)

// A snapshot of the server's own ends with its connection, and a replay needs the same rows again. So they are
// first copied, within the server and in one transaction, to a table with these columns. n counts from 1, start is
// the cursor's Start, and vals has the text of each column in the cursor's shape of the relation.
//
// The table is made before the slot, and dropped once the job has checkpointed its last row. So a slot that has
// such a table is of a start that was cut short, and one that has none belongs to some checkpoint.
const snapshotColumns = `(n bigint not null, start bigint not null, relation oid not null, vals text[] not null)`

// begin makes the publication, the slot and the snapshot, and returns the place before the first row.
func (s *session) begin(ctx context.Context, feed *feed) (at cursor, err error) {
	relations, err := s.describe(ctx)
	if err != nil {
		return at, err
	}
	if err := s.publish(ctx, relations); err != nil {
		return at, err
	}
	at = cursor{Version: cursorVersion, System: s.system, Slot: s.cfg.Slot}
	at.Tables, err = s.published(ctx, relations)
	if err != nil {
		return at, err
	}
	for _, r := range relations {
		if len(r.toastable) > 0 {
			feed.Logger().Warn("the job will end if a row with a value of about 2 kB or more in one of these columns is updated; "+
				"REPLICA IDENTITY FULL prevents that", "table", r.quoted, "columns", r.toastable)
		}
	}
	conn, err := s.connect(ctx, true)
	if err != nil {
		return at, err
	}
	defer pgclient.Close(conn)
	if err := s.claim(ctx); err != nil {
		return at, err
	}
	feed.Logger().Info("creating the slot and the snapshot, once the transactions that are open have ended", "slot", s.cfg.Slot)
	slot, err := pglogrepl.CreateReplicationSlot(ctx, conn.PgConn(), quote(s.cfg.Slot), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Mode: pglogrepl.LogicalReplication, SnapshotAction: "EXPORT_SNAPSHOT"})
	if err != nil {
		return at, fmt.Errorf("creating the slot: %w", err)
	}
	if err := s.copyTables(ctx, slot, relations, &at); err != nil {
		s.abandon(conn)
		return at, fmt.Errorf("taking the snapshot: %w", err)
	}
	return at, nil
}

// claim clears away a start that was cut short, and makes an empty table for the snapshot.
func (s *session) claim(ctx context.Context) error {
	staging := s.cfg.snapshotTable()
	slot, err := s.slot(ctx)
	if err != nil {
		return err
	}
	if slot.exists {
		var unfinished bool
		if err := s.db.QueryRow(ctx, `select to_regclass($1) is not null`, staging).Scan(&unfinished); err != nil {
			return err
		}
		if !unfinished {
			return refuse("the slot exists, and this job has no checkpoint of it; use the checkpoint that it belongs to, or another Slot, "+
				"or run SELECT pg_drop_replication_slot('%s')", s.cfg.Slot)
		}
		if err := s.awaitSlot(ctx); err != nil {
			return err
		}
		if _, err := s.db.Exec(ctx, `select pg_drop_replication_slot($1)`, s.cfg.Slot); err != nil {
			return err
		}
	}
	// Row-level security with no policy keeps the rows from those whom the schema's default privileges let in.
	_, err = s.db.Exec(ctx, fmt.Sprintf(`drop table if exists %[1]s; create table %[1]s %[2]s; alter table %[1]s enable row level security`,
		staging, snapshotColumns))
	if err != nil {
		return fmt.Errorf("creating the table %s for the snapshot, which SnapshotSchema can put elsewhere: %w", staging, err)
	}
	return nil
}

// abandon drops a slot that has no snapshot, so that it keeps no WAL if the job ends here.
func (s *session) abandon(replication *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), lastWords)
	defer cancel()
	// If this fails, the next start drops it.
	_ = pglogrepl.DropReplicationSlot(ctx, replication.PgConn(), quote(s.cfg.Slot), pglogrepl.DropReplicationSlotOptions{})
}

// copyTables fills the snapshot's table with the rows as of the slot's start, and enters that in at.
func (s *session) copyTables(ctx context.Context, slot pglogrepl.CreateReplicationSlotResult, relations []relation, at *cursor) error {
	start, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
	if err != nil {
		return err
	}
	at.Start, at.LSN = uint64(start), uint64(start)
	begin := `begin isolation level repeatable read; set transaction snapshot ` + literal(slot.SnapshotName) + `; set local synchronous_commit = on`
	return pgx.BeginTxFunc(ctx, s.db, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) error {
		var taken time.Time
		if err := tx.QueryRow(ctx, `select now()`).Scan(&taken); err != nil {
			return err
		}
		at.Taken = taken.UnixMicro()
		for _, r := range relations {
			if err := s.copyTable(ctx, tx, r, at); err != nil {
				return fmt.Errorf("table %s: %w", r.Name, err)
			}
		}
		_, err := tx.Exec(ctx, `alter table `+s.cfg.snapshotTable()+` add primary key (n)`)
		return err
	})
}

func (s *session) copyTable(ctx context.Context, tx pgx.Tx, r relation, at *cursor) error {
	var texts []string
	for _, c := range r.Columns {
		// format gives the text that the WAL will, which a cast does not for every type.
		texts = append(texts, fmt.Sprintf(`case when num_nulls(%[1]s) = 0 then format('%%s', %[1]s) collate "C" end`, quote(c.Name)))
	}
	copied, err := tx.Exec(ctx, fmt.Sprintf(`insert into %s select %d + row_number() over (), %d, %d, array[%s] from only %s`,
		s.cfg.snapshotTable(), at.Rows, at.Start, r.OID, strings.Join(texts, ", "), r.quoted))
	if err != nil {
		return err
	}
	at.Rows += copied.RowsAffected()
	// A table that was truncated or rewritten after the snapshot began looks empty in it.
	var same bool
	err = tx.QueryRow(ctx, `select relfilenode = pg_relation_filenode(oid) from pg_class where oid = $1`, r.OID).Scan(&same)
	if err == nil && !same {
		return errors.New("it was rewritten meanwhile")
	}
	return err
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// emitSnapshot emits what is left of the snapshot, and returns the place after it. Even an empty one is emitted, to
// give the job a position.
func (s *session) emitSnapshot(ctx context.Context, feed *feed, at cursor) (cursor, error) {
	const mostRows = 8192
	for rows := int64(16); ; {
		room, err := feed.Room(ctx)
		if err != nil {
			return at, err
		}
		next := at
		var records []record
		records, next.Row, err = s.readSnapshot(ctx, at, min(at.Row+rows, at.Rows), room)
		if err != nil {
			return at, err
		}
		if err := feed.Emit(ctx, dstream.Span[cursor]{Partition: partition, From: at, To: next}, records, next.Rows-next.Row+1); err != nil {
			return at, err
		}
		at, rows = next, min(2*(next.Row-at.Row), mostRows)
		if at.Row == at.Rows {
			return at, nil
		}
	}
}

// readSnapshot returns the rows after from, up to the one numbered last or to about room bytes, and the number
// that it has reached.
func (s *session) readSnapshot(ctx context.Context, from cursor, last int64, room int) (records []record, reached int64, err error) {
	decoders, err := s.snapshotDecoders(from)
	if err != nil {
		return nil, 0, err
	}
	rows, _ := s.db.Query(ctx, `select n, relation, vals from `+s.cfg.snapshotTable()+` where n > $1 and n <= $2 and start = $3 order by n`,
		from.Row, last, from.Start) // Err has the error
	defer rows.Close()
	h := header{Op: Insert, Snapshot: true, Time: time.UnixMicro(from.Taken).UTC(), Position: Position{LSN: from.Start, Index: from.Row}}
	for room > 0 && rows.Next() {
		var n int64
		var relation uint32
		var values [][]byte
		if err := rows.Scan(&n, &relation, &values); err != nil {
			return nil, 0, err
		}
		if n != h.Position.Index+1 {
			break
		}
		h.Position.Index = n
		d := decoders[relation]
		if d == nil { // the program no longer has this table
			continue
		}
		cells := make([]*cell, len(values))
		for i, value := range values {
			cells[i], room = &cell{Data: value}, room-len(value)
		}
		r, err := d.decode(h, cells, nil)
		if err != nil {
			return nil, 0, err
		}
		records, room = append(records, r), room-d.weight()
	}
	rows.Close()
	if hasCode(rows.Err(), undefinedTable) || rows.Err() == nil && room > 0 && h.Position.Index < last {
		return nil, 0, lost("rows of the snapshot are gone from the table %s", s.cfg.snapshotTable())
	}
	return records, h.Position.Index, rows.Err()
}

func (s *session) snapshotDecoders(at cursor) (map[uint32]*decoder, error) {
	decoders := map[uint32]*decoder{}
	for _, stored := range at.Tables {
		index := s.indexOf(stored.OID)
		if index < 0 {
			continue
		}
		var columns []*pglogrepl.RelationMessageColumn
		for _, c := range stored.Columns {
			columns = append(columns, &pglogrepl.RelationMessageColumn{Name: c.Name})
		}
		d, err := s.newDecoder(index, columns)
		if err != nil {
			return nil, err
		}
		decoders[stored.OID] = d
	}
	return decoders, nil
}

// indexOf returns which of the program's tables a relation is, or -1.
func (s *session) indexOf(relation uint32) int {
	return slices.IndexFunc(s.shapes, func(table shape) bool { return table.OID == relation })
}

// dropSnapshot drops the snapshot's table. It does not wait long for a reader of that, such as pg_dump.
func (s *session) dropSnapshot(ctx context.Context) (dropped bool, err error) {
	_, err = s.db.Exec(ctx, `set local lock_timeout = '100ms'; drop table if exists `+s.cfg.snapshotTable())
	if hasCode(err, lockNotAvailable) {
		return false, nil
	}
	return err == nil, err
}
