package source

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// Queue adds a stream that has the given batches, one at each tick.
func Queue(b *graph.Builder, typ *raw.Type, batches []raw.Slice) *graph.Vertex {
	const key = "next"
	spec := graph.Spec{Kind: "Queue", Type: typ, Tables: []state.Spec{state.NotesSpec("position", raw.TypeFor[int]())}}
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		position := state.Notes[int]{Table: c.Tables["position"].(*state.Shared)}
		return graph.BuildFunc(func(b *graph.Batch) (*engine.Data, error) {
			var records raw.Slice
			if next, _ := position.Get(key); next < len(batches) {
				records = batches[next]
				position.Set(key, next+1)
			}
			b.Supplied, b.Fresh = int64(records.Len), b.Fresh || records.Len > 0
			return engine.FromSlice(c.Env, typ, records), nil
		}), nil
	}
	return b.Add(spec)
}
