package event

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
)

// Side is a further output of a Process. Adding that operator completes it.
type Side struct {
	Type   *raw.Type
	Vertex *graph.Vertex

	field raw.Field // of the operator's results
	fresh clone.Func
}

var errForeignSide = errors.New("it emitted to a SideOutput that it was not given with WithSideOutput")

// outputs is how a Process lays out its results. With side outputs, all go into one collection, whose
// records are a Timed that goes on with the port and a field for each side.
type outputs struct {
	results     *raw.Type
	value, port raw.Field
	sides       []*Side
}

func newOutputs(spec *graph.Spec, result *raw.Type, sides []*Side) *outputs {
	o := &outputs{results: spec.Type, value: spec.Type.Field("Value"), sides: sides}
	if len(sides) == 0 {
		return o
	}
	fields := []raw.Field{{Name: "At", Type: raw.TypeFor[int64]()}, {Name: "Value", Type: result}, {Name: "Port", Type: raw.TypeFor[int]()}}
	for n, side := range sides {
		fields = append(fields, raw.Field{Name: fmt.Sprint("Side", n), Type: side.Type})
		if side.Vertex != nil || slices.Index(sides, side) != n {
			spec.Faultf("its SideOutput is in use already; declare one for each WithSideOutput")
		}
	}
	o.results = raw.StructOf(fields...)
	o.port = o.results.Field("Port")
	for n, side := range sides {
		side.field, side.fresh = o.results.Field(fmt.Sprint("Side", n)), clone.Mutable(side.Type)
	}
	return o
}

// addSides adds the streams of the side outputs of v.
func (o *outputs) addSides(v *graph.Vertex) {
	for n, side := range o.sides {
		side.Vertex = graph.Add(graph.Spec{
			Kind: "SideOutput", Type: timedOf(side.Type), Inputs: []graph.Edge{{From: v, Port: 1 + n}},
			Tolerance: graph.Tolerant,
			New:       func(_ context.Context, c *graph.Context) (graph.Operator, error) { return union{newFlow(c)}, nil },
		})
	}
}

// split returns the main results among all, and sets the others as the batch's asides.
func (o *outputs) split(op *engine.Op, b *graph.Batch, all *engine.Data) *engine.Data {
	if len(o.sides) == 0 {
		return all
	}
	for n, side := range o.sides {
		b.Asides = append(b.Asides, o.pick(op, all, 1+n, side.field))
	}
	return o.pick(op, all, 0, o.value)
}

func (o *outputs) pick(op *engine.Op, all *engine.Data, port int, field raw.Field) *engine.Data {
	timed := timedOf(field.Type)
	valueAt := timed.Field("Value").Offset
	each := func(result raw.Ref, out *engine.Emitter) {
		if *raw.At[int](o.port.In(result)) == port {
			field.Move(add(out, *raw.At[int64](result), valueAt), field.In(result))
		}
	}
	return engine.Rewrite(op, all, timed, func(int) func(raw.Ref, *engine.Emitter) { return each })
}

// EmitTo puts a copy of a record in a side output.
func (c *Call) EmitTo(side *Side, record raw.Ref) {
	n := slices.Index(c.outputs.sides, side)
	if n < 0 {
		c.fail(errForeignSide)
		return
	}
	result := add(c.out, c.at, 0)
	*raw.At[int](c.outputs.port.In(result)) = 1 + n
	side.field.Move(side.field.In(result), record)
	side.fresh.One(side.field.In(result))
}
