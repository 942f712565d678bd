package source

import (
	"context"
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
func (f *Feed) Emit(ctx context.Context, partition string, from, to raw.Ref, items raw.Slice, lag int64) (err error) {
	load := f.format.Load(items)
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
