package raw

import (
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// Type lets code that is compiled once allocate, copy and clear the values of any Go type. The engine
// works through it, because generic code would be compiled again in every user's build.
//
// A copy first stores each pointer as a pointer, so that the collector hears of it, and then moves
// all bytes at once.
type Type struct {
	Go   reflect.Type
	Size uintptr

	pointers []uintptr // their offsets
	strings  []uintptr // the offsets of those that begin a string
	slice    reflect.Type
}

var types sync.Map // reflect.Type to *Type

// TypeFor returns the description of T.
func TypeFor[T any]() *Type { return pointee((*T)(nil)) }

//go:noinline
func pointee(pointer any) *Type { return TypeOf(reflect.TypeOf(pointer).Elem()) }

// TypeOf returns the description of t. Equal types have the same one.
func TypeOf(t reflect.Type) *Type {
	known, ok := types.Load(t)
	if !ok {
		typ := &Type{Go: t, Size: t.Size(), slice: reflect.SliceOf(t)}
		typ.findPointers(t, 0)
		known, _ = types.LoadOrStore(t, typ)
	}
	return known.(*Type)
}

// findPointers notes the pointers of a part of t, which lies at an offset.
func (t *Type) findPointers(part reflect.Type, at uintptr) {
	switch part.Kind() {
	case reflect.String:
		t.pointers, t.strings = append(t.pointers, at), append(t.strings, at)
	case reflect.Slice, reflect.Pointer, reflect.Map, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		t.pointers = append(t.pointers, at)
	case reflect.Interface:
		t.pointers = append(t.pointers, at, at+unsafe.Sizeof(at))
	case reflect.Struct:
		for field := range part.Fields() {
			t.findPointers(field.Type, at+field.Offset)
		}
	case reflect.Array:
		before := len(t.pointers)
		for i := range part.Len() {
			t.findPointers(part.Elem(), at+uintptr(i)*part.Elem().Size())
			if len(t.pointers) == before {
				return // its elements have none
			}
		}
	}
}

// Field is a part of a struct.
type Field struct {
	Name string
	*Type
	Offset uintptr
}

// In returns the field of the struct at r.
func (f Field) In(r Ref) Ref { return r.Add(f.Offset) }

// Field returns the field of a struct by its name.
func (t *Type) Field(name string) Field {
	field, _ := t.Go.FieldByName(name)
	return Field{name, TypeOf(field.Type), field.Offset}
}

// StructOf returns the struct with the given names and types, laid out as the compiler would.
func StructOf(fields ...Field) *Type { return structOf(nil, fields) }

// TupleOf is StructOf for a struct that is stored as an array of its fields.
func TupleOf(fields ...Field) *Type {
	marker := reflect.StructField{Name: "_", PkgPath: "raw", Type: reflect.TypeFor[struct{}](), Tag: `cbor:",toarray"`}
	return structOf([]reflect.StructField{marker}, fields)
}

func structOf(all []reflect.StructField, fields []Field) *Type {
	all = slices.Grow(all, len(fields))
	for _, field := range fields {
		all = append(all, reflect.StructField{Name: field.Name, Type: field.Go})
	}
	return TypeOf(reflect.StructOf(all))
}

// PairOf returns a struct with the layout of a record.Pair.
func PairOf(key, value *Type) *Type {
	return StructOf(Field{Name: "Key", Type: key}, Field{Name: "Value", Type: value})
}

// SliceOf returns the type of a slice of t.
func (t *Type) SliceOf() *Type { return TypeOf(t.slice) }

// New returns a zero value on the heap.
func (t *Type) New() Ref { return t.Make(1).Data }

// Move copies one value.
func (t *Type) Move(dst, src Ref) {
	for _, offset := range t.pointers {
		*At[Ref](dst.Add(offset)) = *At[Ref](src.Add(offset))
	}
	switch t.Size {
	case 8:
		*At[[8]byte](dst) = *At[[8]byte](src)
	case 16:
		*At[[16]byte](dst) = *At[[16]byte](src)
	default:
		copy(dst.Bytes(int(t.Size)), src.Bytes(int(t.Size)))
	}
}

// Zero clears one value.
func (t *Type) Zero(r Ref) { t.Clear(Slice{Data: r, Len: 1}) }

// Any returns a copy of the value at r.
func (t *Type) Any(r Ref) any { return r.Value(t.Go).Interface() }
