package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/redact"
)

var errNothingToSave = errors.New("dstream: a savepoint is a copy of the checkpoint, and the job has none; add WithCheckpoint or WithStorage")

// SavepointStatus is the latest savepoint that the job knows of, and the failure of its own latest try.
type SavepointStatus struct {
	Latest journal.Savepoint
	Err    error
}

// SavepointStatus returns how the job's savepoints fare.
func (j *Job) SavepointStatus() SavepointStatus {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.saved
}

func (j *Job) noteSavepoint(saved journal.Savepoint) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if saved.Taken >= j.saved.Latest.Taken {
		j.saved.Latest = saved
	}
}

func (j *Job) noteSavepointErr(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.saved.Err = err
}

// Savepoint copies the job's checkpoint to an empty place.
func (j *Job) Savepoint(ctx context.Context, to storage.Storage) (journal.Savepoint, error) {
	switch {
	case j.cfg.Storage == nil:
		return journal.Savepoint{}, errNothingToSave
	case to == nil:
		return journal.Savepoint{}, errors.New("dstream: the savepoint's storage is nil")
	}
	saved, err := journal.Copy{From: j.cfg.Storage, To: storage.Guard(to)}.Save(ctx, graph.Time(j.cfg.Clock.Now().UnixMilli()))
	if err == nil {
		j.noteSavepoint(saved)
	} else {
		err = redact.Error(fmt.Errorf("dstream: taking a savepoint: %w", err))
	}
	if ctx.Err() == nil {
		j.noteSavepointErr(err)
	}
	return saved, err
}

// Schedule has the leader take savepoints, each in a folder that is named for its time.
//
// Storage has no folders to list, so the folder "" has an entry for each. An entry is made before its savepoint and
// deleted after it, and only what has one is ever deleted.
type Schedule struct {
	Every  time.Duration
	Keep   int
	Folder func(name string) storage.Storage
}

const (
	folderLayout = "20060102T150405.000Z"
	entrySuffix  = ".scheduled"
	entryContent = "millrace savepoint schedule 1\n"

	// savepointRetry is the longest wait after a scheduled savepoint has failed.
	savepointRetry = time.Minute
)

// takeSavepoints keeps to the schedule, if there is one, until the epoch ends.
func (e *epoch) takeSavepoints() {
	if e.cfg.Savepoints == nil {
		return
	}
	for {
		var wait time.Duration
		err := fault.Catch("the function of WithSavepoints", func() (err error) {
			wait, err = e.keepSchedule(e.cfg.Savepoints)
			return err
		})
		if err != nil && e.ctx.Err() == nil {
			wait = min(e.cfg.Savepoints.Every, savepointRetry)
			e.member.noteSavepointErr(redact.Error(err))
			e.cfg.Logger.Warn("a scheduled savepoint has failed, and will be tried again", "error", err, "in", wait)
		}
		if e.ctx.Err() != nil || e.worker.Sleep(e.ctx, wait) != nil {
			return
		}
	}
}

// keepSchedule takes a savepoint if one is due, deletes those that are too many, and returns how long it is
// until the next. That follows from what is stored, so restarts do not put a savepoint off.
func (e *epoch) keepSchedule(s *Schedule) (time.Duration, error) {
	taken, err := s.prune(e.ctx)
	if err != nil {
		return 0, err
	}
	latest := time.UnixMilli(int64(e.worker.Plan.Manifest.Zero))
	if len(taken) > 0 {
		latest = taken[len(taken)-1]
	}
	now := e.worker.Clock.Now()
	if wait := latest.Add(s.Every).Sub(now); wait > 0 {
		return wait, nil
	}
	name := now.UTC().Format(folderLayout)
	if err := s.folder("").Put(e.ctx, name+entrySuffix, []byte(entryContent)); err != nil {
		return 0, fmt.Errorf("dstream: entering a savepoint in %v: %w", s.folder(""), err)
	}
	saved, err := e.member.Savepoint(e.ctx, s.Folder(name))
	if err != nil {
		return 0, err
	}
	e.cfg.Logger.Info("took a savepoint", "place", saved.Place, "batch", graph.Stamp(saved.Batch), "bytes", saved.Bytes)
	_, err = s.prune(e.ctx)
	return now.Add(s.Every).Sub(e.worker.Clock.Now()), err
}

func (s *Schedule) folder(name string) storage.Storage { return storage.Guard(s.Folder(name)) }

// prune deletes the savepoints that were not finished or are too old, and returns the times of the others in order.
func (s *Schedule) prune(ctx context.Context) (kept []time.Time, _ error) {
	index := s.folder("")
	entries, err := index.List(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("dstream: listing the savepoints in %v: %w", index, err)
	}
	for _, entry := range slices.Backward(entries) {
		name, listed := strings.CutSuffix(entry, entrySuffix)
		taken, err := time.Parse(folderLayout, name)
		if !listed || err != nil {
			continue
		}
		whole, err := journal.HoldsSavepoint(ctx, s.folder(name))
		if err == nil && whole && len(kept) < s.Keep {
			kept = append(kept, taken)
			continue
		}
		if err == nil {
			err = journal.RemoveSavepoint(ctx, s.folder(name))
		}
		if err == nil {
			err = index.Delete(ctx, entry)
		}
		if err != nil {
			return nil, fmt.Errorf("dstream: clearing away the savepoint in %v: %w", s.folder(name), err)
		}
	}
	slices.Reverse(kept)
	return kept, nil
}
