package engine

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// On says that the user's function is about to get record n of the chunk that the operator is taking in. A panic
// then names that record. If the operator has a policy, the record is set aside and Take is called with
// the rest of the chunk, so its tables must be in order at each such call.
func (e *Emitter) On(n int) { e.record = n }

// takeChunk calls Take, and deals with its panics.
func (k Keyed) takeChunk(p, input int, chunk raw.Slice, out *Emitter, reject Reject) {
	typ, trace := k.Inputs[input].Type, out.task.trace
	take := func() (failure *caught) {
		defer func() {
			if value := recover(); value != nil {
				failure = k.Op.catch(value, reject != nil && out.record >= 0)
			}
		}()
		out.record = -1
		out.task.Enter(k.Op)
		k.Take(p, input, chunk, out)
		return nil
	}
	for chunk.Len > 0 {
		failure := take()
		switch {
		case failure == nil:
			return
		case out.record < 0:
			out.Fail(failure.on(k.Op, ""))
			return
		}
		record := typ.At(chunk, out.record)
		if reject == nil {
			out.Fail(failure.on(k.Op, Describe(typ, record, trace.Of(typ, record))))
			return
		}
		reject(trace, record, PanicReason(failure.value))
		chunk = typ.Cut(chunk, out.record+1, chunk.Len)
	}
}

// blameKey calls settle, and has a panic in it name the key that it was about.
func (e *Emitter) blameKey(key *table.Key, settle func(*Emitter)) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		op, culprit := e.task.op, ""
		if op == e.op && !e.about.IsNil() {
			culprit = keyPosition(key.Type, e.about).String()
		}
		e.Fail(op.catch(value, false).on(op, culprit))
	}()
	settle(e)
}

// blame calls f, and has a panic of the combining's function name the key that it was folding.
func (c combiner) blame(t *Task, tab *table.Combiner, f func(*table.Combiner) error) (err error) {
	defer func() {
		value := recover()
		if value == nil {
			return
		}
		culprit := ""
		if key := tab.Folding(); t.op == c.op && !key.IsNil() && c.in.env.inJob() {
			culprit = keyPosition(c.Key.Type, key).String()
		}
		err = t.op.catch(value, false).on(t.op, culprit)
	}()
	return f(tab)
}

// Try calls f, and returns the reason if the operator's own function panics in it. A panic of a later operator,
// to which f has handed results, goes on.
func (e *Emitter) Try(f func()) (reason string, panicked bool) {
	defer func() {
		if e.task.op != e.op {
			return
		}
		if value := recover(); value != nil {
			passOn(value)
			reason, panicked = PanicReason(value), true
		}
	}()
	f()
	return "", false
}

// Rejecter returns the function that takes the rejects of partition p, for the task that e belongs to.
func (e *Emitter) Rejecter(s *RejectStage, p int) Reject { return s.Begin(e.task, p) }

// SetAside counts a call that has panicked while the operator settles. record is of the type of that input, and
// where says what the call was about. The operator must be [Keyed.Holding], and set records aside.
func (e *Emitter) SetAside(input int, record raw.Ref, where, reason string) {
	at := func(int) Position { return Position{Name: func(int) string { return where }} }
	e.held[input](Trace{raw.Column{First: record, Len: 1, Stride: 1}, at}, record, reason)
}
