package program

import (
	"errors"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/aggregate"
	"github.com/millrace/millrace/dstream/eventtime"
)

// latenessOperators are those that judge late records themselves, or wait to take records in order of time.
var latenessOperators = []operator{
	{"eventtime.Late", shuffles | stateful, lateWindows},
	{"eventtime.CoProcess", shuffles | stateful, coProcess},
	{"eventtime.DeduplicateInOrder", shuffles | stateful, func(b *builder, _ *rows) *rows {
		in, deduplicate := b.withLateRecords(), eventtime.DeduplicateInOrder[Row, string]
		if b.maybe("as they arrive") {
			deduplicate = eventtime.Deduplicate
		}
		unique := deduplicate(in, label, b.duration("horizon", 5, Interval)).Named(b.name())
		return dstream.Map(unique.Records(), scrambled).Union(eventtime.Late(in, unique))
	}},
	{"eventtime.SlidingCount", shuffles | stateful, timed(func(b *builder, s *events) *events {
		slide := b.number("slide", 3)
		windows := eventtime.SlidingCount(slide*b.number("slides", 3), slide)
		return eventtime.Map(eventtime.Reduce(s, b.rekey(), windows, onRows(chain)).Named(b.name()), rowResult)
	})},
	{"eventtime.Union", 0, timed(func(b *builder, s *events) *events {
		good, _ := eventtime.TryMap(b.eventsOf(b.other()), func(r Row) (Row, error) {
			if !keep(r) {
				return r, errors.New("not kept")
			}
			return scrambled(r), nil
		}, dstream.Skip)
		return s.Union(good)
	})},
	{"eventtime.AssignBatchTime", shuffles | stateful, func(b *builder, s *rows) *rows {
		stamped := eventtime.AssignBatchTime(s).Named(b.name())
		sums := eventtime.Summarize(stamped, key, b.eventWindows(), (*summary).add, b.updates()...).Named(b.name())
		b.out.events = eventtime.Map(sums, func(r eventtime.Result[string, summary]) Row {
			return result(r.Key, r.End, Value{N: r.Value.Sum.Value + uint64(r.Value.Sizes.At(0.5))})
		})
		return b.out.events.Records()
	}},
}

type summary struct {
	Sum   aggregate.Sum[uint64]
	Sizes aggregate.Quantiles
}

func (s *summary) add(r Row) {
	s.Sum.Add(r.Value.N)
	s.Sizes.Add(float64(r.Value.N % 100))
}

// withLateRecords assigns times to the input, and lets late rows pass. No later operator is handed these
// events, as a window may not read another's corrections.
func (b *builder) withLateRecords() *events {
	accepted, _ := b.assign(b.in, eventtime.WithLateRecords())
	return accepted
}

func lateWindows(b *builder, _ *rows) *rows {
	in, options := b.withLateRecords(), b.updates()
	if b.maybe("corrected") {
		options = append(options, eventtime.WithAllowedLateness(b.duration("for", 4, Interval)))
	}
	sums := eventtime.Reduce(in, key, b.eventWindows(), onRows(sum), options...).Named(b.name())
	return eventtime.Map(sums, rowResult).Records().Union(eventtime.Late(in, sums))
}

// coProcess keeps state that depends on the order of two inputs and of timers, and has a side output.
func coProcess(b *builder, _ *rows) *rows {
	var side eventtime.SideOutput[Row]
	options := []eventtime.ProcessOption{eventtime.WithSideOutput(&side), eventtime.WithExpiry(b.duration("expiry", 6, Interval))}
	if b.rand.IntN(4) > 0 {
		b.note("in time order")
		options = append(options, eventtime.WithTimeOrder())
	}
	delay := b.duration("timers", 4, Interval)
	step := func(k *keyed, v Value) Row {
		old, _ := k.Get()
		now := next(next(old, moment(k.Watermark())), v)
		k.Update(now)
		return dstream.KV(k.Key(), now)
	}
	onLeft := func(k *keyed, r Row) {
		k.Emit(step(k, r.Value))
		k.SetEventTimer("event", k.Time().Add(delay))
	}
	onRight := func(k *keyed, r Row) { side.Emit(k, step(k, r.Value)) }
	onTimer := func(k *keyed, timer eventtime.Timer) { k.EmitAt(timer.Time.Add(-delay), step(k, moment(timer.Time))) }
	left, right, to := b.withLateRecords(), b.eventsOf(b.other()), b.rekey()
	return eventtime.CoProcess(left, right, to, to, onLeft, onRight, onTimer, options...).Named(b.name()).Union(side.Stream()).Records()
}
