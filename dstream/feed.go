package dstream

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/messages"
)

// Feed takes a [Source]'s records and knows its positions. It is safe for concurrent use, with one
// goroutine at a time for each partition.
type Feed[T, P any] struct {
	source *replayable[T, P]
	buffer *intake.Buffer[T]

	mu        sync.Mutex
	positions map[string]P
}

// LagFinished is the lag of a partition that will deliver no more, and so holds back no watermark.
const LagFinished = -1

// Positions returns where to go on in each partition that has been emitted for, by this run or an
// earlier one. On a cluster, read only the partitions that are this node's by [Feed.Node].
func (f *Feed[T, P]) Positions() map[string]P {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.positions)
}

// Node returns which of how many nodes this is, from 0. The source must deal its partitions to the
// nodes by a rule that all of them follow alike. In one process it returns 0 and 1.
func (f *Feed[T, P]) Node() (index, count int) {
	return f.source.run.Env.Self(), f.source.run.Env.Nodes()
}

// Room waits until the job wants input, and returns about how many bytes to emit next. Keeping to it
// keeps a slow job's batches short.
func (f *Feed[T, P]) Room(ctx context.Context) (bytes int, err error) { return f.buffer.Room(ctx) }

// Emit adds the records of a span to the next batch, waiting while the job has no room, and moves the
// partition's position to span.To. There may be no records, and they must not change afterwards. lag is
// how much the partition has after the span, in a unit of the source's choice; 0 if it is caught up,
// or [LagFinished]. After an error nothing was added.
func (f *Feed[T, P]) Emit(ctx context.Context, span Span[P], records []T, lag int64) (err error) {
	load := f.source.format.Load(records)
	load.Span, load.Lag = &messages.Span{Partition: span.Partition}, lag
	if load.Span.From, err = f.source.codec.Append(nil, &span.From); err != nil {
		return Permanent(err)
	}
	if load.Span.To, err = f.source.codec.Append(nil, &span.To); err != nil {
		return Permanent(err)
	}
	return f.add(ctx, load, func() { f.positions[span.Partition] = span.To })
}

// Forget drops the position of a partition that no longer exists.
func (f *Feed[T, P]) Forget(ctx context.Context, partition string) error {
	load := intake.Load[T]{Span: &messages.Span{Partition: partition}, Lag: LagFinished}
	return f.add(ctx, load, func() { delete(f.positions, partition) })
}

func (f *Feed[T, P]) add(ctx context.Context, load intake.Load[T], move func()) error {
	const spanCost = 64 // so that spans without records are bounded too
	load.Bytes += spanCost
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := f.buffer.Add(ctx, load, intake.Wait); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	move()
	return nil
}

// SetLags sets the lag of some partitions, as Emit does for one. Call it first with all of this node's
// partitions, or none if it has none: until then the source counts as behind, and watermarks wait.
func (f *Feed[T, P]) SetLags(lags map[string]int64) { f.buffer.SetLags(lags) }

// CountGap adds to Stats.Gaps a stretch of input that was gone before it could be read.
func (f *Feed[T, P]) CountGap() { f.source.node.Counters.Gaps.Add(1) }

// Sleep waits for d on the job's clock, or until ctx ends. It is for sources that poll.
func (f *Feed[T, P]) Sleep(ctx context.Context, d time.Duration) error {
	return f.source.run.Sleep(ctx, d)
}

// Logger returns the job's logger, with the stream's name.
func (f *Feed[T, P]) Logger() *slog.Logger {
	return f.source.node.Graph.Logger.With("stream", f.source.node.Op.Name)
}
