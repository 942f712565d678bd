package eventtime

import (
	"errors"
	"slices"
	"time"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/agenda"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// ProcessOption is a setting of [Process].
type ProcessOption func(*processSettings)

type processSettings struct{ expiry *time.Duration }

// WithExpiry removes a key's state once the watermark is d past the key's latest record. Its timers stay. By
// default state stays until it is removed.
func WithExpiry(d time.Duration) ProcessOption { return func(s *processSettings) { s.expiry = &d } }

var errNoTimerFunction = errors.New("a timer is due, but Process was given no function for timers")

// Process calls onRecord for each record, in the order of its source, and onTimer for each timer that
// fires. onTimer may be nil if no timer is set.
//
// A timer fires once, also across a restart, and after its batch's records. A key's event timers fire in
// order of time, and then its batch timers. One that onTimer sets can fire in the same batch only if it
// is of the same kind and later. Timers are found by a scan of the key's, so keep each key to a few.
func Process[T any, K comparable, S, U any](s *Stream[T], key func(T) K,
	onRecord func(k *Keyed[K, S, U], record T), onTimer func(k *Keyed[K, S, U], timer Timer), options ...ProcessOption,
) *Stream[U] {
	var settings processSettings
	for _, option := range options {
		option(&settings)
	}
	p := &processor[T, K, S, U]{onRecord: onRecord, onTimer: onTimer, detach: clone.Value[S]()}
	o := newOperator("Process", p.open, &s.flow)
	n := o.node
	if settings.expiry != nil {
		p.expiry = length(n, "WithExpiry", *settings.expiry, time.Millisecond)
	}
	n.Sends = engine.Shufflable[K, timed[T]]
	n.Keep("state", &p.table)
	n.Outlook = func(r *graph.Run, t graph.Time) (all actors.Outlook) {
		for _, part := range o.parts {
			if part != nil && part.batchTimers.Next() != agenda.None {
				justBefore := graph.Time((part.batchTimers.Next() - 1) / int64(time.Millisecond))
				all = graph.Merge(all, actors.Outlook{Due: r.Next(max(t, justBefore), n.Step)})
			}
		}
		return all
	}
	o.stream.Compute(func(b *graph.Batch) (*engine.Data[timed[U]], error) {
		return o.run(b, feed(o, keyed(n.Op, s, key), func(part *processPart[T, K, S, U], chunk []engine.Pair[K, timed[T]], out *emitter[U]) {
			part.take(b, chunk, out)
		})), nil
	})
	return o.Stream
}

// processor is what the partitions of a Process share.
type processor[T any, K comparable, S, U any] struct {
	onRecord func(*Keyed[K, S, U], T)
	onTimer  func(*Keyed[K, S, U], Timer)
	expiry   int64     // 0 for none
	detach   func(S) S // nil if an S can pin no block
	table    state.Keyed[K, keyEntry[S]]
}

type processPart[T any, K comparable, S, U any] struct {
	*processor[T, K, S, U]
	keys                     *state.Part[K, keyEntry[S]]
	eventTimers, batchTimers agenda.Agenda // each key's next; expiry counts as an event timer
	call                     Keyed[K, S, U]
	entries                  []int32
}

func (p *processor[T, K, S, U]) open(partition int) *processPart[T, K, S, U] {
	part := &processPart[T, K, S, U]{processor: p, keys: p.table.Part(partition)}
	part.call.fresh = engine.Copier[U]() // a result must share nothing that can change with the state
	for i := range part.keys.All() {
		part.schedule(i)
	}
	return part
}

func (p *processPart[T, K, S, U]) take(b *graph.Batch, chunk []engine.Pair[K, timed[T]], out *emitter[U]) {
	k := &p.call
	k.batch, k.firing, k.out = b.At(), nil, out
	p.entries = state.InsertAll(p.keys, chunk, p.entries[:0])
	for n, i := range p.entries {
		r := &chunk[n].Value
		k.key, k.entry, k.at = p.keys.Key(int(i)), p.keys.Edit(int(i)), r.At
		k.entry.Latest = max(k.entry.Latest, r.At)
		p.onRecord(k, r.Value)
		p.eventTimers.Touch(int(i))
	}
}

func (p *processPart[T, K, S, U]) Settle(b *graph.Batch, m marks, out *emitter[U]) {
	k, now := &p.call, b.At().UnixNano()
	k.batch, k.marks, k.out = b.At(), m, out
	for i := range p.batchTimers.Due(now) {
		p.eventTimers.Touch(i)
	}
	for i := range p.eventTimers.Due(m.after) {
		k.key, k.entry = p.keys.Key(i), p.keys.Edit(i)
		p.fire(false, m.after)
		p.expire(m.after)
		p.fire(true, now)
		for j := range k.entry.Timers {
			k.entry.Timers[j].Held = false
		}
		if m.after == watermark.Forever {
			k.entry.Timers = slices.DeleteFunc(k.entry.Timers, func(t timer) bool { return !t.Batch })
		}
		if p.detach != nil {
			k.entry.State = p.detach(k.entry.State)
		}
		p.schedule(i)
	}
	k.entry, k.out = nil, nil
}

// fire fires the current key's timers of one kind up to a time.
func (p *processPart[T, K, S, U]) fire(batch bool, upTo int64) {
	k := &p.call
	for {
		j := k.entry.earliest(batch)
		if j < 0 || k.entry.Timers[j].At > upTo {
			return
		}
		if p.onTimer == nil {
			k.out.err = errNoTimerFunction
			return
		}
		t := k.entry.Timers[j]
		k.entry.Timers, k.firing = slices.Delete(k.entry.Timers, j, j+1), &t
		switch {
		case !batch:
			k.at = max(t.At, k.marks.before)
			p.expire(t.At - 1)
		case k.marks.before == watermark.Never:
			k.at = upTo
		default:
			k.at = k.marks.before
		}
		p.onTimer(k, Timer{Name: t.Name, Time: instant(t.At)})
	}
}

// expire removes the current key's state if it is due by mark.
func (p *processPart[T, K, S, U]) expire(mark int64) {
	if p.expiry > 0 && p.call.entry.Latest+p.expiry <= mark {
		p.call.Remove()
	}
}

// schedule notes when key i is next due, and deletes it if it holds nothing.
func (p *processPart[T, K, S, U]) schedule(i int) {
	entry := p.keys.Value(i)
	next := entry.next(false)
	if p.expiry > 0 && entry.Exists {
		next = min(next, entry.Latest+p.expiry)
	}
	p.eventTimers.Set(i, next)
	p.batchTimers.Set(i, entry.next(true))
	if !entry.Exists && len(entry.Timers) == 0 {
		p.keys.Delete(i)
	}
}

// earliest returns the index of the first timer of a kind that is not held, or -1.
func (e *keyEntry[S]) earliest(batch bool) int {
	first := -1
	for j, t := range e.Timers {
		if t.Batch == batch && !t.Held && (first < 0 || t.At < e.Timers[first].At) {
			first = j
		}
	}
	return first
}

func (e *keyEntry[S]) next(batch bool) int64 {
	if j := e.earliest(batch); j >= 0 {
		return e.Timers[j].At
	}
	return agenda.None
}
