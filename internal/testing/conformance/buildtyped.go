package conformance

import (
	"fmt"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

// applyTyped adds an op that works on one type only.
func (b *builder) applyTyped(s stream, op Op) stream {
	length, slide := millis(op.WindowMS), millis(op.slide(s.slide()))
	switch op.Op {
	case "transform":
		return transform(s, op)
	case "reduce":
		return of(as[int64](s).Reduce(function[reducer](op.Fn)))
	case "reduceByWindow":
		if op.Inverse == "" {
			return of(named(b, op, dstream.ReduceByWindow(as[int64](s), function[reducer](op.Fn), length, slide)))
		}
		return of(named(b, op, dstream.ReduceByWindowInverse(as[int64](s), function[reducer](op.Fn), function[reducer](op.Inverse), length, slide)))
	}
	return b.applyToPairs(as[pair](s), op, length, slide)
}

func (b *builder) applyToPairs(s *dstream.DStream[pair], op Op, length, slide time.Duration) stream {
	switch op.Op {
	case "mapValues":
		return of(dstream.MapValues(s, function[func(int64) int64](op.Fn)))
	case "flatMapValues":
		return of(dstream.FlatMapValues(s, function[func(int64) []int64](op.Fn)))
	case "reduceByKey":
		return of(dstream.ReduceByKey(s, function[reducer](op.Fn)))
	case "combineByKey":
		return of(dstream.CombineByKey(s, func(v int64) int64 { return 2 * v }, func(c, v int64) int64 { return c + 2*v }, add))
	case "groupByKey":
		return grouped(op, dstream.GroupByKey(s))
	case "groupByKeyAndWindow":
		return grouped(op, named(b, op, dstream.GroupByKeyAndWindow(s, length, slide)))
	case "reduceByKeyAndWindow":
		if op.Inverse == "" {
			return of(named(b, op, dstream.ReduceByKeyAndWindow(s, function[reducer](op.Fn), length, slide)))
		}
		return of(named(b, op, dstream.ReduceByKeyAndWindowInverse(s,
			function[reducer](op.Fn), function[reducer](op.Inverse), function[func(pair) bool](op.Filter), length, slide)))
	case "updateStateByKey":
		out, state := dstream.UpdateStateByKey(s, function[updater](op.Fn))
		setInitial(state, op)
		return of(named(b, op, out))
	case "mapWithState":
		return b.mapWithState(s, op)
	}
	if op.With == nil {
		panic(fmt.Errorf("unknown op %q", op.Op))
	}
	return combine(s, as[pair](b.pipeline(*op.With)), op)
}

func grouped(op Op, s *dstream.DStream[dstream.Pair[string, []int64]]) stream {
	if op.Then == "weigh" {
		return of(dstream.MapValues(s, weigh))
	}
	return finish(s, func(p dstream.Pair[string, []int64]) any { return []any{p.Key, sorted(p.Value)} })
}

func combine(left, right *dstream.DStream[pair], op Op) stream {
	switch op.Op {
	case "cogroup":
		return joined(op, dstream.CoGroup(left, right), sorted, sorted)
	case "join":
		return joined(op, dstream.Join(left, right), single, single)
	case "leftOuterJoin":
		return joined(op, dstream.LeftOuterJoin(left, right), single, optional)
	case "rightOuterJoin":
		return joined(op, dstream.RightOuterJoin(left, right), optional, single)
	case "fullOuterJoin":
		return joined(op, dstream.FullOuterJoin(left, right), optional, optional)
	}
	if op.Fn != "subtractByKey" {
		panic(fmt.Errorf("unknown op %q with function %q", op.Op, op.Fn))
	}
	return transformedWith(left, right, rdd.SubtractByKey[string, int64, int64])
}

func single(v int64) []int64 { return []int64{v} }

func optional(v dstream.Optional[int64]) []int64 {
	if !v.Valid {
		return nil
	}
	return single(v.Value)
}

func joined[L, R any](op Op, s *dstream.DStream[dstream.Pair[string, dstream.Joined[L, R]]], left func(L) []int64, right func(R) []int64) stream {
	if op.Then == "weigh" {
		return of(dstream.MapValues(s, func(j dstream.Joined[L, R]) int64 { return weighBoth(left(j.Left), right(j.Right)) }))
	}
	return finish(s, func(p dstream.Pair[string, dstream.Joined[L, R]]) any {
		return joinedRow(op, p.Key, left(p.Value.Left), right(p.Value.Right))
	})
}

func transform(s stream, op Op) stream {
	type pairs = *rdd.RDD[pair]
	switch op.Fn {
	case "add_time":
		return of(dstream.Transform(as[int64](s), func(r *rdd.RDD[int64], t time.Time) *rdd.RDD[int64] {
			return rdd.Map(r, func(x int64) int64 { return x + t.UnixMilli() })
		}))
	case "sort_zipWithIndex":
		return transformed(as[string](s), func(r *rdd.RDD[string]) pairs {
			numbered := rdd.ZipWithIndex(rdd.SortBy(r, func(s string) string { return s }, rdd.Ascending))
			return rdd.MapValues(numbered, func(i int) int64 { return int64(i) })
		})
	case "sortByKey":
		return transformed(as[pair](s), func(r pairs) pairs { return rdd.SortByKey(r, rdd.Ascending) })
	case "sortByKey_desc":
		return transformed(as[pair](s), func(r pairs) pairs { return rdd.SortByKey(r, rdd.Descending) })
	case "aggregateByKey":
		return transformed(as[pair](s), func(r pairs) pairs { return rdd.AggregateByKey(r, 0, func(c, _ int64) int64 { return c + 1 }, add) })
	case "foldByKey":
		return transformed(as[pair](s), func(r pairs) pairs { return rdd.FoldByKey(r, 0, add) })
	case "join_static":
		table := rdd.FromSlice(pairsOf(op.Table))
		return transformed(as[pair](s), func(r pairs) pairs {
			return rdd.MapValues(rdd.Join(r, table), func(j rdd.Joined[int64, int64]) int64 { return weighBoth(single(j.Left), single(j.Right)) })
		})
	}
	panic(fmt.Errorf("unknown transform %q", op.Fn))
}

func setInitial(state *dstream.KeyedState[string, int64], op Op) {
	if op.Initial != nil {
		state.SetInitial(rdd.FromSlice(pairsOf(op.Initial)))
	}
}

func (b *builder) mapWithState(s *dstream.DStream[pair], op Op) stream {
	options := []dstream.StateOption{dstream.WithSweepInterval(millis(op.sweep(s.Slide().Milliseconds())))}
	if op.TimeoutMS != 0 {
		options = append(options, dstream.WithStateTimeout(millis(op.TimeoutMS)))
	}
	f := function[stepper](op.Fn)
	out, state := dstream.MapWithState(s, func(key string, value int64, state *dstream.State[int64]) (pair, bool) {
		old, exists := state.Get()
		if state.TimingOut() {
			return dstream.KV(key+"!", old), true
		}
		next := f(value, old, exists)
		if next.remove {
			state.Remove()
		} else if next.update {
			state.Update(next.state)
		}
		return dstream.KV(key, next.state), next.emits
	}, options...)
	named(b, op, out)
	if setInitial(state, op); op.Snapshots {
		return of(state.Snapshots())
	}
	return of(out)
}
