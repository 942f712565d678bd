package raw

import (
	"encoding/binary"
	"reflect"
	"unsafe"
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

// Kind says how the keys of a type are packed.
type Kind uint8

// The kinds of key.
const (
	KindOther    Kind = iota // cannot be packed
	KindString               // packed up to MaxPacked bytes
	KindSigned               // sign-extended
	KindUnsigned             // zero-extended
	KindPlain                // up to 16 bytes that are equal exactly when the keys are
)

// KindOf returns the kind of the key type t.
func KindOf(t reflect.Type) Kind {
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

// PackFixed returns the packed form of an integer or plain key of size bytes.
func PackFixed(kind Kind, size uintptr, key Ref) (p Packed) {
	switch {
	case kind == KindPlain:
		copy(RefOf(&p).Bytes(int(size)), key.Bytes(int(size)))
	case size == 8:
		p.Lo = *At[uint64](key)
	case size == 4:
		p.Lo = extend(kind, uint64(*At[uint32](key)), 32)
	case size == 2:
		p.Lo = extend(kind, uint64(*At[uint16](key)), 48)
	default:
		p.Lo = extend(kind, uint64(*At[uint8](key)), 56)
	}
	return p
}

func extend(kind Kind, v uint64, unusedBits uint) uint64 {
	if kind == KindSigned {
		return uint64(int64(v<<unusedBits) >> unusedBits)
	}
	return v
}

// PackKeys sets packed[i] to the packed form of key i, which takes size bytes. The kind must not be [KindOther].
func PackKeys(kind Kind, size uintptr, keys Column, packed []Packed) {
	packed = packed[:keys.Len]
	switch {
	case kind == KindString:
		packStrings(keys.First.p, keys.Stride, packed)
	case kind != KindPlain && size == 8:
		for i := range packed {
			packed[i] = Packed{Lo: *At[uint64](keys.At(i))}
		}
	case size == 16:
		for i := range packed {
			*At[[16]byte](RefOf(&packed[i])) = *At[[16]byte](keys.At(i))
		}
	default:
		for i := range packed {
			packed[i] = PackFixed(kind, size, keys.At(i))
		}
	}
}

func packStringsPortable(first unsafe.Pointer, stride uintptr, keys []Packed) {
	for i := range keys {
		keys[i] = PackString(*(*string)(unsafe.Add(first, uintptr(i)*stride)))
	}
}

// arenaSize bounds the memory that one unpacked string can keep alive.
const arenaSize = 2 << 10

// Unpack restores a packed key of size bytes. A string is carved from arena, whose bytes are handed
// out only once; Unpack returns what is left of it.
func Unpack(kind Kind, size uintptr, key Ref, p Packed, arena []byte) []byte {
	switch {
	case kind == KindString:
		if len(arena) <= MaxPacked {
			arena = make([]byte, arenaSize)
		}
		binary.LittleEndian.PutUint64(arena, p.Lo)
		binary.LittleEndian.PutUint64(arena[8:], p.Hi)
		n := p.Hi >> 56 & MaxPacked
		*At[string](key) = String(arena[:n])
		return arena[n:]
	case kind == KindPlain:
		copy(key.Bytes(int(size)), RefOf(&p).Bytes(int(size)))
	case size == 8:
		*At[uint64](key) = p.Lo
	case size == 4:
		*At[uint32](key) = uint32(p.Lo)
	case size == 2:
		*At[uint16](key) = uint16(p.Lo)
	default:
		*At[uint8](key) = uint8(p.Lo)
	}
	return arena
}
