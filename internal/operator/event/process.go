package event

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// Processor is the user's functions for a Process, and its settings.
type Processor struct {
	Keyer         Keyer
	Entry, Result *raw.Type
	OnRecord      func(c *Call, record raw.Ref)
	OnTimer       func(c *Call, name string, at time.Time) // may be nil
	Expiry        *time.Duration                           // nil for none
}

var errNoTimerFunction = errors.New("a timer is due, but Process was given no function for timers")

// Add adds the operator.
func (u Processor) Add(in *graph.Vertex) *graph.Vertex {
	edge, pair := u.Keyer.edge(in)
	spec := graph.Spec{
		Kind: "Process", Type: timedOf(u.Result), Inputs: []graph.Edge{edge},
		Tables: []state.Spec{{Name: "state", Key: u.Keyer.key, Value: u.Entry}},
	}
	var expiry int64
	if u.Expiry != nil {
		expiry = length(&spec, "WithExpiry", *u.Expiry, time.Millisecond)
	}
	spec.New = func(ctx context.Context, c *graph.Context) (graph.Operator, error) {
		held := u.Entry.Field("State").Type
		k, err := newKeyed(ctx, c, u.Keyer.key, func(p int) partition {
			own := &processPart{
				user: u, expiry: expiry, pair: pair, notesAt: u.Entry.Field("entryNotes").Offset, detach: clone.Value(held),
				keys: c.Tables["state"].(*state.Keyed).Part(p),
				call: Call{stateType: held, valueAt: c.Type.Field("Value").Offset, fresh: clone.Mutable(u.Result)},
			}
			own.eventTimers = own.keys.NewAgenda(own.nextEvent)
			own.batchTimers = own.keys.NewAgenda(func(i int) int64 { return own.notes(i).next(true) })
			own.wanted = own.keys.NewAgenda(func(i int) int64 { return own.notes(i).nextWanted() })
			return own
		})
		return process{k}, err
	}
	return graph.Add(spec)
}

type process struct{ *keyed }

// nextWanted returns the time of the first batch timer on this node for which a missed tick is run.
func (p process) nextWanted() int64 {
	next := int64(state.Never)
	for _, own := range p.parts {
		if own != nil {
			next = min(next, own.(*processPart).wanted.Next())
		}
	}
	return next
}

func (p process) Build(b *graph.Batch) (*engine.Data, error) {
	b.Fresh = b.Fresh || !b.Backlog && p.nextWanted() <= b.At().UnixNano()
	return p.keyed.Build(b)
}

// Outlook implements [graph.Scheduler].
func (p process) Outlook(after graph.Moment) graph.Outlook {
	next := p.nextWanted()
	if next == state.Never || after.Backlog {
		return graph.Outlook{}
	}
	wait := max(graph.Time((next-1)/int64(time.Millisecond))-after.Time, 0)
	return graph.Outlook{Wanted: after.Next(after.Tick+wait, p.Step)}
}

type processPart struct {
	user    Processor
	expiry  int64 // 0 for none
	pair    keyedRecord
	notesAt uintptr
	detach  clone.Func

	keys *state.Part
	// These have each key's next timer of a kind. Expiry counts as an event timer.
	eventTimers, batchTimers, wanted *state.Agenda
	call                             Call
	entries                          []int32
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

func (p *processPart) take(now *graph.Moment, _ int, chunk raw.Slice, out *engine.Emitter) {
	c := &p.call
	c.now, c.firing, c.out = now, nil, out
	p.entries = p.keys.InsertAll(p.pair.Column(chunk, 0), p.entries[:0])
	for n, i := range p.entries {
		pair := p.pair.At(chunk, n)
		p.turnTo(int(i))
		c.at = p.pair.at(pair)
		c.notes.Latest = max(c.notes.Latest, c.at)
		p.user.OnRecord(c, p.pair.value.In(pair))
		p.keys.Touch(int(i))
	}
}

func (p *processPart) settle(now *graph.Moment, m marks, out *engine.Emitter) {
	c, batchTime := &p.call, now.At().UnixNano()
	c.now, c.marks, c.out = now, m, out
	if now.Backlog {
		batchTime = watermark.Never // the record that would put a timer off may be in it
	}
	p.batchTimers.Wake(batchTime)
	p.eventTimers.Wake(m.after)
	for i := range p.keys.Touched() {
		p.turnTo(i)
		out.About(c.key)
		p.fire(false, m.after)
		p.expire(m.after)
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
	for {
		j := c.notes.earliest(batch)
		if j < 0 || c.notes.Timers[j].At > upTo {
			return
		}
		if p.user.OnTimer == nil {
			c.out.Fail(errNoTimerFunction)
			return
		}
		t := c.notes.Timers[j]
		c.notes.Timers, c.firing = slices.Delete(c.notes.Timers, j, j+1), &t
		switch {
		case !batch:
			c.at = max(t.At, c.marks.before)
			p.expire(t.At - 1)
		case c.marks.before == watermark.Never:
			c.at = upTo
		default:
			c.at = c.marks.before
		}
		p.user.OnTimer(c, t.Name, instant(t.At))
	}
}

// expire removes the current key's state if it is due by mark.
func (p *processPart) expire(mark int64) {
	if p.expiry > 0 && p.call.notes.Latest+p.expiry <= mark {
		p.call.Remove()
	}
}
