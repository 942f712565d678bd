package dstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/messages"
)

// Source is input that can be read again, such as files or a Kafka topic. It has named partitions,
// each with positions of type P, and a checkpoint logs only the positions. P is stored like state, so
// its fields must be exported. A source may also be a [Committer] and a [Validator].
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
	return fromSource(c, "FromSource", graph.Records[T](), source, newSourceSettings(options))
}

// replayable runs a Source whose items have the given format.
type replayable[T, P any] struct {
	source Source[T, P]
	node   *graph.Node
	format graph.Format[T]
	codec  *codec.Codec[P]

	consumed state.Shared[string, P] // the positions after the latest batch
	calls    sync.RWMutex            // read-held during calls of the source, which Close follows
	run      *graph.Run
	feed     *Feed[T, P]
}

func fromSource[T, P any](c *Context, kind string, format graph.Format[T], source Source[T, P], settings sourceSettings) *DStream[T] {
	s := &replayable[T, P]{source: source, format: format}
	out := newInput(c, graph.InputSpec[T]{
		Kind: kind, Format: format, Everywhere: true,
		Opened: s.open, Read: s.read, Reread: s.reread,
		Consumed: func(blocks []messages.ReceivedBlockInfo) error {
			return s.follow(blocks, s.consumed.Set, s.consumed.Delete)
		},
	}, settings)
	s.node = out.node()
	validate(s.node, source)
	s.node.Keep("positions", &s.consumed)
	var err error
	if s.codec, err = codec.For[P](); err != nil {
		s.node.Faultf("its positions cannot be stored: %w", err)
	}
	return out
}

// follow reports where each block leaves its partition.
func (s *replayable[T, P]) follow(blocks []messages.ReceivedBlockInfo, moved func(string, P), gone func(string)) error {
	for _, block := range blocks {
		if len(block.Span.To) == 0 {
			gone(block.Span.Partition)
			continue
		}
		var position P
		if err := s.codec.Decode(block.Span.To, &position); err != nil {
			return fmt.Errorf("a logged position: %w", err)
		}
		moved(block.Span.Partition, position)
	}
	return nil
}

func (s *replayable[T, P]) open(r *graph.Run, buffer *intake.Buffer[T]) error {
	positions := maps.Collect(s.consumed.All())
	s.run, s.feed = r, &Feed[T, P]{source: s, buffer: buffer, positions: positions}
	if committer, ok := s.source.(Committer[P]); ok {
		s.report(r, committer)
	}
	if closer, ok := s.source.(io.Closer); ok {
		s.node.CloseAtEnd(r, &s.calls, closer)
	}
	return s.follow(r.Plan.Pending(s.node.Op.Name),
		func(partition string, at P) { positions[partition] = at },
		func(partition string) { delete(positions, partition) })
}

func (s *replayable[T, P]) read(ctx context.Context, _ *graph.Run, _ *intake.Buffer[T]) error {
	return s.call(ctx, func() error { return s.source.Read(ctx, s.feed) })
}

func (s *replayable[T, P]) reread(ctx context.Context, logged messages.Span) (items []T, err error) {
	span := Span[P]{Partition: logged.Partition}
	if err := errors.Join(s.codec.Decode(logged.From, &span.From), s.codec.Decode(logged.To, &span.To)); err != nil {
		return nil, fmt.Errorf("a logged position: %w", err)
	}
	err = s.node.Retry(ctx, s.run, func(int) error {
		return s.call(ctx, func() (err error) {
			items, err = s.source.Reread(ctx, span)
			return err
		})
	})
	return items, err
}

func (s *replayable[T, P]) call(ctx context.Context, f func() error) error {
	s.calls.RLock()
	defer s.calls.RUnlock()
	if ctx.Err() != nil {
		return context.Cause(ctx) // the source may be closed
	}
	return f()
}
