// Package rdd describes immutable, partitioned collections and how to compute them.
//
// Begin with [FromSlice] or [TextFile]. Transformations such as [Map] only record a step; an action
// such as [RDD.Collect] runs the steps on all cores. Your functions are therefore called from several
// goroutines at once, and may be again by each action unless the RDD is cached. They must not change
// the records that they are given, except that a merging function may change its first argument.
// A panic in one becomes the action's error. An RDD is safe for concurrent use.
//
// An operation that needs a new type or a constraint is a function, and the rest are methods.
package rdd

import (
	"fmt"
	"iter"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/record"
)

// RDD is a collection of records of type T. It has an order: that of its partitions.
type RDD[T any] engine.Of[T]

// Pair is a struct with the fields Key and Value. It prints as (key,value).
type Pair[K, V any] = record.Pair[K, V]

// Joined is a struct with the fields Left and Right. It prints as (left,right).
type Joined[L, R any] = record.Joined[L, R]

// Optional is a struct with the fields Value and Valid. It prints as Some(value) or None.
type Optional[T any] = record.Optional[T]

// KV makes a pair.
func KV[K, V any](key K, value V) Pair[K, V] { return Pair[K, V]{Key: key, Value: value} }

// The generic code of this package only hands its arguments on, since it is compiled in each user's build.

func wrap[T any](d *engine.Data) *RDD[T] { return (*RDD[T])(engine.Typed[T](d)) }

func data[T any](r *RDD[T]) *engine.Data { return engine.Erased((*engine.Of[T])(r)) }

// refuse returns a collection whose actions fail, since building one returns no error.
func refuse(d *engine.Data, op *engine.Op, format string, args ...any) *engine.Data {
	return engine.Failed(d.Env(), d.Type, fmt.Errorf("rdd: %w", op.Errorf(format, args...)))
}

// FromSlice returns the records, in one partition per core. The slice must not change afterwards.
func FromSlice[T any](records []T) *RDD[T] {
	return wrap[T](engine.FromSlice(engine.Standalone(), raw.TypeFor[T](), raw.Erase(records)))
}

// NumPartitions returns the number of partitions.
func (r *RDD[T]) NumPartitions() int { return len(data(r).Homes()) }

// Map applies f to each record.
func Map[T, U any](r *RDD[T], f func(T) U) *RDD[U] {
	return wrap[U](engine.MapLoop(f).Apply(engine.NewOp("Map"), data(r)))
}

// FlatMap replaces each record by those that f returns.
func FlatMap[T, U any](r *RDD[T], f func(T) []U) *RDD[U] {
	return wrap[U](engine.FlatMapLoop(f).Apply(engine.NewOp("FlatMap"), data(r)))
}

// FlatMapAppend is [FlatMap] without a slice per record: f appends its results to dst and returns
// that. It must neither keep dst nor change what is in it.
func FlatMapAppend[T, U any](r *RDD[T], f func(dst []U, v T) []U) *RDD[U] {
	return wrap[U](engine.AppendLoop(f).Apply(engine.NewOp("FlatMap"), data(r)))
}

// MapPartitions replaces each partition, empty or not, by the sequence that f makes of it.
func MapPartitions[T, U any](r *RDD[T], f func(iter.Seq[T]) iter.Seq[U]) *RDD[U] {
	return wrap[U](engine.NewPartitionLoop(f).Apply(engine.NewOp("MapPartitions"), data(r)))
}

// Glom turns each partition into one slice.
func Glom[T any](r *RDD[T]) *RDD[[]T] { return wrap[[]T](engine.Glom(engine.NewOp("Glom"), data(r))) }

// Filter keeps the records for which keep returns true.
func (r *RDD[T]) Filter(keep func(T) bool) *RDD[T] {
	return wrap[T](engine.FilterLoop(keep).Apply(engine.NewOp("Filter"), data(r)))
}

// Union returns r's records and then those of the others, repeats included.
func (r *RDD[T]) Union(others ...*RDD[T]) *RDD[T] {
	all := []*engine.Data{data(r)}
	for _, other := range others {
		all = append(all, data(other))
	}
	return wrap[T](engine.Union(engine.NewOp("Union"), all...))
}

// Repartition cuts the records into n partitions of equal size, in the same order. n is at most 10,000.
func (r *RDD[T]) Repartition(n int) *RDD[T] { return wrap[T](repartition(data(r), n)) }

func repartition(d *engine.Data, n int) *engine.Data {
	op := engine.NewOp("Repartition")
	if err := engine.CheckPartitions(n); err != nil {
		return refuse(d, op, "%v", err)
	}
	return engine.Repartition(op, d, n)
}

// Cache returns an RDD that computes r once and keeps it in memory for as long as it is referred to.
func (r *RDD[T]) Cache() *RDD[T] { return wrap[T](engine.Cache(engine.NewOp("Cache"), data(r))) }

// Sample keeps each record with probability fraction or, with replacement, that many times on
// average. The same seed and partitions give the same sample.
func (r *RDD[T]) Sample(withReplacement bool, fraction float64, seed uint64) *RDD[T] {
	return wrap[T](sample(data(r), withReplacement, fraction, seed))
}

func sample(d *engine.Data, withReplacement bool, fraction float64, seed uint64) *engine.Data {
	op, most := engine.NewOp("Sample"), 1.0
	if withReplacement {
		most = 1e6
	}
	if valid := fraction >= 0 && fraction <= most; !valid {
		return refuse(d, op, "fraction %v; use one from 0 to %v", fraction, most)
	}
	return engine.Sample(op, d, withReplacement, fraction, seed)
}

// Distinct drops repeated records.
func Distinct[T comparable](r *RDD[T]) *RDD[T] {
	return wrap[T](engine.Distinct(engine.NewOp("Distinct"), table.KeyFor[T](), data(r)))
}

// Intersection returns the records that both have, once each.
func Intersection[T comparable](a, b *RDD[T]) *RDD[T] {
	return wrap[T](engine.Intersection(engine.NewOp("Intersection"), table.KeyFor[T](), data(a), data(b)))
}

// CountByValue pairs each distinct record with the number of times it occurs.
func CountByValue[T comparable](r *RDD[T]) *RDD[Pair[T, int]] {
	return wrap[Pair[T, int]](engine.Counting(table.KeyFor[T]()).Apply(engine.NewOp("CountByValue"), data(r)))
}

// ZipWithIndex pairs each record with its place in the RDD, from 0.
func ZipWithIndex[T any](r *RDD[T]) *RDD[Pair[T, int]] {
	return wrap[Pair[T, int]](engine.ZipWithIndex(engine.NewOp("ZipWithIndex"), data(r)))
}
