package relation

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

const valueTable = "value"

var onlyKey = table.KeyFor[int]()

// Broadcast adds an operator that folds the records of in into one value with add, which calls the user's
// function f. Every node folds all records, in the same order.
func Broadcast(in *graph.Vertex, value *raw.Type, add func(value, record raw.Ref), f any) *graph.Vertex {
	spec := graph.Spec{
		Kind: "Broadcast", Type: value, Ordered: true, Inputs: []graph.Edge{{From: in, Through: engine.InOrder, Mode: graph.Broadcast}},
		Tables: []state.Spec{{Name: valueTable, Shape: state.SharedShape, Key: onlyKey, Value: value}}, Tolerance: graph.Skipping,
	}
	spec.RefuseNil(f)
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return &broadcaster{Context: c, stored: c.Tables[valueTable].(*state.Shared), add: add}, nil
	}
	return graph.Add(spec)
}

type broadcaster struct {
	*graph.Context
	stored *state.Shared
	add    func(value, record raw.Ref)
}

// current returns a shallow copy of the value.
func (o *broadcaster) current() raw.Ref {
	value := o.Type.New()
	if i := o.stored.Find(raw.RefOf(new(int))); i >= 0 {
		o.Type.Move(value, o.stored.Value(i))
	}
	return value
}

// Build returns no records. Preparing them brings the value up to date.
func (o *broadcaster) Build(b *graph.Batch) (*engine.Data, error) {
	in, everyNode := b.Inputs[0], make([]int, o.Env.Hosts())
	for node := range everyNode {
		everyNode[node] = node
	}
	rejects := o.Op.Rejecting(in)
	updated := engine.After(engine.FromSlice(o.Env, o.Type, raw.Slice{}), func(ctx context.Context) error {
		records, err := engine.CollectHere(ctx, o.Op, in)
		if err != nil || records.Len == 0 {
			return err
		}
		return o.Env.Each(ctx, o.Op, everyNode, func(t *engine.Task, node int) error {
			reject := rejects.Begin(t, 0)
			if reject != nil && node > 0 { // the leader counts for all
				reject = func(engine.Trace, raw.Ref, string) {}
			}
			o.fold(in.Type.Column(records, 0), engine.NewEmitter(t, o.Op, o.Type, nil), reject)
			return nil
		})
	})
	b.Always(updated.Prepare)
	return updated, nil
}

// fold works on a copy, since records of earlier batches may still refer to the value. reject is nil without a policy.
func (o *broadcaster) fold(records raw.Column, out *engine.Emitter, reject engine.Reject) {
	value := o.current()
	clone.Mutable(o.Type).One(value)
	for i := range records.Len {
		if reject == nil {
			o.add(value, records.At(i))
			continue
		}
		reason, panicked := out.Try(func() { o.add(value, records.At(i)) })
		if panicked {
			reject.SetAside(records.At(i), reason)
		}
	}
	clone.Value(o.Type).One(value)
	i, _ := o.stored.Insert(raw.RefOf(new(int)))
	o.Type.Move(o.stored.Edit(i), value)
}

// Attach adds the stream of the records of in, each with the value of a Broadcast. Results are of a
// record.Joined type.
func Attach(in, broadcast *graph.Vertex, joined *raw.Type) *graph.Vertex {
	spec := graph.Spec{Kind: "Attach", Type: joined}
	spec.Tolerance = graph.Tolerant
	wait, right := planWait(&spec, in, broadcast), joined.Field("Right")
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		gate := wait.open(c)
		return graph.BuildFunc(func(b *graph.Batch) (*engine.Data, error) {
			var value raw.Ref
			records := engine.After(gate.pass(b), func(ctx context.Context) error {
				err := b.Inputs[1].Prepare(ctx)
				value = c.Parents[1].(*broadcaster).current()
				return err
			})
			attach := func(record raw.Ref, out *engine.Emitter) {
				result := out.Add()
				in.Type.Move(result, record)
				right.Move(right.In(result), value)
			}
			b.Always(records.Prepare)
			return engine.Rewrite(c.Op, records, joined, func(int) func(raw.Ref, *engine.Emitter) { return attach }), nil
		}), nil
	}
	return graph.Add(spec)
}
