package event

import (
	"context"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator"
)

// Union adds the stream of the records of all. Its watermark is the lowest of theirs.
func Union(all []*graph.Vertex) *graph.Vertex {
	return graph.Add(graph.Spec{
		Kind: "Union", Type: all[0].Type, Inputs: graph.Reading(all...), Note: note{traits: traitsOf(all...).with(traits{behind: true})},
		Tolerance: graph.Tolerant,
		New: func(_ context.Context, c *graph.Context) (graph.Operator, error) {
			u := union{newFlow(c)}
			u.tie()
			return u, nil
		},
	})
}

type union struct{ *flow }

func (u union) Build(b *graph.Batch) (*engine.Data, error) {
	for i, in := range b.Inputs {
		b.Inputs[i] = u.closedOnly(i, in, 0)
	}
	return engine.Union(u.Op, b.Inputs...), nil
}

// Carry has a TryMap, whose records are Timed, pass its input's watermark on.
func Carry(v *graph.Vertex) *graph.Vertex {
	v.Amend("TryMap", func(spec *graph.Spec) {
		create := spec.New
		spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
			inner, err := create(ctx, c)
			if err != nil {
				return nil, err
			}
			return carrier{newNarrowFlow(c), inner}, nil
		}
	})
	return v
}

type carrier struct {
	*flow
	graph.Operator
}

// Untimed adds the stream of a TryMap's dead letters without the times of their records. Its own are of
// the type letter.
func Untimed(letters *graph.Vertex, letter *raw.Type) *graph.Vertex {
	timed, reason, newReason := letters.Type.Field("Record"), letters.Type.Field("Reason"), letter.Field("Reason")
	value := timed.Field("Value")
	return rewrite(letters, "Records", letter, func(from, to raw.Ref) {
		value.Move(to, value.In(from))
		reason.Move(newReason.In(to), reason.In(from))
	})
}

// TimedRecords adds the stream of the records with their times, as an eventtime.Timed of type typ.
func TimedRecords(in *graph.Vertex, typ *raw.Type) *graph.Vertex {
	value, newTime, newValue := in.Type.Field("Value"), typ.Field("Time"), typ.Field("Value")
	return rewrite(in, "TimedRecords", typ, func(from, to raw.Ref) {
		*raw.At[time.Time](newTime.In(to)) = instant(*raw.At[int64](from))
		value.Move(newValue.In(to), value.In(from))
	})
}

// rewrite adds an operator that makes a record of type typ from each.
func rewrite(in *graph.Vertex, kind string, typ *raw.Type, f func(from, to raw.Ref)) *graph.Vertex {
	each := func(record raw.Ref, out *engine.Emitter) { f(record, out.Add()) }
	spec := graph.Spec{Kind: kind, Type: typ, Inputs: graph.Reading(in), Tolerance: graph.Tolerant}
	return operator.Stateless(spec, func(c *graph.Context, b *graph.Batch) (*engine.Data, error) {
		return engine.Rewrite(c.Op, b.Inputs[0], typ, func(int) func(raw.Ref, *engine.Emitter) { return each }), nil
	})
}
