package engine

import (
	"cmp"
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/millrace/millrace/internal/fault"
)

// errEnough stops a scan whose reader has all that it wants.
var errEnough = errors.New("engine: enough records")

// Chunks returns what step makes of each chunk of d. It gets an empty buffer to append to.
func Chunks[T, U any](op *Op, d *Data[T], step func(t *Task, dst []U, chunk []T) ([]U, error)) *Data[U] {
	return Narrow(d, func(t *Task, p int, emit Emit[U]) error {
		var out []U
		return d.scan(t, p, func(chunk []T) (err error) {
			t.Enter(op, len(chunk))
			if out, err = step(t, out[:0], chunk); err != nil || len(out) == 0 {
				return err
			}
			return emit(out)
		})
	})
}

// Map applies f to each record.
func Map[T, U any](op *Op, d *Data[T], f func(T) U) *Data[U] {
	return Chunks(op, d, func(_ *Task, dst []U, chunk []T) ([]U, error) {
		return mapChunk(slices.Grow(dst, len(chunk))[:len(chunk)], chunk, f), nil
	})
}

func mapChunk[T, U any](dst []U, chunk []T, f func(T) U) []U {
	for i := range chunk {
		dst[i] = f(chunk[i])
	}
	return dst
}

// Filter keeps the records for which keep is true.
func Filter[T any](op *Op, d *Data[T], keep func(T) bool) *Data[T] {
	return KeysOf(d, Chunks(op, d, func(_ *Task, dst, chunk []T) ([]T, error) {
		for i := range chunk {
			if keep(chunk[i]) {
				dst = append(dst, chunk[i])
			}
		}
		return dst, nil
	}))
}

// FlatMapAppend has f append each record's results to a buffer.
func FlatMapAppend[T, U any](op *Op, d *Data[T], f func([]U, T) []U) *Data[U] {
	return Narrow(d, func(t *Task, p int, emit Emit[U]) error {
		var out []U
		return d.scan(t, p, func(chunk []T) error {
			for fresh := len(chunk); len(chunk) > 0; fresh = 0 {
				t.Enter(op, fresh)
				if out, chunk = appendChunk(out[:0], chunk, f); len(out) == 0 {
					continue
				}
				if err := emit(out); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// appendChunk applies f until dst is a full chunk, and returns the records that are left.
func appendChunk[T, U any](dst []U, chunk []T, f func([]U, T) []U) (out []U, rest []T) {
	for i := range chunk {
		if dst = f(dst, chunk[i]); len(dst) >= ChunkSize {
			return dst, chunk[i+1:]
		}
	}
	return dst, nil
}

// FlatMap replaces each record by those that f returns.
func FlatMap[T, U any](op *Op, d *Data[T], f func(T) []U) *Data[U] {
	return FlatMapAppend(op, d, func(dst []U, v T) []U { return append(dst, f(v)...) })
}

// MapValues applies f to each value.
func MapValues[K, V, W any](op *Op, d *Data[Pair[K, V]], f func(V) W) *Data[Pair[K, W]] {
	return KeysOf(d, Map(op, d, func(p Pair[K, V]) Pair[K, W] { return Pair[K, W]{Key: p.Key, Value: f(p.Value)} }))
}

// FlatMapValues pairs each key with every value that f returns for it.
func FlatMapValues[K, V, W any](op *Op, d *Data[Pair[K, V]], f func(V) []W) *Data[Pair[K, W]] {
	return KeysOf(d, FlatMapAppend(op, d, func(dst []Pair[K, W], p Pair[K, V]) []Pair[K, W] {
		for _, w := range f(p.Value) {
			dst = append(dst, Pair[K, W]{Key: p.Key, Value: w})
		}
		return dst
	}))
}

// records returns partition p as a sequence. An error of the scan ends it, and goes to fail.
// So does a panic in an earlier operator: the loop may be on a goroutine of the user's, where it would
// end the process, or under the user's recover, where it would pass for the end of the records.
func records[T any](t *Task, op *Op, d *Data[T], p int, fail func(error)) iter.Seq[T] {
	return func(yield func(T) bool) {
		inLoop := false
		defer func() {
			if inLoop {
				return
			}
			if value := recover(); value != nil {
				fail(fault.Recovered(t.op.String(), value))
			}
			t.Enter(op, 0)
		}()
		err := d.scan(t, p, func(chunk []T) error {
			t.Enter(op, len(chunk))
			more := true
			inLoop = true
			for i := 0; more && i < len(chunk); i++ {
				more = yield(chunk[i])
			}
			if inLoop = false; !more {
				return errEnough
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			fail(err)
		}
	}
}

// MapPartitions replaces each partition, empty or not, by the sequence that f makes of it.
func MapPartitions[T, U any](op *Op, d *Data[T], f func(iter.Seq[T]) iter.Seq[U]) *Data[U] {
	return Narrow(d, func(t *Task, p int, emit Emit[U]) (err error) {
		var out []U
		var origin Origin // of out
		flush := func() {
			if err == nil && len(out) > 0 {
				t.Origin, origin = origin, t.Origin
				err = emit(out)
				t.Origin = origin
				t.Enter(op, 0)
			}
			out, origin = out[:0], t.Origin
		}
		t.Enter(op, 0)
		for v := range f(records(t, op, d, p, func(cause error) { err = cause })) {
			if len(out) == ChunkSize || t.Origin != origin {
				flush()
			}
			if err != nil {
				break
			}
			out = append(out, v)
		}
		flush()
		return err
	})
}

// PerPartition folds each partition's chunks, from A's zero value, and yields what finish returns.
func PerPartition[T, A, U any](op *Op, d *Data[T], step func(A, []T) A, finish func(A) []U) *Data[U] {
	return Narrow(d, func(t *Task, p int, emit Emit[U]) error {
		var acc A
		err := d.scan(t, p, func(chunk []T) error {
			t.Enter(op, len(chunk))
			acc = step(acc, chunk)
			return nil
		})
		if err != nil {
			return err
		}
		t.Enter(op, 0)
		t.Origin = Origin{}
		return EmitAll(t, finish(acc), emit)
	})
}

func one[T any](v T) []T { return []T{v} }

func concat[T any](all, chunk []T) []T { return append(all, chunk...) }

// Glom turns each partition into one slice.
func Glom[T any](op *Op, d *Data[T]) *Data[[]T] { return PerPartition(op, d, concat[T], one[[]T]) }

// limit keeps the first n records of each partition, and computes no more than it must.
func limit[T any](d *Data[T], n int) *Data[T] {
	return Narrow(d, func(t *Task, p int, emit Emit[T]) error {
		left := n
		err := d.scan(t, p, func(chunk []T) error {
			chunk = chunk[:min(len(chunk), left)]
			left -= len(chunk)
			if err := emit(chunk); err != nil || left > 0 {
				return err
			}
			return errEnough
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	})
}

// Exhaustive returns d, computed to the end of each partition even if its reader wants only the start.
func Exhaustive[T any](d *Data[T]) *Data[T] {
	return Narrow(d, func(t *Task, p int, emit Emit[T]) error {
		var stopped error
		err := d.scan(t, p, func(chunk []T) error {
			if stopped == nil {
				stopped = emit(chunk)
			}
			if errors.Is(stopped, errEnough) {
				return nil
			}
			return stopped
		})
		return cmp.Or(err, stopped)
	})
}

// Sample keeps each record with the given probability or, with replacement, that often on average.
func Sample[T any](op *Op, d *Data[T], withReplacement bool, fraction float64, seed uint64) *Data[T] {
	return KeysOf(d, Narrow(d, func(t *Task, p int, emit Emit[T]) error {
		random := rand.New(rand.NewPCG(seed, uint64(p)))
		most, rate := math.MaxInt, fraction
		if !withReplacement {
			most, rate = 1, -math.Log1p(-fraction) // at least one arrival, with probability fraction
		}
		return FlatMapAppend(op, d, func(dst []T, v T) []T {
			// The arrivals of a Poisson process in unit time.
			for n, at := 0, random.ExpFloat64(); n < most && at < rate; n, at = n+1, at+random.ExpFloat64() {
				dst = append(dst, v)
			}
			return dst
		}).scan(t, p, emit)
	}))
}
