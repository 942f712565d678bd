package eventtime

import (
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/watermark"
)

// Keyed is one key's state of type S and its timers, and takes results of type U, for the length of one
// call of a [Process] function.
type Keyed[K comparable, S, U any] struct {
	key   K
	entry *keyEntry[S]
	at    int64 // the event time of the call
	marks marks
	batch time.Time
	// firing is the timer of the call, or nil for a record.
	firing *timer
	out    *emitter[U]
	fresh  func(U) U
}

// Timer is a timer that has fired.
type Timer struct {
	Name string
	Time time.Time // what it was set for, in UTC
}

// keyEntry is what is stored for a key.
type keyEntry[S any] struct {
	State  S
	Exists bool
	Latest int64 // the event time that expiry counts from
	Timers []timer
}

type timer struct {
	Name  string
	At    int64
	Batch bool // At is a batch time
	Held  bool `cbor:"-"` // not to fire in this batch
}

// Key returns the key.
func (k *Keyed[K, S, U]) Key() K { return k.key }

// Get returns the state, or the zero value and false if the key has none.
func (k *Keyed[K, S, U]) Get() (S, bool) { return k.entry.State, k.entry.Exists }

// Update sets the state.
func (k *Keyed[K, S, U]) Update(state S) {
	if !k.entry.Exists {
		k.entry.Latest = k.at
	}
	k.entry.State, k.entry.Exists = state, true
}

// Remove deletes the state. Timers stay.
func (k *Keyed[K, S, U]) Remove() { k.entry.State, k.entry.Exists = *new(S), false }

// Emit puts out a result, with the event time that [Keyed.Time] gives.
func (k *Keyed[K, S, U]) Emit(result U) { *k.out.add(k.at) = k.fresh(result) }

// Time returns the event time of the call: the record's or the event timer's, but never before the
// watermark with which the batch began. For a batch timer it is that watermark or, until there is one,
// the batch's time.
func (k *Keyed[K, S, U]) Time() time.Time { return instant(k.at) }

// BatchTime returns the time of the batch.
func (k *Keyed[K, S, U]) BatchTime() time.Time { return k.batch }

// SetEventTimer sets the key's timer of that name, in place of any that it has, to fire when the
// watermark reaches at. The end of the input fires it too.
func (k *Keyed[K, S, U]) SetEventTimer(name string, at time.Time) { k.set(name, at, false) }

// SetBatchTimer sets the key's timer of that name, in place of any that it has, to fire in the first
// batch whose time is at or after at, whether or not records arrive. The end of the input does not fire it.
func (k *Keyed[K, S, U]) SetBatchTimer(name string, at time.Time) { k.set(name, at, true) }

// CancelTimer removes the key's timer of that name, if it has one.
func (k *Keyed[K, S, U]) CancelTimer(name string) {
	k.entry.Timers = slices.DeleteFunc(k.entry.Timers, func(t timer) bool { return t.Name == name })
}

func (k *Keyed[K, S, U]) set(name string, at time.Time, batch bool) {
	const limit = maxSeconds * int64(time.Second)
	t := timer{Batch: batch}
	var ok bool
	if t.At, ok = nanos(at); !ok {
		if t.At = limit; at.Unix() < 0 {
			t.At = -limit
		}
	}
	if by := k.firing; by != nil {
		// A chain of timers must end: within a batch it has to move on in one kind of time, and at
		// the end of the input it stops at the last record.
		t.Held = by.Batch != batch || t.At <= by.At || !batch && k.marks.after == watermark.Forever && t.At > k.marks.latest
	}
	timers := k.entry.Timers
	if i := slices.IndexFunc(timers, func(t timer) bool { return t.Name == name }); i >= 0 {
		t.Name = timers[i].Name
		timers[i] = t
	} else {
		t.Name = strings.Clone(name)
		k.entry.Timers = append(timers, t)
	}
}
