package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/millrace/millrace/dstream"
)

// ledger says, as a JSON object, whose an output's files are. It is replaced before each commit. The
// checkpoint alone decides what is committed; the ledger only shows up a checkpoint that is the wrong one.
type ledger struct {
	Version int    `json:"version"`
	Job     string `json:"job"`
	Epoch   int64  `json:"epoch"` // 0 for a job without a checkpoint, which any other may follow
	Time    int64  `json:"time"`  // of the last batch that was committed, in Unix milliseconds
}

func ledgerName(turn dstream.Turn) string { return stagingFolder(turn) + "/ledger" }

// readLedger returns the zero ledger if there is none.
func (s *store) readLedger(ctx context.Context, turn dstream.Turn) (last ledger, _ error) {
	name := locate(s.place, ledgerName(turn))
	data, err := s.place.Get(ctx, ledgerName(turn), 0, -1)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return last, nil
	case err != nil:
		return last, refusal(err)
	}
	err = json.Unmarshal(data, &last)
	switch {
	case err != nil || last.Version < 1:
		return last, dstream.Permanent(fmt.Errorf("%s is damaged; restore it, or give this output another name", name))
	case last.Version > version:
		return last, dstream.Permanent(fmt.Errorf("%s has format version %d, and this release reads up to %d; use a later release", name, last.Version, version))
	}
	return last, nil
}

func (s *store) writeLedger(ctx context.Context, turn dstream.Turn, committed int64) error {
	data, err := json.Marshal(ledger{version, turn.Job, turn.Epoch, committed})
	if err != nil {
		return err
	}
	return s.replace(ctx, turn, ledgerName(turn), data)
}

// advance enters the batch that is about to be committed, unless a restored job has taken the place over.
func (s *store) advance(ctx context.Context, turn dstream.Turn) error {
	last, err := s.readLedger(ctx, turn)
	if err != nil {
		return err
	}
	if last.Job != turn.Job && last.Epoch > 0 {
		return s.taken(turn, last)
	}
	return s.writeLedger(ctx, turn, turn.Time.UnixMilli())
}

// claim makes the ledger this job's.
func (s *store) claim(ctx context.Context, turn dstream.Turn, tickets []ticket) error {
	last, err := s.readLedger(ctx, turn)
	if err != nil {
		return err
	}
	checkpointed := turn.Time.UnixMilli()
	switch {
	case last.Job == turn.Job && last.Time > checkpointed:
		return mismatch("%v has batch %d, which this checkpoint has not written; it is an old copy, "+
			"so use the latest, or make a checkpoint of it with `millrace restore -rewind-sinks`", s.place, last.Time)
	case last.Job == turn.Job:
		return nil
	case turn.Restored && (last.Epoch == 0 || founder(last.Job) == founder(turn.Job)):
		return s.inherit(ctx, turn, last, tickets)
	case last.Epoch > 0:
		return s.taken(turn, last)
	case len(tickets) > 0:
		return mismatch("the checkpoint has files of this output, and %s is not this job's; use the place that it had, "+
			"or give this output another name, and its old one to WithDroppedState", locate(s.place, ledgerName(turn)))
	}
	return refusal(s.writeLedger(ctx, turn, 0))
}

// founder returns the job that a line of restores began with.
func founder(job string) string {
	first, _, _ := strings.Cut(job, ".")
	return first
}

// inherit claims a place for a job that was restored from a savepoint. If the place is new or has gone further,
// it may lack segments that were open at the savepoint. Their rows are the old place's, or are in files already.
func (s *store) inherit(ctx context.Context, turn dstream.Turn, last ledger, tickets []ticket) error {
	isNew, isAhead := last.Epoch == 0 || last.Time == 0, last.Time > turn.Time.UnixMilli()
	if isAhead && !isNew && !turn.Rewind {
		return mismatch("%v has gone further than the savepoint, so rows would come again; "+
			"give this output an empty place, or allow that by restoring once more with `millrace restore -rewind-sinks`", s.place)
	}
	if !isNew && !isAhead {
		return refusal(s.writeLedger(ctx, turn, last.Time))
	}
	err := each(ctx, tickets, func(ctx context.Context, t ticket) error {
		if t.Segment == "" {
			return nil
		}
		_, err := s.place.Get(ctx, t.Segment, 0, 1)
		if errors.Is(err, fs.ErrNotExist) {
			return s.replace(ctx, turn, t.Segment, []byte(voidSegment))
		}
		return err
	})
	if err == nil {
		err = s.writeLedger(ctx, turn, min(last.Time, turn.Time.UnixMilli()))
	}
	return refusal(err)
}

func (s *store) taken(turn dstream.Turn, last ledger) error {
	return mismatch("%v was last written by job %s, and this is job %s; use that job's checkpoint, or give this output another name or place",
		s.place, last.Job, turn.Job)
}

func mismatch(format string, args ...any) error {
	return dstream.Permanent(fmt.Errorf("%w: %s", dstream.ErrSinkMismatch, fmt.Sprintf(format, args...)))
}

// refusal ends the job if its place cannot be used at all, as when it is a file or belongs to someone else.
func refusal(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EROFS) {
		return dstream.Permanent(fmt.Errorf("%w; name a place that this job may write to", err))
	}
	return err
}
