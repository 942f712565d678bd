package amend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
)

// ErrRunning refuses to change the checkpoint of a job that is running.
var ErrRunning = errors.New("its job is running, so nothing was changed; stop the job first, or repair a savepoint of it")

// longestWatch bounds how long a repair looks for signs of a job that holds no lock.
const longestWatch = 10 * time.Second

// Repair has change edit a savepoint, or the checkpoint of a job that has stopped, and commits that. It returns the editor.
//
// A job in one process locks its directory. Any other shows only by writing to its log, so Repair calls wait for two of
// its intervals. A job that writes nothing in that time loses nothing either: it ends with [journal.ErrFenced].
func Repair(ctx context.Context, s storage.Storage, wait func(time.Duration), change func(*Editor) error) (*Editor, error) {
	if _, err := journal.RecoverExisting(ctx, s); err != nil {
		return nil, err
	}
	release, err := storage.Take(s)
	if errors.Is(err, storage.ErrLocked) {
		return nil, fmt.Errorf("%v: %w", s, ErrRunning)
	}
	if err != nil {
		return nil, err
	}
	defer release()
	recovered, err := journal.RecoverExisting(ctx, s)
	if err != nil {
		return nil, err
	}
	e := Edit(s, recovered)
	if err := change(e); err != nil {
		return nil, err
	}
	if m := recovered.Manifest; m.Saved == 0 {
		wait(min(2*graph.Duration(m.Interval)+time.Second, longestWatch))
	}
	// A job's next segment may be gone again by now, so the fence alone would notice it too late.
	moved, err := recovered.Overtaken(ctx)
	if err != nil {
		return nil, err
	}
	if moved {
		return nil, fmt.Errorf("%v: %w", s, ErrRunning)
	}
	log, err := e.Commit(ctx)
	if errors.Is(err, journal.ErrFenced) {
		return nil, fmt.Errorf("%v: %w", s, ErrRunning)
	}
	if err != nil {
		return nil, err
	}
	_ = log.Drain(ctx) // what stays is found by the next start
	return e, nil
}

// SkipFailures has the job set aside the records on which it fails, in the batches that are logged now.
func (e *Editor) SkipFailures() error {
	if len(e.Batches) == 0 {
		return fmt.Errorf("%v has no batch that is logged and unfinished, so no record is in the job's way", e.store)
	}
	e.Manifest.SkipsUntil = e.Batches[len(e.Batches)-1].Time
	e.notef("in %s, up to %s, the job will log and skip each record that a function fails on or a sink refuses",
		english.Plural(len(e.Batches), "logged batch", ""), graph.Stamp(e.Manifest.SkipsUntil))
	return nil
}
