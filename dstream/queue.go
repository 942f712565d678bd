package dstream

import (
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
)

// Queue returns a stream for tests that has the given batches, one at each tick, and empty ones after
// them. They must not change. With a checkpoint, a restart goes on from its place in the queue. To add
// records while the job runs, use [NewPush].
func Queue[T any](c *Context, batches ...[]T) *DStream[T] {
	const key = "next"
	out, position := graph.NewStream[T](c.graph(), "Queue"), new(state.Shared[string, int])
	out.Node().Keep("position", position)
	out.Compute(func(b *graph.Batch) (*engine.Data[T], error) {
		next, _ := position.Get(key)
		if next >= len(batches) {
			return engine.FromSlice[T](b.Env, nil), nil
		}
		position.Set(key, next+1)
		b.Supply(out.Node(), int64(len(batches[next])))
		return engine.FromSlice(b.Env, batches[next]), nil
	})
	return wrap(out)
}
