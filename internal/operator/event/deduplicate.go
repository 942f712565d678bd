package event

import (
	"context"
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
		Tables: []state.Spec{{Name: "ids", Key: id.key, Value: raw.TypeFor[int64]()}},
	}
	length(&spec, "the horizon", horizon, time.Millisecond)
	spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
		return newKeyed(ctx, c, id.key, func(p int) partition {
			own := &idPart{ids: c.Tables["ids"].(*state.Keyed).Part(p), pair: pair, horizon: int64(horizon)}
			own.expiries = own.ids.NewAgenda(own.expiry)
			return own
		})
	}
	return graph.Add(spec)
}

type idPart struct {
	ids      *state.Part // the time of the last record that was passed on
	expiries *state.Agenda
	pair     keyedRecord
	horizon  int64
}

func (p *idPart) expiry(i int) int64 { return *raw.At[int64](p.ids.Value(i)) + p.horizon }

func (p *idPart) take(_ *graph.Moment, _ int, chunk raw.Slice, out *engine.Emitter) {
	for n := range chunk.Len {
		pair := p.pair.At(chunk, n)
		i, added := p.ids.Insert(pair)
		if at := p.pair.at(pair); added || at >= p.expiry(i) {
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
	for _, i := range p.expiries.Due(mark) {
		p.ids.Delete(int(i))
	}
}
