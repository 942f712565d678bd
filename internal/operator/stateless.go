// Package operator holds the operators that keep no state by key, and its subpackages hold the others.
// Each function adds one to a graph, and returns its vertex. Package dstream gives them their types.
package operator

import (
	"context"
	"errors"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
)

// Stateless adds an operator whose spec lacks only New, and that builds its records from its inputs alone.
func Stateless(spec graph.Spec, build func(c *graph.Context, b *graph.Batch) (*engine.Data, error)) *graph.Vertex {
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return stateless{c, build}, nil
	}
	return graph.Add(spec)
}

type stateless struct {
	*graph.Context
	build func(c *graph.Context, b *graph.Batch) (*engine.Data, error)
}

func (s stateless) Build(b *graph.Batch) (*engine.Data, error) { return s.build(s.Context, b) }

// derive is Stateless for a single input. args are the user's functions.
func derive(in *graph.Vertex, spec graph.Spec, f func(*engine.Op, *engine.Data) *engine.Data, args ...any) *graph.Vertex {
	spec.Inputs = graph.Reading(in)
	spec.RefuseNil(args...)
	return Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) { return f(c.Op, b.Inputs[0]), nil })
}

// Narrow adds an operator that runs a loop around the user's function f.
func Narrow(in *graph.Vertex, kind string, loop engine.Loop, f any) *graph.Vertex {
	return derive(in, graph.Spec{Kind: kind, Type: loop.Type, Tolerance: graph.Tolerant}, loop.Apply, f)
}

// MapPartitions adds an operator that gives each partition to the user's function f.
func MapPartitions(in *graph.Vertex, loop engine.PartitionLoop, f any) *graph.Vertex {
	return derive(in, graph.Spec{Kind: "MapPartitions", Type: loop.Type, Tolerance: graph.Tolerant}, loop.Apply, f)
}

// Glom turns each partition into one slice.
func Glom(in *graph.Vertex) *graph.Vertex {
	return derive(in, graph.Spec{Kind: "Glom", Type: in.Type.SliceOf(), Tolerance: graph.Tolerant}, engine.Glom)
}

// Count counts the records of each batch.
func Count(in *graph.Vertex) *graph.Vertex {
	return derive(in, graph.Spec{Kind: "Count", Type: raw.TypeFor[int](), Tolerance: graph.Tolerant}, engine.Count)
}

// Reduce merges each batch into one record, with the user's function f.
func Reduce(in *graph.Vertex, merge engine.Reducer, f any) *graph.Vertex {
	spec := graph.Spec{Kind: "Reduce", Type: in.Type, Sends: []engine.Cargo{{Type: in.Type}}, Tolerance: graph.Tolerant}
	return derive(in, spec, func(op *engine.Op, d *engine.Data) *engine.Data {
		return engine.Reduce(op, merge.Screen(op, d), raw.Ref{}, merge)
	}, f)
}

// Combine folds each key's values in a batch, with the user's functions args.
func Combine(in *graph.Vertex, kind string, c engine.Combining, args ...any) *graph.Vertex {
	spec := graph.Spec{Kind: kind, Type: c.Cargo().Type, Sends: []engine.Cargo{c.Cargo()}, Tolerance: graph.Tolerant}
	return derive(in, spec, func(op *engine.Op, d *engine.Data) *engine.Data { return c.Apply(op, c.Screen(op, d)) }, args...)
}

// GroupByKey gathers each key's values in a batch.
func GroupByKey(in *graph.Vertex, key *table.Key) *graph.Vertex {
	spec := graph.Spec{Kind: "GroupByKey", Type: engine.GroupsOf(in.Type), Inputs: []graph.Edge{{From: in, Mode: graph.ByKeyInOrder, Key: key}}}
	spec.Tolerance = graph.Tolerant
	return Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		return engine.GroupByKey(c.Op, key, b.Inputs[0]), nil
	})
}

// Join joins the batches of two keyed streams.
func Join(kind string, left, right *graph.Vertex, j engine.Joining) *graph.Vertex {
	mode := graph.ByKey
	if j.Groups {
		mode = graph.ByKeyInOrder
	}
	spec := graph.Spec{Kind: kind, Type: j.Type, Inputs: []graph.Edge{{From: left, Mode: mode, Key: j.Key}, {From: right, Mode: mode, Key: j.Key}}}
	spec.Tolerance = graph.Tolerant
	return Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		return j.Apply(c.Op, b.Inputs[0], b.Inputs[1]), nil
	})
}

// Repartition cuts each batch into n partitions.
func Repartition(in *graph.Vertex, n int) *graph.Vertex {
	spec := graph.Spec{Kind: "Repartition", Type: in.Type, Inputs: graph.Reading(in), Sends: []engine.Cargo{{Type: in.Type}}}
	spec.Tolerance = graph.Tolerant
	if err := engine.CheckPartitions(n); err != nil {
		spec.Faultf("%w", err)
	}
	return Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		return engine.Repartition(c.Op, c.KeepingOrder(b.Inputs[0]), n), nil
	})
}

// Union puts the batches of all one after the other.
func Union(all []*graph.Vertex) *graph.Vertex {
	spec := graph.Spec{Kind: "Union", Type: all[0].Type, Inputs: graph.Reading(all...)}
	spec.Tolerance = graph.Tolerant
	return Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		return engine.Union(c.Op, b.Inputs...), nil
	})
}

// Transform adds an operator whose batches are what build returns, by calling the user's function f.
func Transform(kind string, typ *raw.Type, build func([]*engine.Data, time.Time) *engine.Data, f any, parents ...*graph.Vertex) *graph.Vertex {
	spec := graph.Spec{Kind: kind, Type: typ, Inputs: graph.Reading(parents...), Tolerance: graph.Skipping}
	spec.RefuseNil(f)
	return Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		var d *engine.Data
		c.Within(func() { d = build(b.Inputs, b.At()) })
		if d == nil {
			return nil, errors.New("its function returned nil; for no records return rdd.FromSlice of an empty slice")
		}
		return engine.In(c.Env, d), nil
	})
}

// Aside adds the stream of the records at one of an operator's ports.
func Aside(of *graph.Vertex, port int, kind string, typ *raw.Type) *graph.Vertex {
	spec := graph.Spec{Kind: kind, Type: typ, Inputs: []graph.Edge{{From: of, Port: port}}}
	spec.Tolerance = graph.Tolerant
	return Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		return b.Inputs[0], nil
	})
}
