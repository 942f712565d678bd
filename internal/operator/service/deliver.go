package service

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
)

// Deliver adds an output that gives each record of in, with its idempotency key, to send on the leader. That
// calls the user's function f.
func Deliver(in *graph.Vertex, send func(ctx context.Context, key string, row raw.Ref) error, f any, s Settings) *graph.Vertex {
	spec := graph.Spec{
		Kind: "Deliver", Output: true, Ordered: true, Tables: named(raw.TypeFor[string]()),
		Inputs: []graph.Edge{{From: in, Through: engine.InOrder, Mode: graph.Gather}}, Tolerance: graph.Skipping,
	}
	spec.RefuseNil(f)
	s.check(&spec)
	spec.New = func(_ context.Context, c *graph.Context) (graph.Operator, error) {
		return &deliverer{caller: newCaller(c, s), send: send}, nil
	}
	return graph.Add(spec)
}

type deliverer struct {
	*caller
	send func(ctx context.Context, key string, row raw.Ref) error
}

func (d *deliverer) Build(b *graph.Batch) (*engine.Data, error) {
	in := b.Inputs[0]
	rejects := d.Op.Rejecting(in)
	b.Job = func(ctx context.Context) error {
		rows, err := engine.CollectHere(ctx, d.Op, in)
		if err != nil {
			return err
		}
		prefix := d.keyPrefix(b.Time)
		send := func(ctx context.Context, i int) error {
			return d.send(ctx, prefix+strconv.Itoa(i), in.Type.At(rows, i))
		}
		reasons := make([]string, rows.Len) // of the rows that are refused
		err = d.each(ctx, rows.Len, send, func(i int, err error) error {
			if !d.Op.Tolerating() {
				return fmt.Errorf("the row with the key %s%d: %w", prefix, i, err)
			}
			reasons[i] = reasonOf(err)
			return nil
		})
		reject := rejects.Begin(&engine.Task{}, 0)
		for i, reason := range reasons {
			if reason != "" {
				reject.SetAside(in.Type.At(rows, i), reason)
			}
		}
		return err
	}
	return nil, nil
}

// keyPrefix names batch t of this output. A batch that a savepoint has handed on keeps the keys of its first job.
func (d *deliverer) keyPrefix(t graph.Time) string {
	manifest := &d.outside.Plan.Manifest
	job := manifest.Job
	for _, ancestor := range slices.Backward(manifest.Ancestors) {
		if t <= ancestor.Logged {
			job = ancestor.Job
		}
	}
	digest := sha256.Sum256([]byte(job + "\n" + d.outside.Plan.OutputName(d.Op.Name)))
	return fmt.Sprintf("%x-%d-", digest[:8], t)
}
