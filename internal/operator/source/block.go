package source

import (
	"context"
	"runtime"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/lines"
	"github.com/millrace/millrace/messages"
)

// block is one block of the batch that is running.
type block struct {
	messages.ReceivedBlockInfo
	// keep says that items which are read from the source stay for the other tasks and outputs of the batch.
	keep bool

	turn  chan struct{} // held while it is read from the source; it guards the rest
	read  *raw.Slice
	count int64 // its records: Records until a range has been read
}

// piece is a task's share of a block.
type piece struct {
	*block
	share
	lent bool // its items are a range's, in a slice that nobody else has
}

// share is the part of a block from from/of to to/of. The shares of one block cover each record once.
type share struct{ from, to, of int64 }

func (s share) whole() bool { return s.to-s.from == s.of }

func (s share) cut(n int) (from, to int) {
	return int(int64(n) * s.from / s.of), int(int64(n) * s.to / s.of)
}

// deal returns share number part, of parts equal ones, of the blocks' bytes.
func deal(blocks []*block, part, parts int) (pieces []piece) {
	var total int64
	for _, b := range blocks {
		total += max(b.Bytes, 1)
	}
	from, to := total*int64(part)/int64(parts), total*int64(part+1)/int64(parts)
	for _, b := range blocks {
		size := max(b.Bytes, 1)
		own := share{from: max(from, 0), to: min(to, size), of: size}
		from, to = from-size, to-size
		if own.from < own.to {
			pieces = append(pieces, piece{block: b, share: own})
		}
	}
	return pieces
}

// scan hands on the records of a task's pieces.
func (in *input) scan(t *engine.Task, pieces []piece, emit engine.Emit) error {
	trail, emit := in.traced(t, emit)
	emitLines := engine.LineEmitter(t, in.Op, emit)
	ahead := lookAhead{input: in, pieces: pieces}
	for i := range pieces {
		p := &pieces[i]
		t.Origin = engine.Origin{Stream: p.ID.Stream}
		if p.Span != nil {
			t.Origin.Partition = p.Span.Partition
		}
		t.Enter(in.Op)
		// While a receiver has one core, the tasks take turns on the others. Otherwise one of them would bear
		// all the delay, and the rest would idle at the end of the stage.
		runtime.Gosched()
		items, err := ahead.items(t.Context, i)
		if err != nil {
			return in.Op.Errorf("%w", err)
		}
		trail.begin(p.Span, items, p.share)
		if in.format.Text {
			err = scanText(raw.As[string](items), p.share, emitLines)
		} else {
			first, end := p.cut(items.Len)
			err = engine.EmitAll(t, in.Type, in.Type.Cut(items, first, end), emit)
		}
		if err != nil {
			return err
		}
		if trail.name == nil { // otherwise a position that was taken refers to the items
			in.recycle(p, items)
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

// items returns all the items of a piece's block, from wherever they are.
func (in *input) items(ctx context.Context, p *piece) (raw.Slice, error) {
	held := in.store.InMemory(p.ID)
	switch {
	case held != nil && held.Range == nil:
		return held.Items, nil
	case p.Span != nil:
		return in.fetch(ctx, p, held)
	}
	data, err := in.store.Read(ctx, p.ReceivedBlockInfo)
	if err != nil {
		return raw.Slice{}, err
	}
	return in.format.Decode(data)
}
