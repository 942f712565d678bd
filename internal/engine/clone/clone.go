// Package clone copies and measures values of any type, by a plan made once per type.
//
// Records are views of the block that they came from, so whatever outlives a batch is copied
// with [Key], [Value] or [Detach], and state that user code may change leaves through [Mutable].
// Each of these returns nil where there is nothing to do, so that callers can skip whole loops.
// The functions returned are safe for concurrent use.
//
// Some things are identities and not data, and are always shared: funcs, channels, errors,
// time zones, timers, files, unique.Handle, reflect's types and values, pointers within map
// keys, and pointers to structs that hold a type from sync or sync/atomic, such as *sql.DB.
package clone

import (
	"reflect"
	"strings"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Key returns a function that copies the strings inside a key, so that the key pins no
// block. Its result equals its argument. Key returns nil if K can hold no string.
func Key[K comparable]() func(K) K { return copyFunc[K](modeKey) }

// Value returns a function that makes a deep copy, strings and unexported fields included.
// Cycles are kept; other data that is reached twice may be copied twice. Value returns nil
// if T points to nothing that could be copied.
func Value[T any]() func(T) T { return copyFunc[T](modeValue) }

// Mutable is like [Value], but shares strings. It returns nil if assignment already gives an
// independent copy.
func Mutable[T any]() func(T) T { return copyFunc[T](modeMutable) }

// Detach returns a function that replaces every string and []byte reachable from a value
// by a copy, in place: other slices, maps and pointers stay where they are, so the caller must
// be their only user. Detach returns nil if T can reach no string or []byte.
func Detach[T any]() func(*T) {
	p := planOf(reflect.TypeFor[T]())
	if !p.needs[modeDetach] {
		return nil
	}
	return func(v *T) {
		c := copier{mode: modeDetach}
		c.walk(p, raw.RefOf(v))
	}
}

func copyFunc[T any](m mode) func(T) T {
	t := reflect.TypeFor[T]()
	p := planOf(t)
	switch {
	case !p.needs[m]:
		return nil
	case t.Kind() == reflect.String:
		return func(v T) T {
			s := raw.At[string](raw.RefOf(&v))
			*s = strings.Clone(*s)
			return v
		}
	}
	return func(v T) T {
		c := copier{mode: m}
		for {
			out := v
			if c.walk(p, raw.RefOf(&out)); !c.again() {
				return out
			}
		}
	}
}
