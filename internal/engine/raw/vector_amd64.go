//go:build !purego

package raw

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"
)

var (
	hasAVX2   = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT
	hasAVX512 = hasAVX2 && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL &&
		cpu.X86.HasAVX512VBMI && cpu.X86.HasAVX512VBMI2
)

// HasFields reports whether [Fields] can ever succeed on this machine.
var HasFields = hasAVX2

// bitPlaces has, for each byte, the places of its set bits, one to a byte.
//
//nolint:unused // fieldEdgesAVX2 reads it
var bitPlaces = func() (places [256]uint64) {
	for b := range places {
		for bit := 7; bit >= 0; bit-- {
			if b>>bit&1 != 0 {
				places[b] = places[b]<<8 | uint64(bit)
			}
		}
	}
	return places
}()

// Fields appends the fields of s, as [strings.Fields] gives them. It appends nothing
// and reports false if s is longer than [MaxFields] or may hold a space beyond ASCII,
// or if the machine lacks the instructions.
func Fields(dst []string, s string) (_ []string, ok bool) {
	if !HasFields || len(s) > MaxFields {
		return dst, false
	}
	var edges [MaxFields/2 + 1][2]uint8
	var n int
	switch {
	case hasAVX512:
		n = fieldEdgesAVX512(s, &edges)
	case len(s) >= 32:
		n = fieldEdgesAVX2(s, &edges)
	default:
		padded := [32]byte(Bytes("                                "))
		copy(padded[:], s)
		n = fieldEdgesAVX2(String(padded[:]), &edges)
	}
	if n < 0 {
		return dst, false
	}
	used := len(dst)
	if n > cap(dst)-used {
		dst = slices.Grow(dst, n)
	}
	dst = dst[:used+n]
	text, fields := unsafe.Pointer(unsafe.StringData(s)), unsafe.Pointer(unsafe.SliceData(dst))
	for i := range edges[:n] {
		from, to := int(edges[i][0]), int(edges[i][1])
		field := (*stringHeader)(unsafe.Add(fields, uintptr(used+i)*unsafe.Sizeof(s)))
		*field = stringHeader{unsafe.Add(text, from), to - from}
	}
	return dst, true
}

// Lines appends up to limit lines from the start of s, without their "\n", and returns the rest of s.
// It may stop before any line, and always does in the last 63 bytes.
func Lines(dst []string, s string, limit int) (_ []string, rest string) {
	const reach = 1 << 16 // of a uint16
	var ends [512]uint16
	whole := min(len(s), reach) &^ 63
	if !hasAVX2 || whole == 0 || limit <= 0 {
		return dst, s
	}
	n := min(lineEndsAVX2(s[:whole], ends[:min(limit+65, len(ends))]), limit)
	used, from := len(dst), 0
	dst = slices.Grow(dst, n)[:used+n]
	for i, end := range ends[:n] {
		dst[used+i], from = s[from:end], int(end)+1
	}
	return dst, s[from:]
}

// stringHeader builds a string without the checks of [unsafe.String].
type stringHeader struct {
	data unsafe.Pointer
	len  int
}

func packStrings(first unsafe.Pointer, stride uintptr, keys []Packed) {
	switch {
	case hasAVX512:
		packStringsAVX512(first, stride, keys)
	case hasAVX2:
		packStringsAVX2(first, stride, keys)
	default:
		packStringsPortable(first, stride, keys)
	}
}

// hashSome hashes the first keys with vector instructions and returns how many.
func hashSome(keys []Packed, hashes []uint32) int {
	n := len(keys) &^ 7
	switch {
	case hasAVX512:
		hashAVX512(keys[:n], hashes)
	case hasAVX2:
		hashAVX2(keys[:n], hashes)
	default:
		return 0
	}
	return n
}

func probe(index []Group, hashes, found []uint32, first unsafe.Pointer, stride uintptr, count uint32) {
	if hasAVX2 {
		probeAVX2(index, hashes, found, first, stride, count)
	} else {
		probePortable(index, hashes, found, first, stride, count)
	}
}

// fieldEdgesAVX512 writes where each field of s starts and ends and returns how many
// there are, or -1 if a byte of s could begin a space beyond ASCII.
//
//go:noescape
func fieldEdgesAVX512(s string, edges *[MaxFields/2 + 1][2]uint8) int

//go:noescape
func fieldEdgesAVX2(s string, edges *[MaxFields/2 + 1][2]uint8) int

// lineEndsAVX2 writes the places of the first line ends in s, and returns how many. ends has at least 66 places.
//
//go:noescape
func lineEndsAVX2(s string, ends []uint16) (n int)

//go:noescape
func packStringsAVX2(first unsafe.Pointer, stride uintptr, keys []Packed)

//go:noescape
func hashAVX2(keys []Packed, hashes []uint32)

//go:noescape
func packStringsAVX512(first unsafe.Pointer, stride uintptr, keys []Packed)

//go:noescape
func hashAVX512(keys []Packed, hashes []uint32)

//go:noescape
func probeAVX2(index []Group, hashes, found []uint32, first unsafe.Pointer, stride uintptr, count uint32)
