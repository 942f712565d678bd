package clone

import "github.com/millrace/millrace/internal/engine/raw"

// These give the package's functions their types back, so that the tests can pass plain values.

func keyFor[T any]() func(T) T     { return copying[T](Key(raw.TypeFor[T]())) }
func valueFor[T any]() func(T) T   { return copying[T](Value(raw.TypeFor[T]())) }
func mutableFor[T any]() func(T) T { return copying[T](Mutable(raw.TypeFor[T]())) }

func copying[T any](f Func) func(T) T {
	if f == nil {
		return nil
	}
	return func(v T) T {
		f(raw.RefOf(&v))
		return v
	}
}

func detachFor[T any]() func(*T) {
	f := Detach(raw.TypeFor[T]())
	if f == nil {
		return nil
	}
	return func(v *T) { f(raw.RefOf(v)) }
}

func sizeFor[T any]() func([]T) int64 {
	size := Size(raw.TypeFor[T]())
	return func(records []T) int64 { return size(raw.Erase(records)) }
}
