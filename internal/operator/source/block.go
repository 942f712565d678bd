package source

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/lines"
	"github.com/millrace/millrace/messages"
)

// block is one block of the batch that is running.
type block struct {
	messages.ReceivedBlockInfo
	// A span that has to be read again is read once, however many tasks and outputs want it.
	turn   chan struct{} // held meanwhile
	reread *raw.Slice
}

// share is the part of a block from from/of to to/of. The shares of one block cover each record once.
type share struct{ from, to, of int64 }

func (s share) cut(n int) (from, to int) {
	return int(int64(n) * s.from / s.of), int(int64(n) * s.to / s.of)
}

// scan reads share number part, of parts equal ones, of the blocks' bytes.
func (in *input) scan(t *engine.Task, blocks []*block, part, parts int, emit engine.Emit) error {
	var total int64
	for _, b := range blocks {
		total += max(b.Bytes, 1)
	}
	from, to := total*int64(part)/int64(parts), total*int64(part+1)/int64(parts)
	emitLines := engine.LineEmitter(t, in.Op, emit)
	for _, b := range blocks {
		size := max(b.Bytes, 1)
		own := share{from: max(from, 0), to: min(to, size), of: size}
		from, to = from-size, to-size
		if own.from >= own.to {
			continue
		}
		t.Origin = engine.Origin{Stream: b.ID.Stream}
		if b.Span != nil {
			t.Origin.Partition = b.Span.Partition
		}
		first, end := own.cut(int(b.Records))
		t.Enter(in.Op, end-first)
		items, err := in.items(t.Context, b)
		if err != nil {
			return in.Op.Errorf("%w", err)
		}
		if in.format.Text {
			err = scanText(raw.As[string](items), own, emitLines)
		} else {
			first, end = own.cut(items.Len)
			err = engine.EmitAll(t, in.Type, in.Type.Cut(items, first, end), emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scanText gives a share the lines that begin in it.
func scanText(runs []string, own share, emit func(run string) error) error {
	total := 0
	for _, run := range runs {
		total += len(run)
	}
	from, to := own.cut(total)
	for _, run := range runs {
		cut := func(at int) int { return lines.Cut(run, min(max(at, 0), len(run))) }
		if err := emit(run[cut(from):cut(to)]); err != nil {
			return err
		}
		from, to = from-len(run), to-len(run)
	}
	return nil
}

func (in *input) items(ctx context.Context, b *block) (raw.Slice, error) {
	if held := in.store.InMemory(b.ID); held != nil {
		return held.Items, nil
	}
	if b.Span == nil {
		data, err := in.store.Read(ctx, b.ReceivedBlockInfo)
		if err != nil {
			return raw.Slice{}, err
		}
		return in.format.Decode(data)
	}
	b.turn <- struct{}{}
	defer func() { <-b.turn }()
	if b.reread == nil {
		items, err := in.reread(ctx, *b.Span)
		if err != nil {
			return raw.Slice{}, fmt.Errorf("reading partition %q again: %w", b.Span.Partition, err)
		}
		b.reread = &items
	}
	return *b.reread, nil
}
