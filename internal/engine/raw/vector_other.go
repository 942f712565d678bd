//go:build !amd64 || purego

package raw

import "unsafe"

// HasFields reports whether [Fields] can ever succeed on this machine.
const HasFields = false

// Fields has no vector form here, so it leaves every string to its caller.
func Fields(dst []string, _ string) (_ []string, ok bool) { return dst, false }

// Lines has no vector form here either.
func Lines(dst []string, s string, _ int) (_ []string, rest string) { return dst, s }

func packStrings(first unsafe.Pointer, stride uintptr, keys []Packed) {
	packStringsPortable(first, stride, keys)
}

func hashSome([]Packed, []uint32) int { return 0 }

func probe(index []Group, hashes, found []uint32, first unsafe.Pointer, stride uintptr, count uint32) {
	probePortable(index, hashes, found, first, stride, count)
}
