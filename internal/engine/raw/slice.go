package raw

import (
	"reflect"
	"unsafe"
)

// Slice has the layout of every Go slice. Its holder knows the [Type] of its elements, whose methods
// do for it what Go's built-in functions do for a typed one.
type Slice struct {
	Data     Ref
	Len, Cap int
}

// Erase returns s without its type.
func Erase[T any](s []T) Slice { return *(*Slice)(unsafe.Pointer(&s)) }

// As returns s as a slice of T, which must have the layout of its elements.
func As[T any](s Slice) []T { return *(*[]T)(unsafe.Pointer(&s)) }

// Emptied returns s[:0].
func (s Slice) Emptied() Slice { return Slice{Data: s.Data, Cap: s.Cap} }

// MakeSlice returns a slice of type t with n zero elements.
func MakeSlice(t reflect.Type, n int) Slice {
	return Slice{Target(reflect.MakeSlice(t, n, n)), n, n}
}

// MakeFlatSlice returns a slice of n zero elements of size bytes that hold no pointers.
func MakeFlatSlice(n int, size uintptr) Slice {
	words := make([]uint64, (uintptr(n)*size+7)/8) // words, to suit any element's alignment
	return Slice{Ref{unsafe.Pointer(unsafe.SliceData(words))}, n, n}
}

// Make returns n zero elements.
func (t *Type) Make(n int) Slice {
	if len(t.pointers) == 0 {
		return MakeFlatSlice(n, t.Size)
	}
	return MakeSlice(t.slice, n)
}

// At returns the address of s[i].
func (t *Type) At(s Slice, i int) Ref {
	if uint(i) >= uint(s.Len) {
		panic("raw: an index is out of range")
	}
	return s.Data.Index(i, t.Size)
}

// Cut returns s[from:to:to].
func (t *Type) Cut(s Slice, from, to int) Slice {
	if uint(to) > uint(s.Cap) || uint(from) > uint(to) {
		panic("raw: the bounds of a slice are out of range")
	}
	if from == to {
		return Slice{} // its address could lie in the next object
	}
	return Slice{s.Data.Index(from, t.Size), to - from, to - from}
}

// Grow returns s with room for n more elements. It at least doubles an array that is too small.
func (t *Type) Grow(s Slice, n int) Slice {
	if s.Cap-s.Len >= n {
		return s
	}
	return t.Append(t.Make(max(s.Len+n, 2*s.Cap)).Emptied(), s)
}

// Append returns s with the elements of more, which must lie elsewhere.
func (t *Type) Append(s, more Slice) Slice {
	if more.Len == 0 {
		return s
	}
	s = t.Grow(s, more.Len)
	to, size := s.Data.Index(s.Len, t.Size), uintptr(more.Len)*t.Size
	for _, offset := range t.pointers {
		for ; offset < size; offset += t.Size {
			*At[Ref](to.Add(offset)) = *At[Ref](more.Data.Add(offset))
		}
	}
	copy(to.Bytes(int(size)), more.Data.Bytes(int(size)))
	s.Len += more.Len
	return s
}

// Push lengthens *s by one element, and returns it. It holds what the array held there.
func (t *Type) Push(s *Slice) Ref {
	if s.Len == s.Cap {
		*s = t.Grow(*s, 1)
	}
	s.Len++
	return s.Data.Index(s.Len-1, t.Size)
}

// Clone returns a shallow copy of s, which is nil if s is empty.
func (t *Type) Clone(s Slice) Slice { return t.Append(Slice{}, s) }

// Clear zeroes the elements of s.
func (t *Type) Clear(s Slice) {
	size := uintptr(s.Len) * t.Size
	for _, offset := range t.pointers {
		for ; offset < size; offset += t.Size {
			*At[Ref](s.Data.Add(offset)) = Ref{}
		}
	}
	clear(s.Data.Bytes(int(size)))
}

// Column is a run of values that lie Stride bytes apart, such as the keys of a slice of pairs.
type Column struct {
	First  Ref
	Stride uintptr
	Len    int
}

// Column returns what lies at offset in each element of s.
func (t *Type) Column(s Slice, offset uintptr) Column {
	if s.Len == 0 {
		return Column{}
	}
	return Column{s.Data.Add(offset), t.Size, s.Len}
}

// At returns the address of value i, which must exist.
func (c Column) At(i int) Ref { return c.First.Index(i, c.Stride) }

// Cut returns up to n values from value from on, which must exist.
func (c Column) Cut(from, n int) Column { return Column{c.At(from), c.Stride, min(n, c.Len-from)} }

// IndexOf returns which value of the column lies at r, if any does.
func (c Column) IndexOf(r Ref) (i int, ok bool) {
	offset := uintptr(r.p) - uintptr(c.First.p)
	if offset >= uintptr(c.Len)*c.Stride || offset%c.Stride != 0 {
		return 0, false
	}
	return int(offset / c.Stride), true
}
