package engine

import (
	"cmp"
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
)

// A function that takes a whole partition does not say which record it has panicked on. Under a policy it first gets
// the partition as usual. Only if it panics is it given ever smaller parts, and a record is set aside if the
// function panics on that record alone.

// survives calls f, which reads only stored records, and reports whether it returned.
func survives(f func()) (returned bool) {
	defer func() { passOn(recover()) }()
	f()
	return true
}

// only returns the sequence of one chunk.
func only(chunk raw.Slice) Chunks { return func(yield func(raw.Slice) bool) { yield(chunk) } }

// applyTolerating is Apply for an operator with a policy. It holds a partition's results back until the loop is through.
func (l PartitionLoop) applyTolerating(op *Op, d *Data) *Data {
	d = Cache(op, d)
	whole := l.applyPlainly(op, d)
	screened := l.applyPlainly(op, Screen(op, d, func(chunk raw.Slice) {
		scratch := l.Type.New()
		l.Run(only(chunk), func() raw.Ref { return scratch })
	}))
	return Narrow(d, l.Type, func(t *Task, p int, emit Emit) (err error) {
		results := Buffer{typ: l.Type, room: t.room}
		if !survives(func() { err = whole.scanInto(t, op, p, &results) }) {
			return screened.scan(t, p, emit)
		}
		if err != nil {
			return err
		}
		return results.Scan(t, emit)
	})
}

// foreachTolerating is ForeachPartition for an output with a policy. After a panic, the parts that f gets are the delivery.
func foreachTolerating(ctx context.Context, op *Op, d *Data, f func(context.Context, Chunks) error) error {
	d = Cache(op, d)
	rejects := op.Rejecting(d)
	return d.Each(ctx, op, func(t *Task, p int) (err error) {
		if survives(func() { err = feed(t, op, d, p, f) }) {
			return err
		}
		deliver := Loop{Type: d.Type, Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
			if err := f(t.Context, only(chunk)); err != nil {
				panic(Failure{err})
			}
			return dst, chunk.Len
		}}
		parts := &loopPass{Loop: deliver, op: op, in: d.Type, task: t, reject: rejects.Begin(t, p)}
		return cmp.Or(d.scan(t, p, parts.take), context.Cause(t.Context))
	})
}
