package dstream

import (
	"context"
	"log/slog"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator/source"
)

// Feed takes a [Source]'s records and knows its positions. It is safe for concurrent use, with one
// goroutine at a time for each partition.
type Feed[T, P any] struct {
	_    [0]Pair[*T, P]
	feed *source.Feed
}

// LagFinished is the lag of a partition that will deliver no more, and so holds back no watermark.
const LagFinished = -1

// Positions returns where to go on in each partition that has been emitted for, by this run or an
// earlier one. On a cluster, read only the partitions that are this node's by [Feed.Node].
func (f *Feed[T, P]) Positions() map[string]P { return f.feed.Positions().(map[string]P) }

// Node returns which of how many nodes this is, from 0. The source must deal its partitions to the
// nodes by a rule that all of them follow alike. In one process it returns 0 and 1.
func (f *Feed[T, P]) Node() (index, count int) { return f.feed.Env.Self(), f.feed.Env.Hosts() }

// Room waits until the job wants input, and returns about how many bytes to emit next. Keeping to it
// keeps a slow job's batches short.
func (f *Feed[T, P]) Room(ctx context.Context) (bytes int, err error) {
	return f.feed.Buffer().Room(ctx)
}

// Emit adds the records of a span to the next batch, waiting while the job has no room, and moves the
// partition's position to span.To. There may be no records, and they must not change afterwards. lag is
// how much the partition has after the span, in a unit of the source's choice; 0 if it is caught up,
// or [LagFinished]. After an error nothing was added.
func (f *Feed[T, P]) Emit(ctx context.Context, span Span[P], records []T, lag int64) (err error) {
	return f.feed.Emit(ctx, span.Partition, raw.RefOf(&span.From), raw.RefOf(&span.To), raw.Erase(records), lag)
}

// Range stands for the records of a span that have not been read. See [Feed.EmitRange].
type Range[T any] struct {
	// Records and Bytes are how many there are and the memory that they will take. Both may be estimates,
	// and must be positive.
	Records, Bytes int64
	// Read appends to dst, which is empty, the records that the source's Reread would return. The job then owns
	// the slice, and may use it again as a dst. Read is called by the batch's tasks, maybe more than once and
	// beside other calls. If it fails with an error that is not [Permanent], Reread is called.
	Read func(ctx context.Context, dst []T) ([]T, error)
	// Release, if set, is called once the batch has run or the job has ended. It must not block.
	Release func()
}

// RangeRoom is [Feed.Room] for a source that has a backlog. It returns about how many bytes the next range
// should have, or 0 if the job would rather have records: it has little input waiting, or no rate control.
func (f *Feed[T, P]) RangeRoom(ctx context.Context) (bytes int, err error) {
	return f.feed.Buffer().RangeRoom(ctx)
}

// EmitRange is [Feed.Emit] for records that the source leaves where they are, until a task of their batch
// reads them. They wait in no memory, so a batch can take more of them than the byte budget holds.
// Call it only after [Feed.RangeRoom] has asked for a range. After an error r is not released.
func (f *Feed[T, P]) EmitRange(ctx context.Context, span Span[P], r Range[T], lag int64) error {
	read := func(ctx context.Context, dst raw.Slice) (raw.Slice, error) {
		records, err := r.Read(ctx, raw.As[T](dst))
		return raw.Erase(records), err
	}
	return f.feed.EmitRange(ctx, span.Partition, raw.RefOf(&span.From), raw.RefOf(&span.To), r.Records, r.Bytes, lag, read, r.Release)
}

// Forget drops the position of a partition that no longer exists.
func (f *Feed[T, P]) Forget(ctx context.Context, partition string) error {
	return f.feed.Forget(ctx, partition)
}

// SetLags sets the lag of some partitions, as Emit does for one. Call it first with all of this node's
// partitions, or none if it has none: until then the source counts as behind, and watermarks wait.
func (f *Feed[T, P]) SetLags(lags map[string]int64) { f.feed.Buffer().SetLags(lags) }

// CountGap adds to Stats.Gaps a stretch of input that was gone before it could be read.
func (f *Feed[T, P]) CountGap() { f.feed.Counters.Gaps.Add(1) }

// Sleep waits for d on the job's clock, or until ctx ends. It is for sources that poll.
func (f *Feed[T, P]) Sleep(ctx context.Context, d time.Duration) error {
	return f.feed.Outside().Sleep(ctx, d)
}

// Logger returns the job's logger, with the stream's name.
func (f *Feed[T, P]) Logger() *slog.Logger { return f.feed.StreamLogger() }
