package program

import (
	"errors"
	"iter"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

var streamOperators = []operator{
	{"Map", 0, func(b *builder, s *rows) *rows { return b.rekeyed(s) }},
	{"Filter", 0, func(_ *builder, s *rows) *rows { return s.Filter(keep) }},
	{"FlatMap", 0, func(_ *builder, s *rows) *rows { return dstream.FlatMap(s, spreadRow) }},
	{"FlatMapAppend", 0, func(_ *builder, s *rows) *rows { return dstream.FlatMapAppend(s, appendSpread) }},
	{"MapValues", 0, func(_ *builder, s *rows) *rows { return dstream.MapValues(s, scramble) }},
	{"FlatMapValues", 0, func(_ *builder, s *rows) *rows { return dstream.FlatMapValues(s, spread) }},
	{"MapPartitions", partitioned, func(_ *builder, s *rows) *rows { return dstream.MapPartitions(s, running) }},
	{"Glom", partitioned | timeless, func(_ *builder, s *rows) *rows { return dstream.Map(dstream.Glom(s), glommed) }},
	{"Repartition", 0, func(b *builder, s *rows) *rows { return s.Repartition(b.number("partitions", 5)) }},
	{"Cache", 0, func(_ *builder, s *rows) *rows { return s.Cache() }},
	{"Union", 0, func(b *builder, s *rows) *rows { return s.Union(b.other().rows) }},
	{"Queue", timeless, queue},
	{"TryMap", 0, tryMap},
	{"DeadLetters", 0, func(_ *builder, s *rows) *rows {
		good := dstream.Map(s, picky)
		return good.Union(dstream.Map(dstream.DeadLetters(s, good), lettered))
	}},

	{"Count", timeless, func(_ *builder, s *rows) *rows { return dstream.Map(s.Count(), total) }},
	{"Reduce", 0, func(b *builder, s *rows) *rows { return s.Reduce(onRows(b.merge())) }},
	{"CountByValue", shuffles | timeless, func(_ *builder, s *rows) *rows {
		return dstream.Map(dstream.CountByValue(dstream.Map(s, key)), counted)
	}},
	{"GroupByKey", shuffles, func(b *builder, s *rows) *rows {
		return dstream.MapValues(dstream.GroupByKey(s), grouped(b.merge()))
	}},
	{"ReduceByKey", shuffles, func(b *builder, s *rows) *rows { return dstream.ReduceByKey(s, b.merge()) }},
	{"CombineByKey", shuffles, func(b *builder, s *rows) *rows {
		merge := b.merge()
		return dstream.CombineByKey(s, same, merge, merge)
	}},
	{"CoGroup", shuffles, func(b *builder, s *rows) *rows {
		return dstream.MapValues(dstream.CoGroup(s, b.other().rows), cogrouped(b.merge()))
	}},
	{"Join", shuffles | multiplies, func(b *builder, s *rows) *rows {
		return dstream.MapValues(dstream.Join(s, b.other().rows), inner)
	}},
	{"LeftOuterJoin", shuffles | multiplies, func(b *builder, s *rows) *rows {
		return dstream.MapValues(dstream.LeftOuterJoin(s, b.other().rows), leftOuter)
	}},
	{"RightOuterJoin", shuffles | multiplies, func(b *builder, s *rows) *rows {
		return dstream.MapValues(dstream.RightOuterJoin(s, b.other().rows), rightOuter)
	}},
	{"FullOuterJoin", shuffles | multiplies, func(b *builder, s *rows) *rows {
		return dstream.MapValues(dstream.FullOuterJoin(s, b.other().rows), fullOuter)
	}},

	{"Window", stateful, func(b *builder, s *rows) *rows {
		length, slide := b.window()
		return dstream.Window(s, length, slide).Named(b.name())
	}},
	// Its input has a row in every batch, so each batch makes a later one due.
	{"Window of Count", timeless | stateful, func(b *builder, s *rows) *rows {
		length := s.Slide() + b.duration("overlap", 3, s.Slide())
		return s.Union(dstream.Window(dstream.Map(s.Count(), total), length, s.Slide()).Named(b.name()))
	}},
	{"GroupByKeyAndWindow", shuffles, func(b *builder, s *rows) *rows {
		length, slide := b.window()
		return dstream.MapValues(dstream.GroupByKeyAndWindow(s, length, slide).Named(b.name()), grouped(b.merge()))
	}},
	{"ReduceByKeyAndWindow", shuffles, func(b *builder, s *rows) *rows {
		length, slide := b.window()
		return dstream.ReduceByKeyAndWindow(s, b.merge(), length, slide).Named(b.name())
	}},
	{"ReduceByKeyAndWindowInverse", shuffles | timeless, func(b *builder, s *rows) *rows {
		length, slide := b.window()
		var held func(Row) bool
		if b.maybe("dropping zeros") {
			held = func(r Row) bool { return r.Value.N != 0 }
		}
		return dstream.ReduceByKeyAndWindowInverse(dstream.MapValues(s, untimed), sum, subtract, held, length, slide).Named(b.name())
	}},
	{"ReduceByWindow", 0, func(b *builder, s *rows) *rows {
		length, slide := b.window()
		return dstream.ReduceByWindow(s, onRows(b.merge()), length, slide).Named(b.name())
	}},
	{"ReduceByWindowInverse", timeless, func(b *builder, s *rows) *rows {
		length, slide := b.window()
		s = dstream.Map(s, func(r Row) Row { return dstream.KV(Keys[0], untimed(r.Value)) })
		return dstream.ReduceByWindowInverse(s, onRows(sum), onRows(subtract), length, slide).Named(b.name())
	}},
	{"CountByWindow", timeless, func(b *builder, s *rows) *rows {
		length, slide := b.window()
		return dstream.Map(dstream.CountByWindow(s, length, slide).Named(b.name()), total)
	}},
	{"CountByValueAndWindow", shuffles | timeless, func(b *builder, s *rows) *rows {
		length, slide := b.window()
		return dstream.Map(dstream.CountByValueAndWindow(dstream.Map(s, key), length, slide).Named(b.name()), counted)
	}},

	{"MapWithState", shuffles | stateful, func(b *builder, s *rows) *rows {
		out, _ := mapWithState(b, s)
		return out
	}},
	{"Snapshots", shuffles | stateful, func(b *builder, s *rows) *rows {
		_, state := mapWithState(b, s)
		return state.Snapshots()
	}},
	{"UpdateStateByKey", shuffles | stateful, updateStateByKey},
}

func same(v Value) Value    { return v }
func untimed(v Value) Value { return Value{N: v.N, P: v.P, F: v.F} }

// running gives each row a value that depends on those before it in its partition.
func running(in iter.Seq[Row]) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		var state Value
		for r := range in {
			state = next(state, r.Value)
			if !yield(dstream.KV(r.Key, state)) {
				return
			}
		}
	}
}

func queue(b *builder, s *rows) *rows {
	b.Endless = true
	batches := make([][]Row, b.number("batches", 40))
	for i := range batches {
		batches[i] = spreadRow(NewRow(Keys[i%len(Keys)], uint64(i)))
	}
	queued := dstream.Queue(b.job, batches...).Named(b.name())
	if s.Slide() != Interval {
		queued = dstream.Window(queued, s.Slide(), s.Slide()).Named(b.name())
	}
	return s.Union(queued)
}

var errUnwanted = errors.New("the row is not wanted")

func tryMap(b *builder, s *rows) *rows {
	try := func(r Row) (Row, error) {
		if !keep(r) {
			return Row{}, errUnwanted
		}
		return scrambled(r), nil
	}
	if b.maybe("skipping") {
		good, _ := dstream.TryMap(s, try, dstream.Skip)
		return good
	}
	good, bad := dstream.TryMap(s, try, dstream.DeadLetter)
	return good.Union(dstream.Map(bad, func(r dstream.Rejected[Row]) Row { return r.Record }))
}

func mapWithState(b *builder, s *rows) (*rows, *dstream.KeyedState[string, Value]) {
	var options []dstream.StateOption
	if b.maybe("timing out") {
		options = append(options, dstream.WithStateTimeout(b.duration("after", 6, Interval)),
			dstream.WithSweepInterval(b.duration("sweep", 2, s.Slide())))
	}
	out, state := dstream.MapWithState(b.rekeyed(s), func(key string, v Value, state *dstream.State[Value]) (Row, bool) {
		if state.TimingOut() {
			v = moment(state.BatchTime())
		}
		old, _ := state.Get()
		now := next(old, v)
		state.Update(now)
		if now.N%16 == 0 {
			state.Remove()
		}
		return dstream.KV(key, now), true
	}, options...)
	b.equip(state)
	return out.Named(b.name()), state
}

func updateStateByKey(b *builder, s *rows) *rows {
	aging := b.maybe("changing in every batch")
	out, state := dstream.UpdateStateByKey(b.rekeyed(s), func(values []Value, state Value, _ bool) (Value, bool) {
		if aging {
			state = scramble(state)
		}
		for _, v := range values {
			state = next(state, v)
		}
		return state, state.N%16 != 0
	})
	b.equip(state)
	return out.Named(b.name())
}

// equip may give keyed state a start and a view.
func (b *builder) equip(state *dstream.KeyedState[string, Value]) {
	if b.maybe("initial state") {
		state.SetInitial(rdd.FromSlice(table))
		b.out.traits |= timeless
	}
	if b.maybe("view") {
		b.views[b.out.name] = state.View()
	}
}

// table is a collection that is the same in every batch.
var table = []Row{NewRow(Keys[0], 7), NewRow(Keys[1], 9), NewRow(Keys[5], 11)}

// stamped gives its batch's time to each row that has none.
func stamped(s *rows) *rows {
	return dstream.Transform(s, func(r *batch, t time.Time) *batch {
		return rdd.Map(r, func(r Row) Row {
			if r.Value.T == 0 {
				r.Value.T = t.UnixMilli()
			}
			return r
		})
	})
}
