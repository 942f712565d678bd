package eventtime

import (
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/operator/collection"
	"github.com/millrace/millrace/internal/operator/event"
)

// ProcessOption is a setting of [Process] and [CoProcess].
type ProcessOption func(*processSettings)

type processSettings struct {
	expiry  *time.Duration
	ordered bool
	// The lists are behind pointers, since the released type is comparable.
	sides       *[]*event.Side
	collections *[]*collection.Spec
}

// WithTimeOrder takes each key's records and event timers in order of event time, so that the results do not
// depend on how the records arrive or where batches are cut. A record waits, and is stored, until the
// watermark has passed it; a late one does not wait. Records of one time keep the order of their source, and
// go before the timers of that time. By default a record is taken as it arrives.
func WithTimeOrder() ProcessOption { return func(s *processSettings) { s.ordered = true } }

// WithExpiry removes a key's state once the watermark is d past the key's latest record. Its timers stay. By
// default state stays until it is removed.
func WithExpiry(d time.Duration) ProcessOption { return func(s *processSettings) { s.expiry = &d } }

// WithCollections lets the functions use maps and lists. Each needs a name of its own. Their time to live is in
// batch time; to remove entries in event time, set a timer.
func WithCollections(all ...dstream.Collection) ProcessOption {
	return func(s *processSettings) {
		for _, c := range all {
			*s.collections = append(*s.collections, collection.SpecOf(c))
		}
	}
}

// Process calls onRecord for each record, in the order of its source, and onTimer for each timer that
// fires. onTimer may be nil if no timer is set. With event timers or [WithExpiry], use [WithTimeOrder].
//
// A timer fires once, also across a restart. Without that option it fires after its batch's records: a key's
// event timers in order of time, and then its batch timers. One that onTimer sets can then fire in the same
// batch only if it is of the same kind and later. Timers are found by a scan of the key's, so keep each key
// to a few.
func Process[T any, K comparable, S, U any](s *Stream[T], key func(T) K,
	onRecord func(k *Keyed[K, S, U], record T), onTimer func(k *Keyed[K, S, U], timer Timer), options ...ProcessOption,
) *Stream[U] {
	return process("Process", onTimer, options, processInput(s, key, onRecord))
}

// CoProcess is [Process] for two streams that share each key's state and timers. Its watermark is the lower
// of theirs, as in [Join]. A batch's left records go before its right ones or, [WithTimeOrder], those of
// one time do.
func CoProcess[L, R any, K comparable, S, U any](left *Stream[L], right *Stream[R], leftKey func(L) K, rightKey func(R) K,
	onLeft func(k *Keyed[K, S, U], record L), onRight func(k *Keyed[K, S, U], record R), onTimer func(k *Keyed[K, S, U], timer Timer),
	options ...ProcessOption,
) *Stream[U] {
	return process("CoProcess", onTimer, options, processInput(left, leftKey, onLeft), processInput(right, rightKey, onRight))
}

// processInput and process rely on a Keyed having the layout of its only field.
func processInput[T any, K comparable, S, U any](s *Stream[T], key func(T) K, onRecord func(*Keyed[K, S, U], T)) event.ProcessInput {
	return event.ProcessInput{From: s.vertex, Keyer: event.NewKeyer(key), OnRecord: func(c *event.Call, record raw.Ref) {
		onRecord(raw.At[Keyed[K, S, U]](raw.RefOf(c)), *raw.At[T](record))
	}}
}

func process[K comparable, S, U any](kind string, onTimer func(*Keyed[K, S, U], Timer), options []ProcessOption, inputs ...event.ProcessInput) *Stream[U] {
	p := event.Processor{Kind: kind, Inputs: inputs, Entry: raw.TypeFor[event.Entry[S]](), Result: raw.TypeFor[U]()}
	if onTimer != nil {
		p.OnTimer = func(c *event.Call, name string, at time.Time) {
			onTimer(raw.At[Keyed[K, S, U]](raw.RefOf(c)), Timer{name, at})
		}
	}
	return &Stream[U]{vertex: addProcess(p, options)}
}

func addProcess(p event.Processor, options []ProcessOption) *graph.Vertex {
	settings := processSettings{sides: new([]*event.Side), collections: new([]*collection.Spec)}
	for _, option := range options {
		option(&settings)
	}
	p.Expiry, p.Ordered, p.Sides = settings.expiry, settings.ordered, *settings.sides
	p.Collections = *settings.collections
	return p.Add()
}
