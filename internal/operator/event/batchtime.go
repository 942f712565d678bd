package event

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// AssignBatchTime adds the operator that gives each record the time of its batch. The watermark is just
// past that.
func AssignBatchTime(in *graph.Vertex) *graph.Vertex {
	return graph.Add(graph.Spec{
		Kind: "AssignBatchTime", Type: timedOf(in.Type), Inputs: graph.Reading(in), Note: note{}, Tolerance: graph.Tolerant,
		Tables: []state.Spec{state.NotesSpec("watermark", raw.TypeFor[watermark.Progress]())},
		New: func(_ context.Context, c *graph.Context) (graph.Operator, error) {
			own := newClock(c, watermark.Policy{}, false)
			own.advance = func(context.Context) error { return nil }
			return &stamper{assigner{flow: &flow{Context: c, clock: own}, value: c.Type.Field("Value")}}, nil
		},
	})
}

// listenedKey names the note whose Mark is the last batch's [graph.Moment.Listened].
const listenedKey = "listened"

type stamper struct{ assigner }

func (s *stamper) Build(b *graph.Batch) (*engine.Data, error) {
	c, at := s.clock, b.At().UnixNano()
	c.load()
	c.marks = marks{before: c.before.Mark, after: c.before.Mark, latest: at}
	// In a missed tick the job was not listening. If a window closed there, its result would be no real input
	// to a window behind it, so the watermark waits for the present.
	if last, _ := c.stored.Get(listenedKey); b.Final || int64(b.Listened) != last.Mark {
		c.marks.after = at + 1
		s.Counters.Watermark.Store(&graph.Watermark{Time: b.At()})
	}
	c.stored.Set(progressKey, watermark.Progress{Mark: c.marks.after, High: at})
	c.stored.Set(listenedKey, watermark.Progress{Mark: int64(b.Listened)})
	if b.Final && !s.Terms().Durable { // with a checkpoint, batch time goes on in the next run
		c.marks.after = watermark.Forever
	}
	return engine.Loop{Type: s.Type, Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		dst.Len = chunk.Len
		for i := range chunk.Len {
			timed := s.Type.At(dst, i)
			*raw.At[int64](timed) = at
			s.value.Move(s.value.In(timed), s.value.At(chunk, i))
		}
		return dst, chunk.Len
	}}.Apply(s.Op, b.Inputs[0]), nil
}
