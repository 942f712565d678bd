package eventtime

import (
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/operator/event"
)

// Keyed is one key's state of type S and its timers, and takes results of type U, for the length of one
// call of a [Process] function.
type Keyed[K comparable, S, U any] struct {
	_    [0]func(K, S, U)
	call event.Call
}

// Timer is a timer that has fired.
type Timer struct {
	Name string
	Time time.Time // what it was set for, in UTC
}

// Key returns the key.
func (k *Keyed[K, S, U]) Key() K { return *raw.At[K](k.call.Key()) }

// Get returns the state, or the zero value and false if the key has none.
func (k *Keyed[K, S, U]) Get() (S, bool) {
	state, exists := k.call.State()
	return *raw.At[S](state), exists
}

// Update sets the state.
func (k *Keyed[K, S, U]) Update(state S) { *raw.At[S](k.call.Update()) = state }

// Remove deletes the state. Timers stay.
func (k *Keyed[K, S, U]) Remove() { k.call.Remove() }

// Scope implements [dstream.Scoped].
func (k *Keyed[K, S, U]) Scope() *dstream.Scope { return (*dstream.Scope)(k.call.Scope()) }

// Emit puts out a result, with the event time that [Keyed.Time] gives.
func (k *Keyed[K, S, U]) Emit(result U) {
	place, fresh := k.call.Emit()
	*raw.At[U](place) = result
	fresh.One(place)
}

// EmitAt puts out a result with the given event time. If that is behind the watermark, later operators
// judge the result as they do a late record.
func (k *Keyed[K, S, U]) EmitAt(at time.Time, result U) {
	place, fresh := k.call.EmitAt(at)
	*raw.At[U](place) = result
	fresh.One(place)
}

// Watermark returns the watermark with which the batch began, or the zero time if there was none. For an
// event timer, and [WithTimeOrder] for a record that is not late, it has moved on to the time of the call.
// So a record is late exactly if [Keyed.Time] is before it.
func (k *Keyed[K, S, U]) Watermark() time.Time { return k.call.Watermark() }

// Time returns the event time of the call. That is the record's, or the event timer's but never before
// the watermark with which the batch began. For a batch timer it is that watermark or, until there is one,
// the batch's time.
func (k *Keyed[K, S, U]) Time() time.Time { return k.call.Time() }

// BatchTime returns the time of the batch.
func (k *Keyed[K, S, U]) BatchTime() time.Time { return k.call.BatchTime() }

// SetEventTimer sets the key's timer of that name, in place of any that it has, to fire when the
// watermark reaches at or, [WithTimeOrder], has passed it. The end of the input fires it too.
func (k *Keyed[K, S, U]) SetEventTimer(name string, at time.Time) { k.call.SetTimer(name, at, false) }

// SetBatchTimer sets the key's timer of that name, in place of any that it has, to fire in the first
// batch whose time is at or after at, whether or not records arrive. The end of the input does not fire it.
// After downtime it waits until the input from that time has been read.
func (k *Keyed[K, S, U]) SetBatchTimer(name string, at time.Time) { k.call.SetTimer(name, at, true) }

// CancelTimer removes the key's timer of that name, if it has one.
func (k *Keyed[K, S, U]) CancelTimer(name string) { k.call.CancelTimer(name) }

func (k *Keyed[K, S, U]) running() *event.Call { return &k.call }

// SideOutput is a further output of a [Process], with a type of its own. Declare one as a variable, and
// pass its address to [WithSideOutput].
type SideOutput[T any] struct {
	_    [0]*T
	side event.Side
}

// WithSideOutput lets the functions of one Process emit to side. It may be given for several.
func WithSideOutput[T any](side *SideOutput[T]) ProcessOption {
	side.side.Type = raw.TypeFor[T]()
	return withSide(&side.side)
}

func withSide(side *event.Side) ProcessOption {
	return func(s *processSettings) { *s.sides = append(*s.sides, side) }
}

// Emit puts out a record with the event time of the call. k is the [Keyed] that the function was given.
func (s *SideOutput[T]) Emit(k interface{ running() *event.Call }, record T) {
	k.running().EmitTo(&s.side, raw.RefOf(&record))
}

// Stream returns the records that are emitted. It panics if no Process has been given s yet.
func (s *SideOutput[T]) Stream() *Stream[T] {
	if s.side.Vertex == nil {
		panic("eventtime: a SideOutput has no stream until a Process has been given it with WithSideOutput")
	}
	return &Stream[T]{vertex: s.side.Vertex}
}
