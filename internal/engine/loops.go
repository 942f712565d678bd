package engine

import (
	"context"
	"iter"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/record"
)

// This file holds the engine's generic code: the loops that call a user's function. Each is compiled in
// the user's build for each type, so it does nothing else. None is inlined, or that would happen at
// each call too.

// Loop is a narrow operator's work on one chunk.
type Loop struct {
	Type *raw.Type // of its results
	// Step appends to dst, which is empty and has room for as many records as chunk has. It returns
	// the results, and how many records it has used.
	Step      func(dst, chunk raw.Slice) (out raw.Slice, used int)
	KeepsKeys bool
}

// MapLoop applies f to each record.
//
//go:noinline
func MapLoop[T, U any](f func(T) U) Loop {
	return Loop{Type: raw.TypeFor[U](), Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		in := raw.As[T](chunk)
		out := raw.As[U](dst)[:len(in)]
		for i := range in {
			out[i] = f(in[i])
		}
		dst.Len = len(in)
		return dst, len(in)
	}}
}

// FilterLoop keeps the records for which keep is true.
//
//go:noinline
func FilterLoop[T any](keep func(T) bool) Loop {
	return Loop{Type: raw.TypeFor[T](), KeepsKeys: true, Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		in := raw.As[T](chunk)
		out := raw.As[T](dst)[:len(in)]
		for i := range in {
			if keep(in[i]) {
				out[dst.Len] = in[i]
				dst.Len++
			}
		}
		return dst, len(in)
	}}
}

// AppendLoop has f append each record's results, until they are a full chunk.
//
//go:noinline
func AppendLoop[T, U any](f func([]U, T) []U) Loop {
	return Loop{Type: raw.TypeFor[U](), Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		in, out, used := raw.As[T](chunk), raw.As[U](dst), 0
		for ; used < len(in) && len(out) < ChunkSize; used++ {
			out = f(out, in[used])
		}
		return raw.Erase(out), used
	}}
}

// FlatMapLoop replaces each record by those that f returns.
//
//go:noinline
func FlatMapLoop[T, U any](f func(T) []U) Loop {
	return Loop{Type: raw.TypeFor[U](), Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		in, out, used := raw.As[T](chunk), raw.As[U](dst), 0
		for ; used < len(in) && len(out) < ChunkSize; used++ {
			out = append(out, f(in[used])...)
		}
		return raw.Erase(out), used
	}}
}

// MapValuesLoop applies f to each value.
//
//go:noinline
func MapValuesLoop[K, V, W any](f func(V) W) Loop {
	return Loop{Type: raw.TypeFor[record.Pair[K, W]](), KeepsKeys: true, Step: func(dst, chunk raw.Slice) (raw.Slice, int) {
		in := raw.As[record.Pair[K, V]](chunk)
		out := raw.As[record.Pair[K, W]](dst)[:len(in)]
		for i := range in {
			out[i].Key, out[i].Value = in[i].Key, f(in[i].Value)
		}
		dst.Len = len(in)
		return dst, len(in)
	}}
}

// FlatMapValuesLoop pairs each key with every value that f returns for it.
//
//go:noinline
func FlatMapValuesLoop[K, V, W any](f func(V) []W) Loop {
	loop := AppendLoop(func(dst []record.Pair[K, W], p record.Pair[K, V]) []record.Pair[K, W] {
		for _, w := range f(p.Value) {
			dst = append(dst, record.Pair[K, W]{Key: p.Key, Value: w})
		}
		return dst
	})
	loop.KeepsKeys = true
	return loop
}

// Reducer merges values, in order, into the value at acc.
type Reducer func(acc raw.Ref, values raw.Column)

// One merges a single value.
func (r Reducer) One(acc, value raw.Ref) { r(acc, raw.Column{First: value, Len: 1}) }

// NewReducer returns the reducer of f.
//
//go:noinline
func NewReducer[T any](f func(T, T) T) Reducer {
	return func(at raw.Ref, values raw.Column) {
		acc := *raw.At[T](at)
		for i := range values.Len {
			acc = f(acc, *raw.At[T](values.At(i)))
		}
		*raw.At[T](at) = acc
	}
}

// Comparer orders two records, as the function of slices.SortFunc does.
type Comparer func(a, b raw.Ref) int

// NewComparer returns the comparer of compare.
//
//go:noinline
func NewComparer[T any](compare func(a, b T) int) Comparer {
	return func(a, b raw.Ref) int { return compare(*raw.At[T](a), *raw.At[T](b)) }
}

// Reducing returns the combining that merges each key's values with f.
//
//go:noinline
func Reducing[K comparable, V any](f func(V, V) V) Combining {
	fold := table.NewFolder(nil, f)
	return Combining{Key: table.KeyFor[K](), Value: raw.TypeFor[V](), add: fold, merge: fold}
}

// Folding returns the combining that folds each key's values into a C in every partition, and merges those.
//
//go:noinline
func Folding[K comparable, V, C any](create func(V) C, add func(C, V) C, merge func(C, C) C) Combining {
	return Combining{Key: table.KeyFor[K](), Value: raw.TypeFor[C](), add: table.NewFolder(create, add), merge: table.NewFolder(nil, merge)}
}

// Chunks yields the chunks of a partition.
type Chunks = iter.Seq[raw.Slice]

// Records yields the records of chunks.
//
//go:noinline
func Records[T any](chunks Chunks) iter.Seq[T] {
	return func(yield func(T) bool) {
		chunks(func(chunk raw.Slice) bool {
			for _, v := range raw.As[T](chunk) {
				if !yield(v) {
					return false
				}
			}
			return true
		})
	}
}

// All yields d's records in order, computing no further ahead than a chunk. An error comes last.
//
//go:noinline
func All[T any](ctx context.Context, op *Op, d *Data) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var failure error
		Records[T](allChunks(ctx, op, d, &failure))(func(v T) bool { return yield(v, nil) })
		if failure != nil {
			yield(*new(T), failure)
		}
	}
}

// EachPartition returns f as a function of chunks.
//
//go:noinline
func EachPartition[T any](f func(context.Context, iter.Seq[T]) error) func(context.Context, Chunks) error {
	return func(ctx context.Context, in Chunks) error { return f(ctx, Records[T](in)) }
}

// PartitionLoop is an operator's work on a whole partition.
type PartitionLoop struct {
	Type *raw.Type // of its results
	// Run puts each result in the place that next returns, until that is nil.
	Run func(in Chunks, next func() raw.Ref)
}

// NewPartitionLoop replaces a partition by the sequence that f makes of it.
//
//go:noinline
func NewPartitionLoop[T, U any](f func(iter.Seq[T]) iter.Seq[U]) PartitionLoop {
	return PartitionLoop{Type: raw.TypeFor[U](), Run: func(in Chunks, next func() raw.Ref) {
		for v := range f(Records[T](in)) {
			place := next()
			if place.IsNil() {
				return
			}
			*raw.At[U](place) = v
		}
	}}
}
