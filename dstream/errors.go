package dstream

import (
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/rdd"
)

// Errors to look for with errors.Is.
var (
	// ErrFull refuses input for which there is no room just now.
	ErrFull = intake.ErrFull
	// ErrNotRunning refuses input to a job that has not started, or has stopped.
	ErrNotRunning = intake.ErrNotRunning
	// ErrLocked says that another job is using the checkpoint directory.
	ErrLocked = storage.ErrLocked
	// ErrFenced says that another process has taken over the checkpoint.
	ErrFenced = journal.ErrFenced
	// ErrCorrupt says that a checkpoint is damaged. The error names the file and offset.
	ErrCorrupt = journal.ErrCorrupt
	// ErrNewerFormat says that a checkpoint was written by a later release.
	ErrNewerFormat = journal.ErrNewerFormat
	// ErrIncompatible says that the program has changed in a way that its checkpoint cannot follow.
	ErrIncompatible = graph.ErrIncompatible
)

// PanicError is a panic in a user's function, turned into an error. Its fields are Operator (the
// name and line of the operator), Value, Stack and Record (its position or key, and its text, if
// they are known). Find it with errors.As and a *PanicError.
type PanicError = rdd.PanicError

// Permanent marks an error of a [Receiver], [Source], [Sink] or [TwoPhaseSink] as one that another try
// cannot mend, so that it ends the job. It returns nil for nil.
func Permanent(err error) error { return retry.Permanent(err) }
