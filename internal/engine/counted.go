package engine

import (
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Counted returns d, with the records that are read from it added to op.Records. A record counts once,
// however often its partition is computed.
func Counted(op *Op, d *Data) *Data {
	if !d.env.Activity.Timed {
		return d
	}
	counted := make([]atomic.Int64, len(d.homes))
	out := Narrow(d, d.Type, func(t *Task, p int, emit Emit) error {
		var read int64
		defer func() { op.Records.Add(raise(&counted[p], read)) }()
		return d.scan(t, p, func(chunk raw.Slice) error {
			read += int64(chunk.Len)
			return emit(chunk)
		})
	})
	out.keyed, out.stored, out.retraceable = d.keyed, d.stored, d.retraceable
	if d.first != nil {
		out.first = func(n int) *Data { return Counted(op, d.first(n)) }
	}
	return out
}

// raise makes mark at least n, and returns by how much it rose.
func raise(mark *atomic.Int64, n int64) int64 {
	for {
		old := mark.Load()
		if n <= old || mark.CompareAndSwap(old, n) {
			return max(n-old, 0)
		}
	}
}
