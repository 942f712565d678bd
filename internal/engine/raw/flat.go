package raw

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// maxFlatString is the length of the longest string that Flatten copies. Longer ones are often shared by
// many records, each of which would get a copy.
const maxFlatString = 256

const wordSize = int(unsafe.Sizeof(uintptr(0)))

// isShort reports whether the pointer at offset in a record is that of a string that Flatten copies.
func (t *Type) isShort(record Ref, offset uintptr) bool {
	return slices.Contains(t.strings, offset) && len(*At[string](record.Add(offset))) <= maxFlatString
}

// FlatSize estimates the bytes that Flatten makes of records, from a few of them.
func (t *Type) FlatSize(records Slice) int64 {
	const samples = 8
	text := 0
	for i := 0; i < samples && records.Len > 0; i++ {
		record := t.At(records, i*records.Len/samples)
		for _, offset := range t.strings {
			if t.isShort(record, offset) {
				text += len(*At[string](record.Add(offset)))
			}
		}
	}
	return int64(records.Len) * int64(int(t.Size)+text/samples)
}

// Flatten appends the memory of records to dst, and then the text of their short strings. It returns their
// other pointers, which keep what they point to alive. Only this process can read the result.
//
// In the bytes, the place of each pointer is zero, or holds its position in kept, counted from 1.
func (t *Type) Flatten(dst []byte, records Slice) (data []byte, kept []Ref) {
	start := len(dst)
	dst = append(dst, records.Data.Bytes(records.Len*int(t.Size))...)
	for _, offset := range t.pointers {
		for i := range records.Len {
			record, position := t.At(records, i), 0
			switch pointer := *At[Ref](record.Add(offset)); {
			case t.isShort(record, offset):
				dst = append(dst, *At[string](record.Add(offset))...)
			case pointer.IsNil():
			case len(kept) > 0 && kept[len(kept)-1] == pointer:
				position = len(kept)
			default:
				kept = append(kept, pointer)
				position = len(kept)
			}
			word := dst[start+i*int(t.Size)+int(offset):][:wordSize]
			clear(word)
			binary.NativeEndian.PutUint32(word, uint32(position))
		}
	}
	return dst, kept
}

// Unflatten fills records, which are zero, with those that Flatten was given. It spoils data, and keeps none of it.
func (t *Type) Unflatten(records Slice, data []byte, kept []Ref) {
	n, size := records.Len, int(t.Size)
	positions := make([]uint32, 0, n*len(t.pointers))
	for _, offset := range t.pointers {
		for i := range n {
			word := data[i*size+int(offset):][:wordSize]
			positions = append(positions, binary.NativeEndian.Uint32(word))
			clear(word) // the collector must never see a position where it expects a pointer
		}
	}
	text := string(data[n*size:])
	copy(records.Data.Bytes(n*size), data)
	for k, offset := range t.pointers {
		for i, position := range positions[k*n:][:n] {
			switch record := t.At(records, i); {
			case position > 0:
				*At[Ref](record.Add(offset)) = kept[position-1]
			case t.isShort(record, offset):
				s := At[string](record.Add(offset))
				*s, text = text[:len(*s)], text[len(*s):]
			}
		}
	}
}
