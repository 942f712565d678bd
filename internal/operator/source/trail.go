package source

import (
	"context"
	"fmt"
	"sync"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/lines"
	"github.com/millrace/millrace/messages"
)

// trail counts the records that a task hands on, so that each can be traced to its place in its block.
type trail struct {
	in          *input
	task        *engine.Task
	first, next int // the numbers, within their share, of the chunk's first record and of the next chunk's

	// These are of the share that is being read.
	span  *messages.Span
	items raw.Slice
	own   share
	name  func(index int) string // nil until a position is asked for
}

// traced returns a trail, and an emit that keeps it.
func (in *input) traced(t *engine.Task, emit engine.Emit) (*trail, engine.Emit) {
	tr := &trail{in: in, task: t}
	position := tr.position
	return tr, func(chunk raw.Slice) error {
		tr.first, tr.next = tr.next, tr.next+chunk.Len
		t.SetTrace(in.Type, chunk, position)
		return emit(chunk)
	}
}

// begin takes up a share of a block's items. span is nil unless the source is replayable.
func (tr *trail) begin(span *messages.Span, items raw.Slice, own share) {
	tr.span, tr.items, tr.own, tr.name, tr.next = span, items, own, nil, 0
}

func (tr *trail) position(i int) engine.Position {
	if tr.name == nil {
		tr.name = tr.in.namer(tr.span, tr.items, tr.own)
	}
	return engine.Position{Name: tr.name, Index: tr.first + i}
}

// namer returns the function that says where the records of a share are in their source.
func (in *input) namer(span *messages.Span, items raw.Slice, own share) func(index int) string {
	if span == nil {
		return func(int) string { return fmt.Sprintf("source %q", in.Op.Name) }
	}
	if !in.format.Text {
		first, _ := own.cut(items.Len)
		return func(index int) string { return in.locate(*span, first+index, in.Type.At(items, first+index)) }
	}
	first := sync.OnceValue(func() int { return linesBefore(raw.As[string](items), own) })
	return func(index int) string { return in.locate(*span, first()+index, in.Type.New()) }
}

// linesBefore counts the lines that belong to earlier shares.
func linesBefore(runs []string, own share) (count int) {
	_ = scanText(runs, share{to: own.from, of: own.of}, func(run string) error { // the function returns no error
		count += lines.Count(run)
		return nil
	})
	return count
}

// position says where a record of a span is, in the source's own words if it has any.
func (f *Feed) position(span messages.Span, index int, record raw.Ref) (text string) {
	from, fromErr := f.decode(span.From)
	to, toErr := f.decode(span.To)
	if f.source.Locate != nil && fromErr == nil && toErr == nil {
		ctx := f.outside.Lifetime
		_ = f.calls.Do(ctx, func() error { // a failure leaves the words to us
			return fault.Catch("Locate", func() error {
				text = f.source.Locate(ctx, span.Partition, from, to, index, record)
				return nil
			})
		})
	}
	if text != "" {
		return text
	}
	start, _ := codec.ToJSON(span.From) // the source's coder has written it
	return fmt.Sprintf("record %d after position %s of partition %q of source %q", index+1, start, span.Partition, f.Op.Name)
}

// Locate is the method of a dstream.Locator.
type Locate func(ctx context.Context, partition string, from, to raw.Ref, index int, record raw.Ref) string
