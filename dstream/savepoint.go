package dstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/driver"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/journal/vfs"
	"github.com/millrace/millrace/internal/redact"
)

// Savepoint describes a copy of a checkpoint that is whole, has been verified, and needs no other file.
// No job runs in it: [Restore], or the command `millrace restore`, makes a checkpoint of it.
type Savepoint struct {
	Place string    // its storage, by its String method
	Taken time.Time // zero if this describes none
	Batch time.Time // the last that its state includes, or zero; it also has the input that was logged after that
	Bytes int64
}

func savepointOf(s journal.Savepoint) Savepoint {
	described := Savepoint{Place: redact.Text(s.Place), Bytes: s.Bytes}
	if s.Taken != 0 {
		described.Taken = time.UnixMilli(int64(s.Taken))
	}
	if s.Batch != 0 {
		described.Batch = time.UnixMilli(int64(s.Batch))
	}
	return described
}

func (c *Context) lastSavepoint() (Savepoint, error) {
	status := c.job().SavepointStatus()
	return savepointOf(status.Latest), status.Err
}

// Dir returns the storage in a directory, which the first write makes.
func Dir(path string) Storage { return storage.Dir(vfs.OS, path) }

// Savepoint copies the job's latest checkpoint to dest, which must be empty. The job does not pause, and need
// not be running. On a cluster any node may call it. If it fails, dest holds no savepoint, and may be used again.
func (c *Context) Savepoint(ctx context.Context, dest Storage) (Savepoint, error) {
	saved, err := c.job().Savepoint(ctx, dest)
	return savepointOf(saved), err
}

// WithSavepoints has the job take a savepoint each time that every has passed since the last, and then delete
// all but the newest keep of those that this schedule has taken. By default it takes none.
//
// folder returns the storage of a folder by its name, such as "20261229T030000.000Z", and for "" that of their
// parent, where the schedule lists them. Give each job a parent of its own. A failure is logged, shows in
// [Status], and is tried again within a minute, while the job goes on.
func WithSavepoints(every time.Duration, keep int, folder func(name string) Storage) Option {
	return func(cfg *driver.Config) {
		demand(cfg, every >= time.Millisecond && keep > 0, "WithSavepoints(%v, %d): give a millisecond or more, and keep at least one", every, keep)
		demand(cfg, folder != nil, "WithSavepoints: the function is nil")
		cfg.Savepoints = &driver.Schedule{Every: every, Keep: keep, Folder: func(name string) storage.Storage { return folder(name) }}
	}
}

// RestoreOption is a setting of [Restore].
type RestoreOption func(*restoreSettings)

type restoreSettings struct{ rewind bool }

// RewindSinks lets the restored job write to a sink that has gone further than the savepoint. The sink keeps
// what it has, and gets the results of the input after the savepoint a second time. By default the job
// ends with [ErrSinkMismatch].
func RewindSinks() RestoreOption { return func(s *restoreSettings) { s.rewind = true } }

// Restore makes a checkpoint from a savepoint, in a place that must be empty. The program starts from it as a
// new job, which is independent of the one that was saved. A sink with no commits begins at the savepoint.
// If Restore fails, no job starts from that place, and it may be called again.
func Restore(ctx context.Context, savepoint, checkpoint Storage, options ...RestoreOption) error {
	if savepoint == nil || checkpoint == nil {
		return errors.New("dstream: Restore: a storage is nil")
	}
	var settings restoreSettings
	for _, option := range options {
		option(&settings)
	}
	_, err := journal.Copy{From: storage.Guard(savepoint), To: storage.Guard(checkpoint)}.Restore(ctx, settings.rewind)
	if err != nil {
		return redact.Error(fmt.Errorf("dstream: restoring a savepoint: %w", err))
	}
	return nil
}
