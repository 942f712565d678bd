package eventtime

import (
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/event"
)

// ProcessOption is a setting of [Process].
type ProcessOption func(*processSettings)

type processSettings struct{ expiry *time.Duration }

// WithExpiry removes a key's state once the watermark is d past the key's latest record. Its timers stay. By
// default state stays until it is removed.
func WithExpiry(d time.Duration) ProcessOption { return func(s *processSettings) { s.expiry = &d } }

// Process calls onRecord for each record, in the order of its source, and onTimer for each timer that
// fires. onTimer may be nil if no timer is set.
//
// A timer fires once, also across a restart, and after its batch's records. A key's event timers fire in
// order of time, and then its batch timers. One that onTimer sets can fire in the same batch only if it
// is of the same kind and later. Timers are found by a scan of the key's, so keep each key to a few.
func Process[T any, K comparable, S, U any](s *Stream[T], key func(T) K,
	onRecord func(k *Keyed[K, S, U], record T), onTimer func(k *Keyed[K, S, U], timer Timer), options ...ProcessOption,
) *Stream[U] {
	p := event.Processor{Keyer: event.NewKeyer(key), Entry: raw.TypeFor[event.Entry[S]](), Result: raw.TypeFor[U]()}
	// A Keyed has the layout of its only field.
	p.OnRecord = func(c *event.Call, record raw.Ref) {
		onRecord(raw.At[Keyed[K, S, U]](raw.RefOf(c)), *raw.At[T](record))
	}
	if onTimer != nil {
		p.OnTimer = func(c *event.Call, name string, at time.Time) {
			onTimer(raw.At[Keyed[K, S, U]](raw.RefOf(c)), Timer{name, at})
		}
	}
	return &Stream[U]{vertex: addProcess(s.vertex, p, options)}
}

func addProcess(in *graph.Vertex, p event.Processor, options []ProcessOption) *graph.Vertex {
	var settings processSettings
	for _, option := range options {
		option(&settings)
	}
	p.Expiry = settings.expiry
	return p.Add(in)
}
