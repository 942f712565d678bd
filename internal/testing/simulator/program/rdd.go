package program

import (
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

type (
	batch  = rdd.RDD[Row]
	merger = func(a, b Value) Value
)

var rddOperators = []operator{
	{"rdd.Map", 0, each(func(r *batch) *batch { return rdd.Map(r, scrambled) })},
	{"rdd.Filter", 0, each(func(r *batch) *batch { return r.Filter(keep) })},
	{"rdd.FlatMap", 0, each(func(r *batch) *batch { return rdd.FlatMap(r, spreadRow) })},
	{"rdd.FlatMapAppend", 0, each(func(r *batch) *batch { return rdd.FlatMapAppend(r, appendSpread) })},
	{"rdd.MapValues", 0, each(func(r *batch) *batch { return rdd.MapValues(r, scramble) })},
	{"rdd.FlatMapValues", 0, each(func(r *batch) *batch { return rdd.FlatMapValues(r, spread) })},
	{"rdd.MapPartitions", partitioned, each(func(r *batch) *batch { return rdd.MapPartitions(r, running) })},
	{"rdd.Glom", partitioned | timeless, each(func(r *batch) *batch { return rdd.Map(rdd.Glom(r), glommed) })},
	{"rdd.Sample", partitioned, each(func(r *batch) *batch { return r.Sample(false, 0.7, 1).Union(r.Sample(true, 0.5, 2)) })},
	{"rdd.Repartition", 0, each(func(r *batch) *batch { return r.Repartition(3) })},
	{"rdd.Cache", 0, each(func(r *batch) *batch { return r.Cache() })},
	{"rdd.FromSlice", timeless, each(func(r *batch) *batch { return r.Union(rdd.FromSlice(table)) })},
	{"rdd.Union", 0, both(func(l, r *batch) *batch { return l.Union(r) })},

	{"rdd.SortFunc", 0, each(func(r *batch) *batch { return r.SortFunc(Compare) })},
	{"rdd.SortBy", 0, inOrder(func(r *batch) *batch { return rdd.SortBy(r, label, rdd.Descending) })},
	{"rdd.SortByKey", 0, inOrder(func(r *batch) *batch { return rdd.SortByKey(r, rdd.Ascending) })},
	{"rdd.ZipWithIndex", 0, inOrder(func(r *batch) *batch {
		return rdd.Map(rdd.ZipWithIndex(r), func(p rdd.Pair[Row, int]) Row {
			return rdd.KV(p.Key.Key, next(Value{N: uint64(p.Value)}, p.Key.Value))
		})
	})},

	{"rdd.Distinct", shuffles | timeless, each(func(r *batch) *batch { return rdd.Map(rdd.Distinct(rdd.Map(r, label)), labelled) })},
	{"rdd.CountByValue", shuffles | timeless, each(func(r *batch) *batch { return rdd.Map(rdd.CountByValue(rdd.Map(r, key)), counted) })},
	{"rdd.Intersection", shuffles | timeless, both(func(l, r *batch) *batch {
		return rdd.Map(rdd.Intersection(rdd.Map(l, label), rdd.Map(r, label)), labelled)
	})},
	{"rdd.GroupByKey", shuffles, merging(func(r *batch, f merger) *batch { return rdd.MapValues(rdd.GroupByKey(r), grouped(f)) })},
	{"rdd.ReduceByKey", shuffles, merging(rdd.ReduceByKey[string, Value])},
	{"rdd.CombineByKey", shuffles, merging(func(r *batch, f merger) *batch { return rdd.CombineByKey(r, same, f, f) })},
	{"rdd.AggregateByKey", shuffles, merging(func(r *batch, f merger) *batch { return rdd.AggregateByKey(r, Value{}, f, f) })},
	{"rdd.FoldByKey", shuffles, merging(func(r *batch, f merger) *batch { return rdd.FoldByKey(r, Value{}, f) })},
	{"rdd.SubtractByKey", shuffles, both(func(l, r *batch) *batch {
		return rdd.SubtractByKey(l, r.Filter(func(r Row) bool { return !keep(r) }))
	})},
	{"rdd.CoGroup", shuffles, merging(func(r *batch, f merger) *batch {
		return rdd.MapValues(rdd.CoGroup(r, rdd.FromSlice(table)), cogrouped(f))
	})},
	{"rdd.Join", shuffles | multiplies, both(func(l, r *batch) *batch { return rdd.MapValues(rdd.Join(l, r), inner) })},
	{"rdd.LeftOuterJoin", shuffles, each(func(r *batch) *batch {
		return rdd.MapValues(rdd.LeftOuterJoin(r, rdd.FromSlice(table)), leftOuter)
	})},
	{"rdd.RightOuterJoin", shuffles | multiplies, both(func(l, r *batch) *batch { return rdd.MapValues(rdd.RightOuterJoin(l, r), rightOuter) })},
	{"rdd.FullOuterJoin", shuffles | multiplies, both(func(l, r *batch) *batch { return rdd.MapValues(rdd.FullOuterJoin(l, r), fullOuter) })},
}

// each applies f to each batch, through Transform.
func each(f func(*batch) *batch) func(*builder, *rows) *rows {
	return func(_ *builder, s *rows) *rows {
		return dstream.Transform(s, func(r *batch, _ time.Time) *batch { return f(r) })
	}
}

// both applies f to the batches of two streams, through TransformWith.
func both(f func(l, r *batch) *batch) func(*builder, *rows) *rows {
	return func(b *builder, s *rows) *rows {
		return dstream.TransformWith(s, b.other().rows, func(l, r *batch, _ time.Time) *batch { return f(l, r) })
	}
}

// merging is each for a function that takes a merge.
func merging(f func(*batch, merger) *batch) func(*builder, *rows) *rows {
	return func(b *builder, s *rows) *rows {
		merge := b.merge()
		return each(func(r *batch) *batch { return f(r, merge) })(b, s)
	}
}

// inOrder is each for a function that depends on the order, so it sorts a batch whose order is not fixed.
func inOrder(f func(*batch) *batch) func(*builder, *rows) *rows {
	return func(b *builder, s *rows) *rows {
		if b.ordered() {
			return each(f)(b, s)
		}
		b.note("sorted first")
		return each(func(r *batch) *batch { return f(r.SortFunc(Compare)) })(b, s)
	}
}
