package raw

import (
	"encoding/binary"
	"reflect"
	"unsafe"

	"github.com/millrace/millrace/internal/record"
)

// MaxPacked is the length of the longest string that fits in a [Packed].
const MaxPacked = 15

// Packed is a small key held in two words. A string is its bytes, little-endian and
// padded with zeros, with its length in the last byte. An integer is its value in Lo.
type Packed struct{ Lo, Hi uint64 }

// TooLong is the Hi word that stands for every string longer than [MaxPacked].
const TooLong = (MaxPacked + 1) << 56

// PackString returns the packed form of s.
func PackString(s string) Packed {
	b, n := Bytes(s), uint(len(s))
	le, length := binary.LittleEndian, uint64(n)<<56
	// Two loads that overlap cover each range of lengths without a loop.
	switch {
	case n > MaxPacked:
		return Packed{Hi: TooLong}
	case n >= 8:
		return Packed{le.Uint64(b), le.Uint64(b[n-8:])>>8>>(8*(15-n)&63) | length}
	case n >= 4:
		return Packed{uint64(le.Uint32(b)) | uint64(le.Uint32(b[n-4:]))<<(8*(n-4)&63), length}
	case n > 0:
		return Packed{uint64(b[0]) | uint64(b[n/2])<<(8*(n/2)&63) | uint64(b[n-1])<<(8*(n-1)&63), length}
	}
	return Packed{}
}

// Kind says how the keys of a type are packed. The functions that take a Kind and a
// type parameter K trust that it is KindOf[K]().
type Kind uint8

// The kinds of key.
const (
	KindOther    Kind = iota // cannot be packed
	KindString               // packed up to MaxPacked bytes
	KindSigned               // sign-extended
	KindUnsigned             // zero-extended
	KindPlain                // up to 16 bytes that are equal exactly when the keys are
)

// KindOf returns the kind of the key type K.
func KindOf[K comparable]() Kind {
	t := reflect.TypeFor[K]()
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return KindString
	case zero.CanInt():
		return KindSigned
	case zero.CanUint():
		return KindUnsigned
	case t.Size() <= unsafe.Sizeof(Packed{}) && isPlain(t):
		return KindPlain
	}
	return KindOther
}

// isPlain reports whether t is only integers and booleans, with no byte that == ignores.
func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		var size uintptr
		for field := range t.Fields() {
			if field.Name == "_" || !isPlain(field.Type) {
				return false
			}
			size += field.Type.Size()
		}
		return size == t.Size()
	default:
		zero := reflect.Zero(t)
		return t.Kind() == reflect.Bool || zero.CanInt() || zero.CanUint()
	}
}

// KeyString returns a key of [KindString] as a string.
func KeyString[K comparable](k K) string { return *(*string)(unsafe.Pointer(&k)) }

// PackFixed returns the packed form of an integer or plain key.
func PackFixed[K comparable](kind Kind, k K) (p Packed) {
	at := unsafe.Pointer(&k)
	switch size := unsafe.Sizeof(k); { // a constant in each instantiation
	case size > unsafe.Sizeof(p):
	case kind == KindPlain:
		*(*K)(unsafe.Pointer(&p)) = k
	case size == 8:
		p.Lo = *(*uint64)(at)
	case size == 4:
		p.Lo = extend(kind, uint64(*(*uint32)(at)), 32)
	case size == 2:
		p.Lo = extend(kind, uint64(*(*uint16)(at)), 48)
	case size == 1:
		p.Lo = extend(kind, uint64(*(*uint8)(at)), 56)
	}
	return p
}

func extend(kind Kind, v uint64, unusedBits uint) uint64 {
	if kind == KindSigned {
		return uint64(int64(v<<unusedBits) >> unusedBits)
	}
	return v
}

// UnpackFixed is the inverse of [PackFixed].
func UnpackFixed[K comparable](kind Kind, p Packed) (k K) {
	at := unsafe.Pointer(&k)
	switch size := unsafe.Sizeof(k); {
	case size > unsafe.Sizeof(p):
	case kind == KindPlain:
		k = *(*K)(unsafe.Pointer(&p))
	case size == 8:
		*(*uint64)(at) = p.Lo
	case size == 4:
		*(*uint32)(at) = uint32(p.Lo)
	case size == 2:
		*(*uint16)(at) = uint16(p.Lo)
	case size == 1:
		*(*uint8)(at) = uint8(p.Lo)
	}
	return k
}

// PackKeys sets keys[i] to the packed key of chunk[i]. The kind must not be [KindOther].
func PackKeys[K comparable, V any](kind Kind, chunk []record.Pair[K, V], keys []Packed) {
	keys = keys[:len(chunk)]
	if kind == KindString {
		packStrings(unsafe.Pointer(unsafe.SliceData(chunk)), unsafe.Sizeof(chunk[0]), keys)
		return
	}
	for i := range chunk {
		keys[i] = PackFixed(kind, chunk[i].Key)
	}
}

func packStringsPortable(first unsafe.Pointer, stride uintptr, keys []Packed) {
	for i := range keys {
		keys[i] = PackString(*(*string)(unsafe.Add(first, uintptr(i)*stride)))
	}
}

// Entry is a packed key with its value.
type Entry[V any] struct {
	Key   Packed
	Value V
}

// arenaSize bounds the memory that one unpacked string can keep alive.
const arenaSize = 2 << 10

// Unpack sets dst[i] to entries[i] with its key restored. Strings are carved from
// arena, whose bytes are handed out only once; Unpack returns what is left of it.
func Unpack[K comparable, V any](kind Kind, dst []record.Pair[K, V], entries []Entry[V], arena []byte) []byte {
	dst = dst[:len(entries)]
	if kind != KindString {
		for i := range entries {
			dst[i] = record.Pair[K, V]{Key: UnpackFixed[K](kind, entries[i].Key), Value: entries[i].Value}
		}
		return arena
	}
	for i := range entries {
		if len(arena) <= MaxPacked {
			arena = make([]byte, arenaSize)
		}
		e := &entries[i]
		binary.LittleEndian.PutUint64(arena, e.Key.Lo)
		binary.LittleEndian.PutUint64(arena[8:], e.Key.Hi)
		n := e.Key.Hi >> 56 & MaxPacked
		*(*string)(unsafe.Pointer(&dst[i].Key)) = String(arena[:n])
		dst[i].Value = e.Value
		arena = arena[n:]
	}
	return arena
}
