package event

import (
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// processPart holds the state and the timers of one partition's keys.
type processPart struct {
	processing
	owner  *process
	detach clone.Func

	keys *state.Part
	// These have each key's next timer of a kind. Expiry counts as an event timer.
	eventTimers, batchTimers, wanted *state.Agenda
	call                             Call
	entries                          []int32

	// These are for time order, which ordered.go has.
	waiting []*waiting // by input
	reached int64      // the time of the current key's last call
}

func (p *processPart) notes(i int) *entryNotes {
	return raw.At[entryNotes](p.keys.Value(i).Add(p.notesAt))
}

func (p *processPart) nextEvent(i int) int64 {
	notes := p.notes(i)
	if p.expiry > 0 && notes.Exists {
		return min(notes.next(false), notes.Latest+p.expiry)
	}
	return notes.next(false)
}

// turnTo makes key i that of the next calls.
func (p *processPart) turnTo(i int) {
	p.call.key, p.call.state, p.call.notes = p.keys.Key(i), p.keys.Edit(i), p.notes(i)
}

func (p *processPart) take(now *graph.Moment, input int, chunk raw.Slice, out *engine.Emitter) {
	if p.user.Ordered {
		p.waiting[input].take(chunk)
		return
	}
	c, pairs := &p.call, p.pairs[input]
	c.now, c.marks, c.out = now, p.owner.last, out
	c.scope.Begin(now)
	p.entries = p.keys.InsertAll(pairs.Column(chunk, 0), p.entries[:0])
	for n, i := range p.entries {
		pair := pairs.At(chunk, n)
		p.turnTo(int(i))
		p.keys.Touch(int(i))
		out.On(n)
		p.callFor(input, pairs.at(pair), pairs.value.In(pair))
	}
}

// callFor calls the user's function for a record of the current key.
func (p *processPart) callFor(input int, at int64, record raw.Ref) {
	c := &p.call
	c.at, c.firing, c.notes.Latest = at, nil, max(c.notes.Latest, at)
	p.user.Inputs[input].OnRecord(c, record)
}

func (p *processPart) settle(now *graph.Moment, m marks, out *engine.Emitter) {
	c, batchTime, upTo := &p.call, now.At().UnixNano(), m.after
	c.now, c.marks, c.out = now, m, out
	c.scope.Begin(now)
	if now.Backlog {
		batchTime = watermark.Never // the record that would put a timer off may be in it
	}
	if p.user.Ordered {
		upTo = complete(m.after)
		p.wakeWaiting(upTo)
	}
	p.batchTimers.Wake(batchTime)
	p.eventTimers.Wake(upTo)
	for i := range p.keys.Touched() {
		p.turnTo(i)
		out.About(c.key)
		p.reached = watermark.Never
		if p.user.Ordered {
			p.replay(upTo)
		}
		p.fire(false, upTo)
		if upTo != watermark.Forever || !p.user.deduplicates { // a later run may find more input, with the same ids
			p.expire(upTo)
		}
		p.fire(true, batchTime)
		for j := range c.notes.Timers {
			c.notes.Timers[j].Held = false
		}
		if m.after == watermark.Forever {
			c.notes.Timers = slices.DeleteFunc(c.notes.Timers, func(t timer) bool { return !t.Batch })
		}
		if !c.notes.Exists && len(c.notes.Timers) == 0 {
			p.keys.Delete(i)
			continue
		}
		p.detach.One(c.state)
		p.eventTimers.Set(i, p.nextEvent(i))
		p.batchTimers.Set(i, c.notes.next(true))
		p.wanted.Set(i, c.notes.nextWanted())
	}
	c.key, c.state, c.notes, c.out = raw.Ref{}, raw.Ref{}, nil, nil
}

// fire fires the current key's timers of one kind up to a time.
func (p *processPart) fire(batch bool, upTo int64) {
	c := &p.call
	for stalls := 0; ; {
		j := c.notes.earliest(batch)
		if j < 0 || c.notes.Timers[j].At > upTo {
			return
		}
		if p.user.OnTimer == nil {
			c.fail(errNoTimerFunction)
			return
		}
		t := c.notes.Timers[j]
		c.notes.Timers, c.firing = slices.Delete(c.notes.Timers, j, j+1), &t
		switch {
		case !batch && p.user.Ordered:
			stalls++
			if t.At > p.reached {
				stalls, p.reached = 0, t.At
			}
			if stalls > maxStalls {
				c.fail(errStalled)
				return
			}
			c.at = max(p.reached, c.marks.before)
			p.expire(t.At - 1)
		case !batch:
			c.at = max(t.At, c.marks.before)
			p.expire(t.At - 1)
		case c.marks.before == watermark.Never:
			c.at = upTo
		default:
			c.at = c.marks.before
		}
		if !p.tolerating() {
			p.user.OnTimer(c, t.Name, instant(t.At))
			continue
		}
		reason, panicked := c.out.Try(func() { p.user.OnTimer(c, t.Name, instant(t.At)) })
		if panicked {
			p.pairs[0].setAside(c.out, 0, c.key, raw.Ref{}, t.Name, reason)
		}
	}
}

// tolerating reports whether a call that panics while the operator settles is set aside.
func (p *processPart) tolerating() bool { return p.owner.holds && p.call.op.Tolerating() }

// expire removes the current key's state if it is due by mark.
func (p *processPart) expire(mark int64) {
	if p.expiry > 0 && p.call.notes.Latest+p.expiry <= mark {
		p.call.Remove()
	}
}
