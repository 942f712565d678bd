// Package journal reads and writes what a job keeps in its checkpoint storage: a log of the
// tracker's events and of manifests, files of blocks, and files of state.
//
// Begin with [Recover], which changes nothing, and then [Recovered.Claim], which fences off
// any earlier writer and returns the [Log]. Write blocks and state under that log's epoch
// before referring to them in [Log.Append] and [Log.Checkpoint]; [Log.Collect] deletes them
// once they are no longer needed. [Copy] makes and restores savepoints. The formats are in docs/formats.md.
package journal

import (
	"errors"
	"fmt"

	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/messages"
)

var (
	// ErrCorrupt says that a file is damaged or missing. The error names the file and offset.
	ErrCorrupt = errors.New("checkpoint is damaged")
	// ErrNewerFormat says that a file was written in a format that this release cannot read.
	ErrNewerFormat = errors.New("checkpoint has a newer format")
	// ErrFenced says that another writer has taken over the log.
	ErrFenced = errors.New("another process has taken over the checkpoint")
)

// Manifest describes a checkpoint.
type Manifest struct {
	Job       string
	Interval  messages.Time
	Zero      messages.Time
	Time      messages.Time // the last checkpointed batch; Zero at first
	Shift     messages.Time // that of the last checkpointed batch
	Absent    messages.Time // likewise
	Operators []Operator
	NextTable uint32
	Files     []StateFile // oldest first; the journal maintains it

	Saved     messages.Time // when it was taken, if this is a savepoint; otherwise 0
	Ancestors []Ancestor    // the jobs that it was restored from, the oldest first
	Rewinds   bool          // the restore has allowed it to write to sinks that had gone further
	// SkipsUntil is the last batch in which operators and sinks skip the records that they fail on; 0 for none.
	SkipsUntil messages.Time
}

// Operator is a part of the graph that keeps state.
type Operator struct {
	Name, Kind, Settings string
	Tables               []Table

	Output    string // the name that it had before it was renamed, by which a sink knows it; "" if it never was
	Requested *Move  // of a source, for the next start to carry out; nil for none
	Moved     *Move  // what has been carried out, and holds for partitions that have no position
}

// Table is one map of an operator's state.
type Table struct {
	ID         uint32
	Name       string
	Key, Value string // descriptions of the types, opaque to the journal
}

// StateFile names a file of sections.
type StateFile struct {
	Name  string
	Bytes int64
	Base  bool // part of a full checkpoint; set by the journal
	Level int  // how many rounds of merging made it; set by the journal
	// Marks says which checkpoints end in it that a node has a local copy of. See [Chain.After].
	Marks string
}

// file names an object in errors.
type file struct {
	store storage.Storage
	name  string
}

func (f file) String() string {
	if place, ok := f.store.(fmt.Stringer); ok {
		return place.String() + "/" + f.name
	}
	return f.name
}

func (f file) corrupt(offset int64, format string, args ...any) error {
	return fmt.Errorf("journal: %w: %v at offset %d: %w; restore a savepoint with `millrace restore`, or start afresh with an empty one",
		ErrCorrupt, f, offset, fmt.Errorf(format, args...))
}

var errMissing = errors.New("the file is missing")

func (f file) missing() error { return f.corrupt(0, "%w", errMissing) }
