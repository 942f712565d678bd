package cdc

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/internal/pgclient"
)

// replayLinger is how long a replay is kept after its last use.
const replayLinger = 3 * time.Second

// replay reads spans again. A slot has one reader at a time, so it reads a temporary copy of the slot. The server
// decodes from well before the place that is asked for, so one stream serves all the spans of a restart, and keeps
// what it has passed. That is at most the input that the job had in memory before.
type replay struct {
	mu      sync.Mutex
	session *session
	stream  *stream
	from    uint64 // where stream started
	idle    *time.Timer
}

// Reread implements [dstream.Source].
func (s *source) Reread(ctx context.Context, span dstream.Span[cursor]) ([]record, error) {
	r := &s.replay
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.idle != nil {
		r.idle.Stop()
	}
	records, err := r.read(ctx, s, span.From, span.To)
	if err != nil {
		r.release()
		return nil, s.explain(err)
	}
	r.idle = time.AfterFunc(replayLinger, r.close)
	return records, nil
}

func (r *replay) read(ctx context.Context, s *source, from, to cursor) (records []record, err error) {
	if r.session == nil {
		r.session, err = s.open(ctx)
		if err != nil {
			return nil, err
		}
		if _, err := r.session.verify(ctx, from); err != nil {
			return nil, err
		}
	}
	if from.Row < to.Row {
		records, _, err = r.session.readSnapshot(ctx, from, to.Row, math.MaxInt)
	}
	if err != nil || from.LSN == to.LSN {
		return records, err
	}
	if r.stream == nil || from.LSN < r.from {
		if err := r.start(ctx, from); err != nil {
			return nil, err
		}
	}
	st := r.stream
	for st.at < to.LSN {
		if err := st.report(0, true); err != nil {
			return nil, err
		}
		if err := st.receive(ctx, func() bool { return st.at >= to.LSN }); err != nil {
			return nil, err
		}
	}
	after := func(lsn uint64) int {
		return sort.Search(len(st.done), func(i int) bool { return st.done[i].position.LSN > lsn })
	}
	return append(records, st.done[after(from.LSN):after(to.LSN)]...), nil
}

// start replaces the stream by one that begins at from.
func (r *replay) start(ctx context.Context, from cursor) error {
	r.endStream()
	conn, err := r.session.connect(ctx, true)
	if err != nil {
		return err
	}
	r.stream = &stream{conn: conn} // so that release closes it
	name := "millrace_replay_" + strings.ToLower(rand.Text())
	copied, err := conn.PgConn().Exec(ctx, fmt.Sprintf(`select lsn from pg_copy_logical_replication_slot(%s, %s, true)`,
		literal(r.session.cfg.Slot), literal(name))).ReadAll()
	if err != nil {
		return fmt.Errorf("making a temporary copy of the slot, for a replay: %w", err)
	}
	confirmed, err := pglogrepl.ParseLSN(string(copied[0].Rows[0][0]))
	if err != nil {
		return err
	}
	if uint64(confirmed) > from.LSN {
		return errAhead(uint64(confirmed), from)
	}
	r.from = from.LSN
	r.stream, err = r.session.stream(ctx, conn, name, from.LSN)
	return err
}

func (r *replay) endStream() {
	if r.stream != nil {
		pgclient.Close(r.stream.conn)
		r.stream = nil
	}
}

func (r *replay) release() {
	r.endStream()
	if r.session != nil {
		r.session.close()
		r.session = nil
	}
}

func (r *replay) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.idle != nil {
		r.idle.Stop()
	}
	r.release()
}
