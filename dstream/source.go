package dstream

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/operator/source"
)

// Source is input that can be read again, such as files or a Kafka topic. It has named partitions,
// each with positions of type P, and a checkpoint logs only the positions. P is stored like state, so
// its fields must be exported. A source may also be a [Committer], a [Locator], a [Mover] and a [Validator].
//
// If a source is an io.Closer, it is closed when the job ends or a cluster changes; Read may follow.
type Source[T, P any] interface {
	// Read emits records, from the feed's positions on, until ctx ends. If it fails or panics, it is
	// called again with backoff, unless the error is [Permanent]. Returning nil ends the input; once
	// all inputs have, the job ends.
	Read(ctx context.Context, feed *Feed[T, P]) error
	// Reread returns the same records that were emitted for span, which may join several that
	// followed each other. It is called for batches that are replayed, concurrently with Read and
	// with itself. An error is tried again with backoff, unless it is Permanent.
	Reread(ctx context.Context, span Span[P]) ([]T, error)
}

// Span is a stretch of one partition: the records from position From up to position To.
type Span[P any] struct {
	Partition string
	From, To  P
}

// FromSource returns the stream of the records that source emits. On a cluster it runs on every node.
func FromSource[T, P any](c *Context, source Source[T, P], options ...SourceOption) *DStream[T] {
	return fromSource(c, "FromSource", intake.Records(raw.TypeFor[T]()), source, options)
}

func fromSource[T, P any](c *Context, kind string, format intake.Format, s Source[T, P], options []SourceOption) *DStream[T] {
	r := source.Replayable{
		Kind: kind, Source: s, CheckMove: moveChecker(s), Format: format, Position: raw.TypeFor[P](),
		Read: func(ctx context.Context, feed *source.Feed) error { return s.Read(ctx, &Feed[T, P]{feed: feed}) },
		Reread: func(ctx context.Context, partition string, from, to raw.Ref) (raw.Slice, error) {
			records, err := s.Reread(ctx, Span[P]{partition, *raw.At[P](from), *raw.At[P](to)})
			return raw.Erase(records), err
		},
	}
	if locator, ok := s.(Locator[T, P]); ok {
		r.Locate = func(ctx context.Context, partition string, from, to raw.Ref, index int, record raw.Ref) string {
			return locator.Locate(ctx, Span[P]{partition, *raw.At[P](from), *raw.At[P](to)}, index, *raw.At[T](record))
		}
	}
	if committer, ok := s.(Committer[P]); ok {
		r.Commit = func(ctx context.Context, positions any) error { return committer.Commit(ctx, positions.(map[string]P)) }
	}
	return wrap[T](source.From(c.builder(), r, settingsOf(options)))
}

// Committer is a [Source] that wants to know its progress, to report it or to release old input.
type Committer[P any] interface {
	// Commit gets, on the leader, the position of each partition up to which no batch will run again.
	// It runs beside the job, and misses checkpoints while it is slow. An error is only logged.
	Commit(ctx context.Context, positions map[string]P) error
}

// Validator is a [Source], [Receiver] or [Sink] that can check its settings without any I/O.
type Validator interface {
	// Validate is called once, while the graph is built. Start reports its error.
	Validate() error
}
