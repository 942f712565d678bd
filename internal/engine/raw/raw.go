// Package raw holds all of the project's unsafe code and assembly: views between
// strings and bytes, access to a value by its kind, and the vector kernels of the
// hot path. Every kernel has a portable form, which the purego build tag selects.
// Nothing here reads outside the memory it is given.
package raw

import "unsafe"

// String returns b as a string without copying it. The bytes must never change
// while the string is in use.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns the bytes of s without copying them. They must not be written.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// MaxFields is the length of the longest string that [Fields] splits.
const MaxFields = 128
