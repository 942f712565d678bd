package dstream

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/connector/filesource"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/lines"
	"github.com/millrace/millrace/internal/operator/source"
)

// TextFiles returns the lines of the files in dir: those there now, and those that arrive. It reads
// each file once, whatever its timestamp, and inflates those that are compressed. It skips subdirectories,
// and names that start with "." or "_". Lines end as for [SocketText]. For logs that rotate, use [TailFiles].
//
// Write a file under such a name, or elsewhere, and then rename it. If a file grows all the same, the
// new lines are read; if a name gets other content, that is read as a new file. A file that cannot be
// read, such as a damaged .gz, is logged, counted in Stats.Rejected and left until it changes.
//
// A checkpoint holds positions and not lines, so keep a file until its batch has been checkpointed: a
// replay that misses it ends the job. So does a dir that is missing at the start. On a cluster, every
// node must see the same directory.
func TextFiles(c *Context, dir string, options ...SourceOption) *DStream[string] {
	source := new(filesource.Directory)
	return fromFiles(c, "TextFiles", dir, source, &source.Config, options)
}

// TailFile returns the lines of the log at path, from its start or the checkpoint's position, and
// then as they are written. If there is no such file yet, it waits.
//
// When the log is rotated it finishes the old file first. It finds files that were rotated while the
// job was down, if they are beside the log and named like app.log.1, app.log.2.gz or app.log-20260102.
// Truncation, and a file that is gone, are logged and counted in Stats.Gaps. On a cluster the leader
// reads, so every node must see the same files.
func TailFile(c *Context, path string, options ...SourceOption) *DStream[string] {
	source := new(filesource.Tail)
	return fromFiles(c, "TailFile", path, source, &source.Config, options)
}

// ReadFile returns the lines of the file at path, inflated if it is compressed, as fast as the job takes
// them, and then ends the input. With a checkpoint, a restart goes on where the job was. A file that
// is missing, damaged, or not the one that the checkpoint was reading ends the job with an error.
func ReadFile(c *Context, path string, options ...SourceOption) *DStream[string] {
	source := new(filesource.Whole)
	return fromFiles(c, "ReadFile", path, source, &source.Config, options)
}

type fileSource interface {
	io.Closer
	Read(context.Context, filesource.Feed) error
	Reread(context.Context, filesource.Span) ([]string, error)
	Locate(ctx context.Context, span filesource.Span, index int) string
}

func fromFiles(c *Context, kind, path string, files fileSource, config *filesource.Config, options []SourceOption) *DStream[string] {
	return fromSource(c, kind, intake.Text(), newFileAdapter(c, path, files, config, options), options)
}

func newFileAdapter(c *Context, path string, files fileSource, config *filesource.Config, options []SourceOption) fileAdapter {
	adapter := fileAdapter{files, config, new(atomic.Pointer[source.Feed])}
	skipped := func(size int64) {
		if feed := adapter.feed.Load(); feed != nil {
			feed.Skipped(size)
		}
	}
	*config = filesource.Config{Path: path, Interval: c.builder().Interval, Lines: lines.Options{MaxLine: settingsOf(options).MaxLine, Skipped: skipped}}
	return adapter
}

// fileAdapter and fileFeed join the public types to those of filesource, which cannot import them.
type (
	fileAdapter struct {
		fileSource
		config *filesource.Config
		feed   *atomic.Pointer[source.Feed] // of the latest Read
	}
	fileFeed struct {
		*Feed[string, filesource.Position]
	}
)

func (a fileAdapter) Validate() error {
	if a.config.Path == "" {
		return errors.New("the path is empty")
	}
	return nil
}

func (a fileAdapter) Read(ctx context.Context, feed *Feed[string, filesource.Position]) error {
	a.feed.Store(feed.feed)
	return a.fileSource.Read(ctx, fileFeed{feed})
}

func (a fileAdapter) Reread(ctx context.Context, span Span[filesource.Position]) ([]string, error) {
	return a.fileSource.Reread(ctx, filesource.Span(span))
}

func (a fileAdapter) Locate(ctx context.Context, span Span[filesource.Position], index int, _ string) string {
	return a.fileSource.Locate(ctx, filesource.Span(span), index)
}

func (f fileFeed) Emit(ctx context.Context, span filesource.Span, runs []string, lag int64) error {
	return f.Feed.Emit(ctx, Span[filesource.Position](span), runs, lag)
}

func (f fileFeed) EmitRange(ctx context.Context, span filesource.Span, r filesource.Range, lag int64) error {
	return f.Feed.EmitRange(ctx, Span[filesource.Position](span), Range[string](r), lag)
}

func (f fileFeed) CountRejected() { f.feed.Counters.Rejected.Add(1) }
func (f fileFeed) Now() time.Time { return f.feed.Outside().Now() }
