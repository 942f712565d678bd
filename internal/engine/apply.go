package engine

import (
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Apply returns what the loop makes of each chunk of d.
func (l Loop) Apply(op *Op, d *Data) *Data {
	d.env.bequeath(op)
	rejects := op.Rejecting(d)
	out := Narrow(d, l.Type, func(t *Task, p int, emit Emit) error {
		pass := &loopPass{Loop: l, op: op, in: d.Type, task: t, emit: emit, reject: rejects.Begin(t, p), inJob: d.env.inJob()}
		pass.locate = pass.position
		return d.scan(t, p, pass.take)
	})
	out.keyed, out.retraceable = d.keyed && l.KeepsKeys, d.retraceable
	return out
}

// loopPass is a loop's work on one partition.
type loopPass struct {
	Loop
	op      *Op
	in      *raw.Type
	task    *Task
	emit    Emit
	reject  Reject // nil if a panic ends the job
	inJob   bool
	locate  func(i int) Position // position, made once
	results raw.Slice

	from Trace     // of the input chunk
	used raw.Slice // the records that results were made of
	ends []int     // for each of them, how many results there are up to its last; empty until it is needed
}

// take hands on the results of a chunk. The loops do not say on which record they have panicked, so under a policy
// it gives them ever fewer records until one is left.
func (l *loopPass) take(chunk raw.Slice) error {
	l.from = l.task.trace
	for width := chunk.Len; chunk.Len > 0; {
		l.task.Enter(l.op)
		next := l.in.Cut(chunk, 0, min(width, chunk.Len))
		used, failure := l.step(&l.results, next)
		switch {
		case failure == nil:
			width = min(2*width, chunk.Len)
		case l.reject == nil:
			return failure.on(l.op, l.culprit(next))
		case next.Len > 1:
			width = next.Len / 2
			continue
		default:
			l.reject(l.from, next.Data, PanicReason(failure.value))
			used, width = 1, 1
		}
		l.used, l.ends, chunk = l.in.Cut(chunk, 0, used), l.ends[:0], l.in.Cut(chunk, used, chunk.Len)
		if l.results.Len == 0 {
			continue
		}
		l.task.SetTrace(l.Type, l.results, l.locate)
		if err := l.emit(l.results); err != nil {
			return err
		}
	}
	return nil
}

// step replaces results by those of the first records of a chunk. After a panic there are none.
func (l *loopPass) step(results *raw.Slice, chunk raw.Slice) (used int, failure *caught) {
	defer func() {
		if value := recover(); value != nil {
			failure = l.op.catch(value, l.reject != nil)
		}
	}()
	*results = l.Type.Grow(results.Emptied(), chunk.Len)
	*results, used = l.Step(*results, chunk)
	return used, nil
}

// culprit describes the first record of a chunk on which the loop panics, or returns "" if it does not again.
func (l *loopPass) culprit(chunk raw.Slice) string {
	for i := 0; i < chunk.Len && l.inJob; i++ {
		one := l.in.Cut(chunk, i, i+1)
		if _, failure := l.step(&l.results, one); failure != nil {
			return Describe(l.in, one.Data, l.from.Of(l.in, one.Data))
		}
	}
	return ""
}

// position returns that of the record which result i was made of. It runs the loop again to learn which that is.
func (l *loopPass) position(i int) Position {
	if len(l.ends) == 0 {
		var scratch raw.Slice
		total := 0
		for n := range l.used.Len {
			_, _ = l.step(&scratch, l.in.Cut(l.used, n, n+1)) // a function that answers otherwise now shows in the total
			total += scratch.Len
			l.ends = append(l.ends, total)
		}
	}
	if l.ends[len(l.ends)-1] != l.results.Len {
		return Position{}
	}
	n, _ := slices.BinarySearch(l.ends, i+1)
	return l.from.Of(l.in, l.in.At(l.used, n))
}

// Screen is for an operator that cannot go on once its function has panicked in the middle of a chunk. It returns
// d without the records on which try panics, if op sets records aside, and otherwise d itself. try does with some
// records what the operator would, but to scratch space.
func Screen(op *Op, d *Data, try func(chunk raw.Slice)) *Data {
	if !op.Tolerating() {
		return d
	}
	return Loop{Type: d.Type, KeepsKeys: true, Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		try(chunk)
		return d.Type.Append(dst, chunk), chunk.Len
	}}.Apply(op, d)
}

// Blaming calls f, which takes in the chunk that t is handing on. If that panics, the error names the first
// record on which try does too.
func Blaming(t *Task, typ *raw.Type, chunk raw.Slice, f func(), try func(chunk raw.Slice)) (err error) {
	defer func() {
		if value := recover(); value != nil {
			probe := loopPass{op: t.op, in: typ, from: t.trace, inJob: true}
			probe.Loop = Loop{Type: typ, Step: func(dst, one raw.Slice) (raw.Slice, int) {
				try(one)
				return dst, 1
			}}
			err = t.op.catch(value, false).on(t.op, probe.culprit(chunk))
		}
	}()
	f()
	return nil
}
