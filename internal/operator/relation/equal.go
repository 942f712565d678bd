package relation

import (
	"bytes"
	"reflect"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
)

// equality reports whether the values at two addresses are the same.
type equality func(a, b raw.Ref) bool

var timeType = reflect.TypeFor[time.Time]()

// equalityOf returns a deep comparison under which a value equals what a checkpoint restores of it, so that
// a replay finds the same rows unchanged. Floats are compared by their bits, and times without the
// monotonic clock.
func equalityOf(t reflect.Type) equality {
	same := comparisonOf(t)
	return func(a, b raw.Ref) bool { return same(a, b, 0) }
}

// comparison is an equality that knows how many pointers, slices and maps it has followed.
type comparison func(a, b raw.Ref, depth int) bool

// maxDepth ends the comparison of a cyclic value, which then counts as changed.
const maxDepth = 1000

func comparisonOf(t reflect.Type) comparison {
	switch kind := t.Kind(); {
	case t == timeType:
		return func(a, b raw.Ref, _ int) bool { return sameTime(*raw.At[time.Time](a), *raw.At[time.Time](b)) }
	case kind == reflect.String:
		return func(a, b raw.Ref, _ int) bool { return *raw.At[string](a) == *raw.At[string](b) }
	case kind <= reflect.Complex128:
		size := int(t.Size())
		return func(a, b raw.Ref, _ int) bool { return bytes.Equal(a.Bytes(size), b.Bytes(size)) }
	case kind == reflect.Struct:
		return structComparison(t)
	case kind == reflect.Array:
		same := runComparison(t.Elem())
		return func(a, b raw.Ref, depth int) bool { return same(a, b, t.Len(), depth) }
	case kind == reflect.Slice:
		same := runComparison(t.Elem())
		return func(a, b raw.Ref, depth int) bool {
			x, y := raw.At[raw.Slice](a), raw.At[raw.Slice](b)
			return x.Len == y.Len && x.Data.IsNil() == y.Data.IsNil() && same(x.Data, y.Data, x.Len, depth+1)
		}
	case kind == reflect.Pointer:
		same := runComparison(t.Elem())
		return func(a, b raw.Ref, depth int) bool {
			x, y := *raw.At[raw.Ref](a), *raw.At[raw.Ref](b)
			return x == y || !x.IsNil() && !y.IsNil() && same(x, y, 1, depth+1)
		}
	case kind == reflect.Map:
		return mapComparison(t)
	}
	return func(a, b raw.Ref, _ int) bool {
		return reflect.DeepEqual(a.Value(t).Interface(), b.Value(t).Interface())
	}
}

func sameTime(a, b time.Time) bool {
	_, aOffset := a.Zone()
	_, bOffset := b.Zone()
	return a.Round(0).Equal(b.Round(0)) && aOffset == bOffset
}

func structComparison(t reflect.Type) comparison {
	var offsets []uintptr
	var fields []comparison
	for field := range t.Fields() {
		if field.Type.Size() > 0 {
			offsets, fields = append(offsets, field.Offset), append(fields, comparisonOf(field.Type))
		}
	}
	return func(a, b raw.Ref, depth int) bool {
		for i, same := range fields {
			if !same(a.Add(offsets[i]), b.Add(offsets[i]), depth) {
				return false
			}
		}
		return true
	}
}

// runComparison compares n values that lie side by side. It plans on first use, as a type may hold itself.
func runComparison(element reflect.Type) func(a, b raw.Ref, n, depth int) bool {
	size := element.Size()
	if element.Kind() <= reflect.Complex128 {
		return func(a, b raw.Ref, n, _ int) bool { return bytes.Equal(a.Bytes(n*int(size)), b.Bytes(n*int(size))) }
	}
	plan := sync.OnceValue(func() comparison { return comparisonOf(element) })
	return func(a, b raw.Ref, n, depth int) bool {
		same := plan()
		for i := range n {
			if depth > maxDepth || !same(a.Index(i, size), b.Index(i, size), depth) {
				return false
			}
		}
		return true
	}
}

func mapComparison(t reflect.Type) comparison {
	same := runComparison(t.Elem())
	return func(a, b raw.Ref, depth int) bool {
		x, y := a.Value(t), b.Value(t)
		if x.Len() != y.Len() || x.IsNil() != y.IsNil() {
			return false
		}
		left, right := reflect.New(t.Elem()), reflect.New(t.Elem())
		for key, value := range x.Seq2() {
			other := y.MapIndex(key)
			if !other.IsValid() {
				return false
			}
			left.Elem().Set(value)
			right.Elem().Set(other)
			if !same(raw.Target(left), raw.Target(right), 1, depth+1) {
				return false
			}
		}
		return true
	}
}
