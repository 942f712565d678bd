package event

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/collection"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/internal/watermark"
)

// Entry is what a Process stores for a key.
type Entry[S any] struct {
	State S
	entryNotes
}

type entryNotes struct {
	Exists bool
	Latest int64 // the event time that expiry counts from
	Timers []timer
}

type timer struct {
	Name  string
	At    int64
	Batch bool // At is a batch time
	Held  bool `cbor:"-"` // not to fire in this batch
	Echo  bool `cbor:"-"` // set while catching up, so no missed tick is run for its sake
}

// earliest returns the index of the first timer of a kind that is not held, or -1.
func (e *entryNotes) earliest(batch bool) int {
	first := -1
	for j, t := range e.Timers {
		if t.Batch == batch && !t.Held && (first < 0 || t.At < e.Timers[first].At) {
			first = j
		}
	}
	return first
}

func (e *entryNotes) next(batch bool) int64 {
	if j := e.earliest(batch); j >= 0 {
		return e.Timers[j].At
	}
	return state.Never
}

// nextWanted returns the time of the first batch timer that is no echo.
func (e *entryNotes) nextWanted() int64 {
	next := int64(state.Never)
	for _, t := range e.Timers {
		if t.Batch && !t.Echo {
			next = min(next, t.At)
		}
	}
	return next
}

// Call is what an eventtime.Keyed is: one key, for the length of one call of the user's function.
type Call struct {
	key, state raw.Ref
	stateType  *raw.Type
	scope      *collection.Scope // nil without collections
	notes      *entryNotes
	at         int64 // the event time of the call
	marks      marks
	now        *graph.Moment
	firing     *timer // nil for a record
	out        *engine.Emitter
	op         *engine.Op
	outputs    *outputs
	ordered    bool       // calls come in order of time
	fresh      clone.Func // a result must share nothing that can change with the state
}

// fail ends the job with an error of the operator.
func (c *Call) fail(err error) { c.out.Fail(c.op.Errorf("%w", err)) }

// Key returns the key.
func (c *Call) Key() raw.Ref { return c.key }

// Scope returns the key's collections.
func (c *Call) Scope() *collection.Scope {
	c.scope.TurnTo(c.key)
	return c.scope
}

// State returns the state, which is zero unless it exists.
func (c *Call) State() (current raw.Ref, exists bool) { return c.state, c.notes.Exists }

// Update returns the state for setting.
func (c *Call) Update() raw.Ref {
	if !c.notes.Exists {
		c.notes.Latest, c.notes.Exists = c.at, true
	}
	return c.state
}

// Remove deletes the state.
func (c *Call) Remove() {
	c.stateType.Zero(c.state)
	c.notes.Exists = false
}

// Emit returns the place of a result, and what the caller must apply to it once it is set.
func (c *Call) Emit() (result raw.Ref, fresh clone.Func) {
	return add(c.out, c.at, c.outputs.value.Offset), c.fresh
}

// EmitAt is Emit for a result with another event time.
func (c *Call) EmitAt(at time.Time) (result raw.Ref, fresh clone.Func) {
	exact, ok := nanos(at)
	if !ok {
		exact = c.at
		c.fail(fmt.Errorf("EmitAt was given %v, which is no event time; use one in the years 1824 to 2115", at))
	}
	// Results keep the order of their calls.
	timed := c.out.AddAt(c.at)
	*raw.At[int64](timed) = exact
	return c.outputs.value.In(timed), c.fresh
}

// Watermark returns how far event time has come for the call.
func (c *Call) Watermark() time.Time {
	switch {
	case c.firing != nil && !c.firing.Batch:
		return instant(c.at)
	case c.firing == nil && c.ordered:
		return instant(max(c.at, c.marks.before))
	}
	return markTime(c.marks.before)
}

// Time returns the event time of the call.
func (c *Call) Time() time.Time { return instant(c.at) }

// BatchTime returns the time of the batch.
func (c *Call) BatchTime() time.Time { return c.now.At() }

// CancelTimer removes a timer.
func (c *Call) CancelTimer(name string) {
	c.notes.Timers = slices.DeleteFunc(c.notes.Timers, func(t timer) bool { return t.Name == name })
}

// SetTimer sets a timer in batch time or in event time.
func (c *Call) SetTimer(name string, at time.Time, batch bool) {
	const limit = maxSeconds * int64(time.Second)
	exact, ok := nanos(at)
	t := timer{At: exact, Batch: batch, Echo: c.now.CatchingUp}
	if !ok {
		t.At = limit * int64(cmp.Compare(at.Unix(), 0))
	}
	t.Held = c.firing != nil && c.holds(t)
	timers := c.notes.Timers
	if i := slices.IndexFunc(timers, func(t timer) bool { return t.Name == name }); i >= 0 {
		t.Name = timers[i].Name
		timers[i] = t
	} else {
		t.Name = strings.Clone(name)
		c.notes.Timers = append(timers, t)
	}
}

// holds reports whether a timer that the firing one sets must wait for the next batch. A chain of timers
// must end: within a batch it has to move on in one kind of time, and at the end of the input it stops at
// the last record.
func (c *Call) holds(t timer) bool {
	by, ended := c.firing, c.marks.after == watermark.Forever
	switch {
	case by.Batch != t.Batch:
		return true
	case t.Batch:
		return t.At <= by.At
	case c.ordered: // where batches are cut must not matter, so a chain that stalls is an error instead
		return ended && by.At > c.marks.latest
	}
	return t.At <= by.At || ended && t.At > c.marks.latest
}
