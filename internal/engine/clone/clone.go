// Package clone copies and measures values of any type, by a plan made once per type.
//
// Records are views of the block that they came from, so whatever outlives a batch is copied
// with [Key], [Value] or [Detach], and state that user code may change leaves through [Mutable].
// Each of these returns a [Func], which is nil where there is nothing to do.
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

// Func turns a shallow copy of a value into a deeper one, where it lies. It is safe for concurrent use.
type Func func(raw.Ref)

// One applies f, if there is one, to the value at r.
func (f Func) One(r raw.Ref) {
	if f != nil {
		f(r)
	}
}

// All applies f, if there is one, to each of values.
func (f Func) All(values raw.Column) {
	for i := 0; f != nil && i < values.Len; i++ {
		f(values.At(i))
	}
}

// Key copies the strings inside a key, so that the key pins no block and still equals itself.
// It is nil if t can hold no string.
func Key(t *raw.Type) Func { return copyFunc(t, modeKey) }

// Value makes a deep copy, strings and unexported fields included. Cycles are kept; other data that
// is reached twice may be copied twice. It is nil if t points to nothing that could be copied.
func Value(t *raw.Type) Func { return copyFunc(t, modeValue) }

// Mutable is like [Value], but shares strings. It is nil if assignment already gives an independent copy.
func Mutable(t *raw.Type) Func { return copyFunc(t, modeMutable) }

// Detach replaces every string and []byte reachable from a value by a copy. Other slices, maps and
// pointers stay where they are, so the caller must be their only user. It is nil if t can reach neither.
func Detach(t *raw.Type) Func { return copyFunc(t, modeDetach) }

func copyFunc(t *raw.Type, m mode) Func {
	p := planOf(t.Go)
	switch {
	case !p.needs[m]:
		return nil
	case t.Go.Kind() == reflect.String:
		return func(r raw.Ref) { *raw.At[string](r) = strings.Clone(*raw.At[string](r)) }
	case !p.mayRepeat():
		return func(r raw.Ref) {
			c := copier{mode: m}
			c.walk(p, r)
		}
	}
	return func(r raw.Ref) {
		c, original := copier{mode: m}, t.New()
		t.Move(original, r)
		for c.walk(p, r); c.again(); c.walk(p, r) {
			t.Move(r, original)
		}
	}
}

// mayRepeat reports whether a walk can meet a cyclic type, and so may have to start again.
func (p *plan) mayRepeat() bool {
	always := func(*slot) bool { return true }
	return p.cyclic || p.reaches(always, func(s *slot) bool { return s.elem != nil && s.elem.cyclic })
}
