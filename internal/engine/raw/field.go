package raw

import (
	"reflect"
	"unsafe"
)

// Ref is the address of a value whose type the holder knows from reflection. It lets code
// that was planned once per type reach fields and elements without reflecting on each value.
// A Ref has the layout of a pointer, so At[Ref] reads and writes pointer fields.
type Ref struct{ p unsafe.Pointer }

// RefOf returns the address p.
func RefOf[T any](p *T) Ref { return Ref{unsafe.Pointer(p)} }

// Target returns what v, a pointer or a slice, points to.
func Target(v reflect.Value) Ref { return Ref{v.UnsafePointer()} }

// At returns r as a *T. The value at r must have the layout of T.
func At[T any](r Ref) *T { return (*T)(r.p) }

// Add returns the address offset bytes on, which must lie within the same value.
func (r Ref) Add(offset uintptr) Ref { return Ref{unsafe.Add(r.p, offset)} }

// Index returns the address of element i of the array at r, whose elements take size bytes.
func (r Ref) Index(i int, size uintptr) Ref { return r.Add(uintptr(i) * size) }

// IsNil reports whether r points nowhere.
func (r Ref) IsNil() bool { return r.p == nil }

// Bytes returns the n bytes at r, which must hold no pointers.
func (r Ref) Bytes(n int) []byte { return unsafe.Slice((*byte)(r.p), n) }

// Value returns the value of type t at r, settable even if it is an unexported field.
func (r Ref) Value(t reflect.Type) reflect.Value { return reflect.NewAt(t, r.p).Elem() }
