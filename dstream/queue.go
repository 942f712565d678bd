package dstream

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator/source"
)

// Queue returns a stream for tests that has the given batches, one at each tick, and empty ones after
// them. They must not change. With a checkpoint, a restart goes on from its place in the queue. To add
// records while the job runs, use [NewPush].
func Queue[T any](c *Context, batches ...[]T) *DStream[T] {
	return wrap[T](source.Queue(c.builder(), raw.TypeFor[T](), raw.As[raw.Slice](raw.Erase(batches))))
}
