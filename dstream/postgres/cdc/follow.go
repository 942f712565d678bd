package cdc

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/postgres/internal/pgclient"
)

const (
	// checkEvery is how often the lag is measured, and the slot and the tables are checked.
	checkEvery = time.Second
	// stallLimit is how long the connection is kept while the job takes no input. The server cannot shut down
	// while a reader leaves its data unread.
	stallLimit = 5 * time.Second
)

var errStalled = errors.New("the job took no input")

// follower emits the transactions after a cursor, and moves the slot on as the job checkpoints them.
type follower struct {
	*session
	feed *feed
	at   cursor // of the last emit

	room      int
	end       uint64 // of the server's WAL, when it was last checked
	checked   time.Time
	confirmed uint64
	tidied    bool // the snapshot's table is gone
}

// follow returns only with an error.
func (f *follower) follow(ctx context.Context) error {
	for {
		if err := f.connected(ctx); !errors.Is(err, errStalled) {
			return err
		}
	}
}

func (f *follower) connected(ctx context.Context) error {
	if err := f.awaitSlot(ctx); err != nil {
		return err
	}
	conn, err := f.connect(ctx, true)
	if err != nil {
		return err
	}
	defer pgclient.Close(conn)
	st, err := f.stream(ctx, conn, f.cfg.Slot, f.at.LSN)
	// The server skips to where the slot is without a word, so the check that counts is made with the slot in hand.
	if failure := f.check(ctx); failure != nil || err != nil {
		return cmp.Or(failure, err)
	}
	f.confirmed = 0
	for {
		err := st.receive(ctx, func() bool { return st.at > f.at.LSN && (st.drained() || st.doneBytes >= f.room) })
		if err != nil {
			return err
		}
		if err := f.attend(ctx, st); err != nil {
			return err
		}
		if err := f.emit(ctx, st); err != nil {
			return err
		}
	}
}

func (f *follower) check(ctx context.Context) (err error) {
	f.end, err = f.verify(ctx, f.at)
	if err != nil {
		return err
	}
	f.checked = time.Now()
	f.feed.SetLags(map[string]int64{partition: f.lag(f.at.LSN)})
	return nil
}

// lag is in bytes of WAL.
func (f *follower) lag(at uint64) int64 { return int64(f.end - min(at, f.end)) }

// attend does what is due apart from the changes.
func (f *follower) attend(ctx context.Context, st *stream) (err error) {
	due := st.redefined || time.Since(f.checked) >= checkEvery
	if due {
		st.redefined = false
		if err := f.check(ctx); err != nil {
			return err
		}
	}
	safe := f.checkpointed()
	if safe.LSN == f.confirmed && !due {
		return nil
	}
	f.confirmed = safe.LSN
	if err := st.report(safe.LSN, due); err != nil {
		return err
	}
	if safe.pastSnapshot() && !f.tidied {
		f.tidied, err = f.dropSnapshot(ctx)
	}
	return err
}

// emit hands over whole transactions in one call, which puts them in one batch.
func (f *follower) emit(ctx context.Context, st *stream) (err error) {
	if st.at == f.at.LSN {
		return nil
	}
	next := f.at
	next.LSN, next.Tables = st.at, f.shapes
	lag := f.lag(next.LSN)
	if st.open || !st.drained() {
		lag = max(lag, 1)
	}
	socket := st.conn.PgConn().Conn()
	hangUp := time.AfterFunc(stallLimit, func() { _ = socket.Close() })
	defer hangUp.Stop()
	if err := f.feed.Emit(ctx, dstream.Span[cursor]{Partition: partition, From: f.at, To: next}, st.done, lag); err != nil {
		return err
	}
	f.at, st.done, st.doneBytes = next, nil, 0
	f.room, err = f.feed.Room(ctx)
	if err != nil {
		return err
	}
	stalled := !hangUp.Stop()
	if stalled {
		return errStalled
	}
	return nil
}
