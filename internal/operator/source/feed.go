package source

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/messages"
)

// This file has what a source asks of its feed. Package dstream documents it.

// Positions returns a new map from partition to position.
func (f *Feed) Positions() any {
	f.mu.Lock()
	defer f.mu.Unlock()
	positions := reflect.MakeMapWithSize(f.emitted.Type(), f.emitted.Len())
	for partition, position := range f.emitted.Seq2() {
		positions.SetMapIndex(partition, position)
	}
	return positions.Interface()
}

// Emit adds the items of a span.
func (f *Feed) Emit(ctx context.Context, partition string, from, to raw.Ref, items raw.Slice, lag int64) error {
	return f.emit(ctx, partition, from, to, f.format.Load(items), lag)
}

// EmitRange adds a span whose records a task will read. release may be nil.
func (f *Feed) EmitRange(ctx context.Context, partition string, from, to raw.Ref, records, bytes, lag int64,
	read func(ctx context.Context, dst raw.Slice) (raw.Slice, error), release func(),
) error {
	if records <= 0 || bytes <= 0 {
		return retry.Permanent(fmt.Errorf("a range of partition %q has %d records in %d bytes; give positive estimates, or use Emit",
			partition, records, bytes))
	}
	if release == nil {
		release = func() {}
	}
	r := &intake.Range{Release: release, Read: func(ctx context.Context, dst raw.Slice) (items raw.Slice, err error) {
		err = f.calls.Do(ctx, func() (err error) {
			items, err = read(ctx, dst)
			return err
		})
		return items, err
	}}
	return f.emit(ctx, partition, from, to, intake.Load{Records: records, Bytes: bytes, Range: r}, lag)
}

func (f *Feed) emit(ctx context.Context, partition string, from, to raw.Ref, load intake.Load, lag int64) (err error) {
	load.Span, load.Lag = &messages.Span{Partition: partition}, lag
	if load.Span.From, err = f.coder.AppendOne(nil, from); err != nil {
		return retry.Permanent(err)
	}
	if load.Span.To, err = f.coder.AppendOne(nil, to); err != nil {
		return retry.Permanent(err)
	}
	return f.add(ctx, load, to)
}

// Forget drops the position of a partition.
func (f *Feed) Forget(ctx context.Context, partition string) error {
	return f.add(ctx, intake.Load{Span: &messages.Span{Partition: partition}, Lag: -1}, raw.Ref{})
}

func (f *Feed) add(ctx context.Context, load intake.Load, to raw.Ref) error {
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
	f.set(f.emitted, load.Span.Partition, to)
	return nil
}

// Buffer returns where the source's input goes.
func (f *Feed) Buffer() *intake.Buffer { return f.buffer }

// Outside returns the job's clock, among other things.
func (f *Feed) Outside() graph.Outside { return f.outside }

// StreamLogger returns the job's logger, with the stream's name.
func (f *Feed) StreamLogger() *slog.Logger { return f.logger() }

// Skipped counts and logs a line that was too long.
func (f *Feed) Skipped(size int64) { f.skipped(size) }

// Moved returns where the source has been moved to, or the zero move.
func (f *Feed) Moved() graph.Move {
	if move := f.outside.Plan.Stored(f.Op.Name).Moved; move != nil {
		return *move
	}
	return graph.Move{}
}
