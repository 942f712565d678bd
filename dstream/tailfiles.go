package dstream

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/millrace/millrace/internal/connector/filesource"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/intake"
)

// LogLine is a line of one of the logs that [TailFiles] follows.
type LogLine struct {
	Path string // of the log, as the pattern matched it, also if the line was read from a rotated file
	Text string
}

// TailFiles is [TailFile] for every log that matches a pattern of [filepath.Match], such as
// "/var/log/containers/*.log", now or later. Each line comes once, with its log's path, and those of one log
// come in order. The rotated files of a log are no logs of their own, even if they match.
//
// A log that cannot be read is logged, counted in Stats.Rejected and left until it changes. One whose
// files have all gone is forgotten. Each log keeps a file open.
func TailFiles(c *Context, pattern string, options ...SourceOption) *DStream[LogLine] {
	logs := new(filesource.Tails)
	adapter := logAdapter{newFileAdapter(c, pattern, logs, &logs.Config, options)}
	return fromSource(c, "TailFiles", intake.Records(raw.TypeFor[LogLine]()), adapter, options)
}

// logAdapter and logFeed turn runs of lines into a record for each line.
type (
	logAdapter struct{ fileAdapter }
	logFeed    struct {
		fileFeed
		records *Feed[LogLine, filesource.Position]
	}
)

func (a logAdapter) Validate() error {
	if _, err := filepath.Match(a.config.Path, ""); err != nil {
		return fmt.Errorf("the pattern %q is malformed; give one such as /var/log/*.log", a.config.Path)
	}
	return a.fileAdapter.Validate()
}

func (a logAdapter) Read(ctx context.Context, feed *Feed[LogLine, filesource.Position]) error {
	a.feed.Store(feed.feed)
	return a.fileSource.Read(ctx, logFeed{fileFeed{&Feed[string, filesource.Position]{feed: feed.feed}}, feed})
}

func (a logAdapter) Reread(ctx context.Context, span Span[filesource.Position]) ([]LogLine, error) {
	runs, err := a.fileAdapter.Reread(ctx, span)
	return logLines(span.Partition, runs), err
}

// Room asks for less text than the job has room for, since a record takes several times the bytes of a short line.
func (f logFeed) Room(ctx context.Context) (int, error) {
	bytes, err := f.records.Room(ctx)
	return max(bytes/4, 1), err
}

func (logFeed) RangeRoom(context.Context) (int, error) { return 0, nil }

func (f logFeed) Emit(ctx context.Context, span filesource.Span, runs []string, lag int64) error {
	return f.records.Emit(ctx, Span[filesource.Position](span), logLines(span.Partition, runs), lag)
}

func logLines(path string, runs []string) (records []LogLine) {
	for _, run := range runs {
		for line := range strings.Lines(run) {
			records = append(records, LogLine{path, strings.TrimSuffix(line, "\n")})
		}
	}
	return records
}
