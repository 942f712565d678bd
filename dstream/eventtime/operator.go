package eventtime

import (
	"context"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
)

// partition is the share of an operator's keys that one worker has.
type partition[U any] interface {
	// Settle does what the watermark has made due, after the batch's records have been taken in.
	Settle(b *graph.Batch, m marks, out *emitter[U])
}

// operator runs the partitions of an operator with keyed state. A batch has two steps, since the
// watermark is known only once all its records have been read: take them in, and settle.
type operator[U any, P partition[U]] struct {
	*Stream[U]
	homes []int
	parts []P   // zero where another node is at home
	last  marks // of the latest batch
}

// newOperator adds an operator. At the start of a run, open makes each partition from the loaded state.
func newOperator[U any, P partition[U]](kind string, open func(p int) P, parents ...*flow) *operator[U, P] {
	o := &operator[U, P]{Stream: newStream[U](kind, parents...)}
	o.node.Open = func(ctx context.Context, r *graph.Run) error {
		o.homes, o.parts = r.Env.Spread(r.Env.Parts()), make([]P, r.Env.Parts())
		return r.Env.Each(ctx, o.node.Op, o.homes, func(_ *engine.Task, p int) error {
			o.parts[p] = open(p)
			return nil
		})
	}
	o.onFreeze(func() { o.upstream(func(f *flow) { f.pulled = true }) })
	return o
}

// onFreeze has f called when the graph is complete, if the operator is to run.
func (o *operator[U, P]) onFreeze(f func()) {
	earlier := o.node.Check
	o.node.Check = func() {
		if f(); earlier != nil {
			earlier()
		}
	}
}

// input is one input of an operator in one batch. It puts out results into the buffer of their partition.
type input[U any] = func(ctx context.Context, results []engine.Buffer[timed[U]]) error

// feed returns the input that hands the chunks of d to the partitions of their keys.
func feed[K comparable, V, U any, P partition[U]](o *operator[U, P], d *engine.Data[engine.Pair[K, V]],
	take func(part P, chunk []engine.Pair[K, V], out *emitter[U]),
) input[U] {
	op := o.node.Op
	d = engine.PartitionByKey(op, d)
	return func(ctx context.Context, results []engine.Buffer[timed[U]]) error {
		return d.Each(ctx, op, func(t *engine.Task, p int) error {
			out := &emitter[U]{task: t, op: op, emit: func(chunk []timed[U]) error {
				results[p].Keep(engine.Origin{}, slices.Clone(chunk))
				return nil
			}}
			defer out.flush()
			return d.Scan(t, p, func(chunk []engine.Pair[K, V]) error {
				t.Enter(op, 0)
				take(o.parts[p], chunk, out)
				return nil
			})
		})
	}
}

// keyed pairs the records of s with their keys.
func keyed[K comparable, T any](op *engine.Op, s *Stream[T], key func(T) K) *engine.Data[engine.Pair[K, timed[T]]] {
	return engine.Map(op, s.stream.Data(), func(r timed[T]) engine.Pair[K, timed[T]] {
		return engine.Pair[K, timed[T]]{Key: key(r.Value), Value: r}
	})
}

// run returns the results of a batch. Those of settling go straight on to the next operator.
func (o *operator[U, P]) run(b *graph.Batch, inputs ...input[U]) *engine.Data[timed[U]] {
	early := engine.Stage(b.Env, o.homes, func(ctx context.Context, results []engine.Buffer[timed[U]]) (err error) {
		for _, in := range inputs {
			if err := in(ctx, results); err != nil {
				return err
			}
		}
		o.last, err = o.marks(ctx)
		return err
	})
	return once(&o.flow, b, engine.Narrow(early, func(t *engine.Task, p int, emit engine.Emit[timed[U]]) error {
		if err := early.Scan(t, p, emit); err != nil {
			return err
		}
		out := &emitter[U]{task: t, op: o.node.Op, emit: emit}
		t.Enter(out.op, 0)
		o.parts[p].Settle(b, o.last, out)
		out.flush()
		return out.err
	}))
}

// emitter gathers results into chunks. It keeps the first error, and then drops them.
type emitter[U any] struct {
	task  *engine.Task
	op    *engine.Op
	emit  engine.Emit[timed[U]]
	chunk []timed[U]
	err   error
}

// add returns the place of one more result, which the caller must set.
func (e *emitter[U]) add(at int64) *U {
	if len(e.chunk) == engine.ChunkSize {
		e.flush()
	}
	n := len(e.chunk)
	e.chunk = slices.Grow(e.chunk, 1)[:n+1]
	e.chunk[n].At = at
	return &e.chunk[n].Value
}

func (e *emitter[U]) flush() {
	if e.err == nil {
		e.err = engine.EmitAll(e.task, e.chunk, e.emit)
		e.task.Enter(e.op, 0)
	}
	e.chunk = e.chunk[:0]
}

// copier returns f, or the identity if f is nil, as package clone gives it when there is nothing to copy.
func copier[T any](f func(T) T) func(T) T {
	if f == nil {
		return func(v T) T { return v }
	}
	return f
}
