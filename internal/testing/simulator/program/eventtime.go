package program

import (
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/eventtime"
)

type (
	events      = eventtime.Stream[Row]
	optionalRow = dstream.Optional[Row]
)

var eventOperators = []operator{
	{"eventtime.Assign", 0, func(b *builder, _ *rows) *rows {
		accepted, aside := b.assign(b.in)
		return dstream.Map(accepted.Records(), scrambled).Union(aside.Late(), aside.Rejected())
	}},
	{"eventtime.Map", 0, timed(func(_ *builder, s *events) *events { return eventtime.Map(s, scrambled) })},
	{"eventtime.FlatMap", 0, timed(func(_ *builder, s *events) *events { return eventtime.FlatMap(s, spreadRow) })},
	{"eventtime.Filter", 0, timed(func(_ *builder, s *events) *events { return s.Filter(keep) })},

	{"eventtime.Count", shuffles | stateful, timed(func(b *builder, s *events) *events {
		counts := eventtime.Count(s, key, b.eventWindows(), b.updates()...).Named(b.name())
		return eventtime.Map(counts, func(r eventtime.Result[string, int]) Row { return result(r.Key, r.End, Value{N: uint64(r.Value)}) })
	})},
	{"eventtime.Reduce", shuffles, timed(func(b *builder, s *events) *events {
		return eventtime.Map(eventtime.Reduce(s, key, b.eventWindows(), onRows(sum), b.updates()...).Named(b.name()), rowResult)
	})},
	{"eventtime.Aggregate", shuffles | stateful, timed(func(b *builder, s *events) *events {
		add := func(acc *Row, r Row) { acc.Value = sum(acc.Value, r.Value) }
		merge := func(acc, other *Row) { add(acc, *other) }
		sums := eventtime.Aggregate(s, b.rekey(), b.eventWindows(), add, merge, func(acc *Row) Row { return *acc }, b.updates()...)
		return eventtime.Map(sums.Named(b.name()), rowResult)
	})},
	{"eventtime.Deduplicate", shuffles | stateful, timed(func(b *builder, s *events) *events {
		return eventtime.Deduplicate(s, label, b.duration("horizon", 5, Interval)).Named(b.name())
	})},
	{"eventtime.Process", shuffles | stateful, timed(process)},

	{"eventtime.Join", shuffles | multiplies, joining(func(l, r *events, from, to time.Duration, name string) *events {
		return eventtime.Map(eventtime.Join(l, r, key, key, from, to).Named(name),
			func(j dstream.Joined[Row, Row]) Row { return paired(j.Left, j.Right) })
	})},
	{"eventtime.LeftOuterJoin", shuffles | multiplies, joining(func(l, r *events, from, to time.Duration, name string) *events {
		return eventtime.Map(eventtime.LeftOuterJoin(l, r, key, key, from, to).Named(name),
			func(j dstream.Joined[Row, optionalRow]) Row { return paired(j.Left, j.Right.Value) })
	})},
	{"eventtime.RightOuterJoin", shuffles | multiplies, joining(func(l, r *events, from, to time.Duration, name string) *events {
		return eventtime.Map(eventtime.RightOuterJoin(l, r, key, key, from, to).Named(name),
			func(j dstream.Joined[optionalRow, Row]) Row { return paired(j.Left.Value, j.Right) })
	})},
	{"eventtime.FullOuterJoin", shuffles | multiplies, joining(func(l, r *events, from, to time.Duration, name string) *events {
		return eventtime.Map(eventtime.FullOuterJoin(l, r, key, key, from, to).Named(name),
			func(j dstream.Joined[optionalRow, optionalRow]) Row { return paired(j.Left.Value, j.Right.Value) })
	})},
}

// timed adds an operator on event time. Its input is assigned times unless it has them.
func timed(add func(*builder, *events) *events) func(*builder, *rows) *rows {
	return func(b *builder, _ *rows) *rows {
		b.out.events = add(b, b.eventsOf(b.in))
		return b.out.events.Records()
	}
}

func joining(join func(l, r *events, from, to time.Duration, name string) *events) func(*builder, *rows) *rows {
	return timed(func(b *builder, s *events) *events {
		return join(s, b.eventsOf(b.other()), -b.duration("before", 2, Interval/2), b.duration("after", 4, Interval/2), b.name())
	})
}

func (b *builder) eventsOf(s *stream) *events {
	if s.events == nil {
		s.events, _ = b.assign(s)
	}
	return s.events
}

func (b *builder) assign(s *stream, options ...eventtime.WatermarkOption) (*events, *eventtime.SetAside[Row]) {
	options = append(options,
		eventtime.WithLateness(b.duration("lateness", 4, Interval)),
		eventtime.WithIdleTimeout(b.duration("idle", 4, Interval)))
	if b.maybe("idle advance") {
		options = append(options, eventtime.WithIdleAdvance())
	}
	// That limit goes by a record's neighbours, which after a shuffle follow from the layout.
	if b.maybe("at most 10s ahead") && (!b.Portable || s.traits&shuffles == 0) {
		options = append(options, eventtime.WithMaxAhead(10*time.Second))
	}
	in := s.rows
	if s.traits&timeless != 0 {
		in = stamped(in)
	}
	accepted, aside := eventtime.Assign(in, eventTime, options...)
	return accepted.Named(b.name()), aside
}

func (b *builder) eventWindows() eventtime.Windows {
	switch b.rand.IntN(3) {
	case 0:
		return eventtime.Tumbling(b.duration("tumbling", 4, Interval)).Offset(b.duration("offset", 3, Interval/4))
	case 1:
		return eventtime.Sliding(b.duration("sliding", 3, 2*Interval), b.duration("by", 2, Interval))
	default:
		return eventtime.Sessions(b.duration("session gap", 3, Interval))
	}
}

func (b *builder) updates() []eventtime.WindowOption {
	if b.maybe("updates") {
		return []eventtime.WindowOption{eventtime.WithUpdates()}
	}
	return nil
}

func result(key string, end time.Time, v Value) Row { return dstream.KV(key, next(v, moment(end))) }
func rowResult(r eventtime.Result[string, Row]) Row { return result(r.Key, r.End, r.Value.Value) }
func paired(l, r Row) Row                           { return dstream.KV(max(l.Key, r.Key), chain(l.Value, r.Value)) }

type keyed = eventtime.Keyed[string, Value, Row]

// process keeps state that depends on the order of records and timers. Each record may set, move or
// cancel a timer, and a periodic timer sets itself again for ever.
func process(b *builder, s *events) *events {
	const periodic = "periodic"
	var options []eventtime.ProcessOption
	if b.maybe("expiring") {
		options = append(options, eventtime.WithExpiry(b.duration("after", 6, Interval)))
	}
	if b.maybe("in time order") {
		options = append(options, eventtime.WithTimeOrder())
	}
	delay, repeats := b.duration("timers", 4, Interval), b.maybe(periodic)
	step := func(k *keyed, v Value) uint64 {
		old, _ := k.Get()
		now := next(old, v)
		k.Update(now)
		k.Emit(dstream.KV(k.Key(), now))
		return now.N
	}
	onRecord := func(k *keyed, r Row) {
		switch step(k, r.Value) % 6 {
		case 0, 1:
			k.SetEventTimer("event", k.Time().Add(delay))
		case 2:
			k.SetBatchTimer("batch", k.BatchTime().Add(delay))
		case 3:
			k.SetBatchTimer(periodic, k.BatchTime().Add(delay))
		case 4:
			k.CancelTimer("event")
		}
	}
	onTimer := func(k *keyed, timer eventtime.Timer) {
		if step(k, moment(k.BatchTime()))%8 == 0 {
			k.Remove()
		}
		if repeats && timer.Name == periodic {
			k.SetBatchTimer(periodic, k.BatchTime().Add(delay))
		}
	}
	return eventtime.Process(s, b.rekey(), onRecord, onTimer, options...).Named(b.name())
}
