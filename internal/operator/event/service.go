package event

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/service"
)

// Question is service.NewFunction for a function whose result keeps its record's time.
func Question[T, U any](f func(context.Context, T) (U, error)) service.Function {
	timed := service.NewFunction(func(ctx context.Context, r Timed[T]) (Timed[U], error) {
		u, err := f(ctx, r.Value)
		return Timed[U]{At: r.At, Value: u}, err
	})
	timed.F = f
	return timed
}

// CarryCall is Carry for a Call.
func CarryCall(v *graph.Vertex) *graph.Vertex {
	v.Amend("Call", func(spec *graph.Spec) {
		create := spec.New
		spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
			inner, err := create(ctx, c)
			if err != nil {
				return nil, err
			}
			return &callCarrier{newNarrowFlow(c), inner.(connector)}, nil
		}
	})
	return v
}

type connector interface {
	graph.Operator
	graph.Connector
	graph.Committer
}

type callCarrier struct {
	*flow
	connector
}

// own follows the operator before it, which may have been made afresh while a connector is kept.
func (c *callCarrier) own() *flow {
	if fresh := newNarrowFlow(c.Context); fresh.parents[0] != c.parents[0] {
		c.flow = fresh
	}
	return c.flow
}

func (c *callCarrier) Build(b *graph.Batch) (*engine.Data, error) {
	c.own()
	return c.connector.Build(b)
}
