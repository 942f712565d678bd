package cdc

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	// tick is how long a reader of a stream waits for a message before it sees to other things.
	tick = 100 * time.Millisecond
	// silenceLimit is how long the server may take to answer.
	silenceLimit = 2 * time.Minute
)

// stream reads whole transactions from a slot.
//
// Invariant: every transaction whose commit ends after the stream's start and at or before at is in done, or was
// taken from there. So a stream that starts at at goes on with the next one.
type stream struct {
	session  *session
	conn     *pgx.Conn
	decoders map[uint32]*decoder // nil for a table that is not ours
	heard    time.Time

	at        uint64
	done      []record
	doneBytes int
	redefined bool // the server has described a table anew

	open      bool // within a transaction
	header    header
	changes   []record
	openBytes int
}

// stream starts to read slot on conn, which is for replication.
func (s *session) stream(ctx context.Context, conn *pgx.Conn, slot string, from uint64) (*stream, error) {
	err := pglogrepl.StartReplication(ctx, conn.PgConn(), quote(slot), pglogrepl.LSN(from), pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names " + literal(quote(s.cfg.Publication))},
	})
	return &stream{session: s, conn: conn, decoders: map[uint32]*decoder{}, heard: time.Now(), at: from}, err
}

// receive takes messages for one tick, or until enough returns true.
func (st *stream) receive(ctx context.Context, enough func() bool) error {
	limited, cancel := context.WithTimeout(ctx, tick)
	defer cancel()
	for {
		message, err := st.conn.PgConn().ReceiveMessage(limited)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
		case limited.Err() == nil || st.conn.IsClosed():
			return err
		case time.Since(st.heard) > silenceLimit:
			return fmt.Errorf("the server has been silent for %v", silenceLimit)
		default:
			return nil
		}
		st.heard = time.Now()
		if err := st.handle(message); err != nil || enough() {
			return err
		}
	}
}

// drained reports whether all that has arrived is handled.
func (st *stream) drained() bool { return st.conn.PgConn().Frontend().ReadBufferLen() == 0 }

func (st *stream) handle(message pgproto3.BackendMessage) error {
	switch m := message.(type) {
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(m)
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return errors.New("the server has ended the stream, as it does when it shuts down")
	case *pgproto3.CopyData:
		if len(m.Data) > 0 && m.Data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
			return st.keepalive(m.Data[1:])
		}
		if len(m.Data) > 0 && m.Data[0] == pglogrepl.XLogDataByteID {
			return st.data(m.Data[1:])
		}
	}
	return nil
}

// keepalive tells how far the server has read, which is what moves the stream while its tables are quiet.
func (st *stream) keepalive(data []byte) error {
	m, err := pglogrepl.ParsePrimaryKeepaliveMessage(data)
	if err != nil {
		return err
	}
	if !st.open {
		st.at = max(st.at, uint64(m.ServerWALEnd))
	}
	if !m.ReplyRequested {
		return nil
	}
	// A server that is shutting down waits until all is confirmed, unless the reply confirms nothing. The job's
	// checkpoint may in turn be waiting for that server.
	return st.report(0, false)
}

// report tells the server that it may forget the WAL up to confirmed, unless that is 0, and may ask for a
// keepalive. pglogrepl's function for this would confirm all that was received in place of a 0.
func (st *stream) report(confirmed uint64, ask bool) error {
	sinceEpoch := time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
	data := []byte{pglogrepl.StandbyStatusUpdateByteID}
	for _, n := range []uint64{st.at, confirmed, confirmed, uint64(sinceEpoch.Microseconds())} { // written, flushed, applied, now
		data = binary.BigEndian.AppendUint64(data, n)
	}
	data = append(data, 0)
	if ask {
		data[len(data)-1] = 1
	}
	frontend := st.conn.PgConn().Frontend()
	frontend.Send(&pgproto3.CopyData{Data: data})
	return frontend.Flush()
}

func (st *stream) data(data []byte) error {
	wal, err := pglogrepl.ParseXLogData(data)
	if err != nil {
		return err
	}
	message, err := pglogrepl.Parse(wal.WALData)
	if err != nil {
		return refuse("a message of the server cannot be read: %w", err)
	}
	size := len(wal.WALData)
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		st.at = max(st.at, uint64(m.FinalLSN)) // where its commit begins, so all earlier ones have ended
		st.open, st.header = true, header{Time: m.CommitTime.UTC()}
	case *pglogrepl.CommitMessage:
		st.commit(uint64(m.TransactionEndLSN))
	case *pglogrepl.RelationMessage:
		return st.define(m)
	case *pglogrepl.InsertMessage:
		return st.add(m.RelationID, Insert, m.Tuple, nil, size)
	case *pglogrepl.UpdateMessage:
		return st.add(m.RelationID, Update, m.NewTuple, m.OldTuple, size)
	case *pglogrepl.DeleteMessage:
		return st.add(m.RelationID, Delete, nil, m.OldTuple, size)
	case *pglogrepl.TruncateMessage:
		for _, relation := range m.RelationIDs {
			err = errors.Join(err, st.add(relation, Truncate, nil, nil, 0))
		}
	}
	return err
}

func (st *stream) define(m *pglogrepl.RelationMessage) error {
	index := st.session.indexOf(m.RelationID)
	if index < 0 {
		return nil
	}
	d, err := st.session.newDecoder(index, m.Columns)
	if err != nil {
		return err
	}
	for _, part := range d.keyParts {
		if reader := d.readers[part.field]; !reader.key {
			return lost("the column %s was not in the replica identity of the table %s for a time, so the server has not said which rows changed",
				quote(reader.Name), d.name)
		}
	}
	d.keyOnly = m.ReplicaIdentity != 'f'
	st.decoders[m.RelationID], st.redefined = d, true
	return nil
}

func (st *stream) add(relation uint32, op Op, row, old *pglogrepl.TupleData, size int) error {
	d := st.decoders[relation]
	if d == nil {
		return nil
	}
	st.header.Op = op
	st.header.Position.Index++
	r, err := d.decode(st.header, cellsOf(row), cellsOf(old))
	if err != nil {
		return err
	}
	st.changes, st.openBytes = append(st.changes, r), st.openBytes+size+d.weight()
	if limit := st.session.cfg.MaxTransaction; st.openBytes > limit {
		return refuse("the transaction of %v takes more than the MaxTransaction of %d bytes; raise that, and start the job again", st.header.Time, limit)
	}
	return nil
}

func cellsOf(tuple *pglogrepl.TupleData) []*cell {
	if tuple == nil {
		return nil
	}
	return tuple.Columns
}

func (st *stream) commit(end uint64) {
	for _, r := range st.changes {
		r.position.LSN = end
	}
	st.at, st.done, st.doneBytes = end, append(st.done, st.changes...), st.doneBytes+st.openBytes
	st.open, st.changes, st.openBytes = false, nil, 0
}
