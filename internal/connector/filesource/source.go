// Package filesource reads text files as replayable sources: a [Directory] of them, a [Tail] that
// follows a log through rotation, [Tails] that follow all the logs of a pattern, and a [Whole] file.
//
// All of them know a file by its content, through the checksums in a [Position], and not by its name
// or timestamp. So they notice when a name has come to mean other text, and a replay either gets the
// very bytes that were read before or fails. Their items are runs of lines, as in package lines.
package filesource

import (
	"context"
	"log/slog"
	"time"

	"github.com/millrace/millrace/internal/lines"
)

// Position is a place between two lines of a file. It is stored in checkpoints. Offsets and checksums
// (CRC-32C) are of the text, so they hold when a file is compressed.
type Position struct {
	Offset  int64
	AfterCR bool   // the byte before Offset is a CR
	Sum     uint32 // of the text before Offset
	Head    uint32 // of the first 1,024 bytes of that text
	Tail    uint32 // of its last 1,024 bytes

	File     uint64 // the file's number in its file system; only a hint, as numbers are used again
	Size     int64  // of the file, when it was last looked at
	Modified int64  // likewise, in Unix nanoseconds
	Done     bool   // the text ended here, and a last line without an ending was emitted

	// Prior is the fingerprint of the log's file before this one, or 0 if that is not known. It tells
	// this file from older ones that begin with the same text.
	Prior uint64
}

// Span is a stretch of one partition.
type Span struct {
	Partition string
	From, To  Position
}

// finished is the lag of a partition that will deliver no more.
const finished = -1

// Feed is dstream.Feed as these sources need it.
type Feed interface {
	Positions() map[string]Position
	Node() (index, count int)
	Room(ctx context.Context) (bytes int, err error)
	Emit(ctx context.Context, span Span, runs []string, lag int64) error
	RangeRoom(ctx context.Context) (bytes int, err error)
	EmitRange(ctx context.Context, span Span, r Range, lag int64) error
	Forget(ctx context.Context, partition string) error
	SetLags(lags map[string]int64)
	CountGap()
	CountRejected()
	Now() time.Time
	Sleep(ctx context.Context, d time.Duration) error
	Logger() *slog.Logger
}

// Config is what every source needs.
type Config struct {
	Path     string
	Interval time.Duration // of the job's batches
	Lines    lines.Options // only MaxLine and Skipped count
}

// pollInterval is short enough that new input seldom misses the next batch.
func (c Config) pollInterval() time.Duration {
	return min(max(c.Interval/4, 2*time.Millisecond), 100*time.Millisecond)
}

// settleTime is how long a file must stay as it is before its writer counts as done.
const settleTime = time.Second
