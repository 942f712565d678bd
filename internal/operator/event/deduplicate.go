package event

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// Deduplicate adds the operator that passes on the first record with each id.
func Deduplicate(in *graph.Vertex, id Keyer, horizon time.Duration) *graph.Vertex {
	edge, pair := id.edge(in)
	spec := graph.Spec{
		Kind: "Deduplicate", Type: in.Type, Inputs: []graph.Edge{edge},
		Tolerance: graph.Tolerant,
		Tables:    []state.Spec{{Name: "ids", Key: id.key, Value: raw.TypeFor[int64]()}},
	}
	spec.Timebound = true
	length(&spec, "the horizon", horizon, time.Millisecond)
	// Records that are less than the horizon late can be judged if ids are held for twice as long.
	input, held, tolerance := traitsOf(in), int64(horizon), strictTolerance(in)
	if input.late {
		held, tolerance = 2*held, held-1
	}
	if input.behind {
		spec.Tables = append(spec.Tables, passedSpec())
	}
	spec.Note, spec.Tables[0].Timing = note{traits: input, judges: true}, fmt.Sprint("held for ", held)
	spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
		k, err := newKeyed(ctx, c, id.key, func(p int) partition {
			own := &idPart{ids: c.Tables["ids"].(*state.Keyed).Part(p), pair: pair, horizon: int64(horizon), held: held}
			own.expiries = own.ids.NewAgenda(own.expiry)
			return own
		})
		k.tolerance = []int64{tolerance}
		return k, err
	}
	return graph.Add(spec)
}

// DeduplicateInOrder is Deduplicate for the records in order of time.
func DeduplicateInOrder(in *graph.Vertex, id Keyer, horizon time.Duration) *graph.Vertex {
	value := in.Type.Field("Value")
	onRecord := func(c *Call, record raw.Ref) {
		last, exists := c.State()
		if exists && c.at < *raw.At[int64](last)+int64(horizon) {
			return
		}
		*raw.At[int64](c.Update()) = c.at
		result, _ := c.Emit()
		value.Move(result, record)
	}
	return Processor{
		Kind: "DeduplicateInOrder", Inputs: []ProcessInput{{in, id, onRecord}}, Entry: raw.TypeFor[Entry[int64]](), Result: value.Type,
		Expiry: &horizon, Ordered: true, deduplicates: true,
	}.Add()
}

type idPart struct {
	ids      *state.Part // the time of the last record that was passed on
	expiries *state.Agenda
	pair     keyedRecord
	horizon  int64
	held     int64 // for how long an id is
}

func (p *idPart) expiry(i int) int64 { return *raw.At[int64](p.ids.Value(i)) + p.held }

func (p *idPart) take(_ *graph.Moment, _ int, chunk raw.Slice, out *engine.Emitter) {
	for n := range chunk.Len {
		pair := p.pair.At(chunk, n)
		i, added := p.ids.Insert(pair)
		if at := p.pair.at(pair); added || at >= *raw.At[int64](p.ids.Value(i))+p.horizon {
			*raw.At[int64](p.ids.Edit(i)) = at
			p.expiries.Set(i, p.expiry(i))
			p.pair.timed.Move(out.Add(), p.pair.timed.In(pair))
		}
	}
}

func (p *idPart) settle(_ *graph.Moment, m marks, _ *engine.Emitter) {
	mark := m.after
	if mark == watermark.Forever {
		mark = m.before // a later run may find more input, with the same ids
	}
	for i := range p.expiries.Due(mark) {
		p.ids.Delete(i)
	}
}
