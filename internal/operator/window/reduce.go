package window

import (
	"context"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// Reduction is the user's functions for a window that keeps only partial results.
type Reduction struct {
	Kind      string
	Combining engine.Combining
	Merge     engine.Reducer
	Inverse   engine.Reducer          // may be nil
	Keep      func(pair raw.Ref) bool // may be nil
	Args      []any                   // the functions as the user gave them

	// The window is over the pairs that before makes of each batch, and after makes its results of its pairs.
	before, after func(*engine.Op, *engine.Data) *engine.Data
}

var (
	add      = engine.NewReducer(func(a, b int) int { return a + b })
	subtract = engine.NewReducer(func(a, b int) int { return a - b })
)

// CountByValue adds a window that counts the occurrences of each record.
func CountByValue(in *graph.Vertex, key *table.Key, length, slide time.Duration) *graph.Vertex {
	r := Reduction{Kind: "CountByValueAndWindow", Combining: engine.Counting(key), Merge: add, Inverse: subtract}
	count := r.Combining.Cargo().Type.Field("Value")
	r.Keep = func(pair raw.Ref) bool { return *raw.At[int](count.In(pair)) != 0 }
	return r.ByKey(in, length, slide)
}

// Count adds a window that counts its records.
func Count(in *graph.Vertex, length, slide time.Duration) *graph.Vertex {
	r := Reduction{Kind: "CountByWindow", Combining: engine.Reducing[int](func(a, b int) int { return a + b }), Merge: add, Inverse: subtract}
	positive := engine.FilterLoop(func(n int) bool { return n > 0 })
	return r.underOneKey(in, length, slide, func(op *engine.Op, d *engine.Data) *engine.Data { return positive.Apply(op, engine.Count(op, d)) })
}

// Whole adds a window that merges all its records. The keys of the Combining are integers.
func (r Reduction) Whole(in *graph.Vertex, length, slide time.Duration) *graph.Vertex {
	return r.underOneKey(in, length, slide, func(op *engine.Op, d *engine.Data) *engine.Data {
		return engine.Reduce(op, r.Merge.Screen(op, d), raw.Ref{}, r.Merge)
	})
}

// underOneKey adds a window over the one record, if any, that sum makes of each batch.
func (r Reduction) underOneKey(in *graph.Vertex, length, slide time.Duration, sum func(*engine.Op, *engine.Data) *engine.Data) *graph.Vertex {
	pair := r.Combining.Cargo().Type
	value := pair.Field("Value")
	r.before = func(op *engine.Op, d *engine.Data) *engine.Data {
		return engine.Rewrite(op, sum(op, d), pair, func(int) func(raw.Ref, *engine.Emitter) {
			return func(total raw.Ref, out *engine.Emitter) { value.Move(value.In(out.Add()), total) }
		})
	}
	r.after = func(op *engine.Op, d *engine.Data) *engine.Data { return engine.Project(op, d, "Value") }
	return r.ByKey(in, length, slide)
}

// ByKey adds a window that merges each key's values.
func (r Reduction) ByKey(in *graph.Vertex, length, slide time.Duration) *graph.Vertex {
	cargo, key, value := r.Combining.Cargo(), r.Combining.Key, r.Combining.Value
	if r.before == nil {
		r.before = r.Combining.Screen
	}
	total := raw.StructOf(raw.Field{Name: "Value", Type: value}, raw.Field{Name: "Panes", Type: raw.TypeFor[int]()})
	spec := graph.Spec{
		Kind: r.Kind, Type: cargo.Type, Inputs: []graph.Edge{{From: in, Through: r.before}}, Sends: []engine.Cargo{cargo},
		Tables: []state.Spec{{Name: "open pane", Key: key, Value: value}, {Name: "panes", Shape: state.PanesShape, Key: key, Value: cargo.Type}},
	}
	if r.Inverse != nil {
		spec.Tables = append(spec.Tables, state.Spec{Name: "totals", Key: key, Value: total})
	}
	if r.after != nil {
		spec.Type = value
	}
	spec.RefuseNil(r.Args...)
	spec.Tolerance = graph.Tolerant
	times := newTiming(&spec, in, length, slide)
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return newPaneWindow(c, r, times, total), nil
	}
	return graph.Add(spec)
}
