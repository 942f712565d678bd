package conformance

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/rdd"
)

// stream is a DStream of any of the vocabulary's types.
type stream interface {
	// apply adds an op that works on any type, or returns nil for another.
	apply(b *builder, op Op) stream
	texts() *dstream.DStream[string]
	slide() int64
}

// typed is a stream of strs, ints or pairs.
type typed[T comparable] struct{ s *dstream.DStream[T] }

// final is a stream of any other type, as JSON texts. Only a slice may follow it.
type final struct{ typed[string] }

func (f final) texts() *dstream.DStream[string] { return f.s }

func finish[T any](s *dstream.DStream[T], row func(T) any) stream {
	return final{typed[string]{dstream.Map(s, func(v T) string { return text(row(v)) })}}
}

func of[T comparable](s *dstream.DStream[T]) stream { return typed[T]{s} }

func as[T comparable](s stream) *dstream.DStream[T] { return s.(typed[T]).s }

// builder turns ops into calls of the public API.
type builder struct {
	job    *dstream.Context
	c      Case
	inputs map[string]stream
	names  int
}

// named gives s a name of its own to file its state under.
func named[T any](b *builder, op Op, s *dstream.DStream[T]) *dstream.DStream[T] {
	b.names++
	return s.Named(fmt.Sprintf("%s %d", op.Op, b.names))
}

func (b *builder) input(name string) stream {
	if b.inputs[name] != nil {
		return b.inputs[name]
	}
	switch in := b.c.Inputs[name]; in.Type {
	case "str":
		b.inputs[name] = of(dstream.Queue(b.job, batchesOf[string](in)...).Named(name))
	case "int":
		b.inputs[name] = of(dstream.Queue(b.job, batchesOf[int64](in)...).Named(name))
	case "pair":
		b.inputs[name] = of(dstream.Queue(b.job, each(batchesOf[Entry](in), pairsOf)...).Named(name))
	default:
		panic(fmt.Errorf("input %q has the unknown type %q", name, in.Type))
	}
	return b.inputs[name]
}

func (b *builder) pipeline(branch Branch) stream {
	s := b.input(branch.Input)
	for _, op := range branch.Pipeline {
		if op.Op == "checkpoint" || op.Op == "slice" {
			continue
		}
		next := s.apply(b, op)
		if next == nil {
			next = b.applyTyped(s, op)
		}
		s = next
	}
	return s
}

func (t typed[T]) texts() *dstream.DStream[string] { return dstream.Map(t.s, text[T]) }

func (t typed[T]) slide() int64 { return t.s.Slide().Milliseconds() }

func (t typed[T]) apply(b *builder, op Op) stream {
	s, length, slide := t.s, millis(op.WindowMS), millis(op.slide(t.slide()))
	switch op.Op {
	case "map":
		return mapped(s, op.Fn)
	case "flatMap":
		return of(dstream.FlatMap(s, function[func(T) []T](op.Fn)))
	case "filter":
		return of(s.Filter(function[func(T) bool](op.Fn)))
	case "mapPartitions":
		return mappedPartitions(s, op.Fn)
	case "glom":
		if op.Then == "flatten" {
			return of(dstream.FlatMap(dstream.Glom(s), func(part []T) []T { return part }))
		}
		return finish(dstream.Glom(as[int64](t)), func(part []int64) any { return sorted(part) })
	case "repartition":
		return of(s.Repartition(op.N))
	case "cache":
		return of(s.Cache())
	case "union":
		return of(s.Union(as[T](b.pipeline(*op.With))))
	case "window":
		return of(named(b, op, dstream.Window(s, length, slide)))
	case "count":
		return widened(s.Count())
	case "countByWindow":
		return widened(named(b, op, dstream.CountByWindow(s, length, slide)))
	case "countByValue":
		return counted(op, dstream.CountByValue(s))
	case "countByValueAndWindow":
		return counted(op, named(b, op, dstream.CountByValueAndWindow(s, length, slide)))
	}
	switch op.Fn {
	case "distinct":
		return transformed(s, rdd.Distinct[T])
	case "intersection":
		return transformedWith(s, as[T](b.pipeline(*op.With)), rdd.Intersection[T])
	}
	return nil
}

func mapped[T any](s *dstream.DStream[T], name string) stream {
	switch f := functions[name].(type) {
	case func(T) string:
		return of(dstream.Map(s, f))
	case func(T) int64:
		return of(dstream.Map(s, f))
	}
	return of(dstream.Map(s, function[func(T) pair](name)))
}

func mappedPartitions[T comparable](s *dstream.DStream[T], name string) stream {
	if name == "size" {
		return of(dstream.MapPartitions(s, func(part iter.Seq[T]) iter.Seq[int64] {
			return slices.Values([]int64{int64(len(slices.Collect(part)))})
		}))
	}
	f := function[func(T) []T](name)
	return of(dstream.MapPartitions(s, func(part iter.Seq[T]) iter.Seq[T] {
		return func(yield func(T) bool) {
			for v := range part {
				for _, result := range f(v) {
					if !yield(result) {
						return
					}
				}
			}
		}
	}))
}

func widened(s *dstream.DStream[int]) stream {
	return of(dstream.Map(s, func(n int) int64 { return int64(n) }))
}

func counted[T any](op Op, s *dstream.DStream[dstream.Pair[T, int]]) stream {
	if _, isString := any(*new(T)).(string); isString || op.Then == "decimal_key" {
		return of(dstream.Map(s, func(p dstream.Pair[T, int]) pair { return dstream.KV(fmt.Sprint(p.Key), int64(p.Value)) }))
	}
	return finish(s, func(p dstream.Pair[T, int]) any { return countedRow(p.Key, p.Value) })
}

func countedRow(record any, count int) []any {
	if p, ok := record.(pair); ok {
		record = Entry(p)
	}
	return []any{record, count}
}

func transformed[T any, U comparable](s *dstream.DStream[T], f func(*rdd.RDD[T]) *rdd.RDD[U]) stream {
	return of(dstream.Transform(s, func(r *rdd.RDD[T], _ time.Time) *rdd.RDD[U] { return f(r) }))
}

func transformedWith[T comparable](a, b *dstream.DStream[T], f func(a, b *rdd.RDD[T]) *rdd.RDD[T]) stream {
	return of(dstream.TransformWith(a, b, func(a, b *rdd.RDD[T], _ time.Time) *rdd.RDD[T] { return f(a, b) }))
}
