// Package keygroup deals keys into a fixed number of groups, and groups into partitions.
//
// State is stored and moved by group, so the hash is part of the stored format: it is
// the same in every process, architecture and release. A key is first written as a
// sequence of 64-bit words, going by the kind of its type and never by its name:
//
//   - An integer of any width is its value, in two's complement. A bool is 0 or 1.
//   - A string of up to 15 bytes is padded with zeros to 15, followed by its length in
//     one byte, and read as two little-endian words.
//   - A longer string is one word, its XXH64 with seed 0.
//   - A struct is its fields in order, without the blank ones. An array is its elements.
//   - A [net/netip.Addr] is its 16-byte form as two big-endian words, its bit length
//     (0, 32 or 128), and its zone as a string.
//
// Then, starting from h = 0, for each word w:
//
//	hi, lo = the 128-bit product (h ^ w ^ 0xa0761d6478bd642f) * 0xe7037ed1a0b428db
//	h = hi ^ lo
//
// The group is the top ten bits of the 64-bit product h * 0x9e3779b97f4a7c15.
package keygroup

import (
	"math/bits"
	"reflect"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace/millrace/internal/engine/raw"
)

const groupBits = 10

// Count is the number of key groups.
const Count = 1024

// Hash returns the function that gives the 64-bit product for a key of type t, or says why such keys
// do not compare the same way in every process. Sorting by it also sorts by group.
func Hash(t reflect.Type) (func(key raw.Ref) uint64, error) {
	if t.Kind() == reflect.String {
		return func(key raw.Ref) uint64 { return finish(absorbString(0, *raw.At[string](key))) }, nil
	}
	parts, err := partsOf(t)
	if err != nil {
		return nil, err
	}
	return func(key raw.Ref) uint64 { return finish(absorbParts(key, parts)) }, nil
}

// Of returns the group of a hash, from 0 to Count-1.
func Of(hash uint64) int { return int(hash >> (64 - groupBits)) }

// OfString returns the group of a string of up to 15 bytes from its packed form.
func OfString(p raw.Packed) int { return Of(finish(absorb(absorb(0, p.Lo), p.Hi))) }

// OfInteger returns the group of an integer from its packed form.
func OfInteger(p raw.Packed) int { return Of(finish(absorb(0, p.Lo))) }

// Partition returns which of parts partitions owns a group.
func Partition(group, parts int) int { return group * parts / Count }

// Range returns the groups that a partition owns: from <= group < to.
func Range(part, parts int) (from, to int) {
	return (part*Count + parts - 1) / parts, ((part+1)*Count + parts - 1) / parts
}

func absorb(h, word uint64) uint64 {
	hi, lo := bits.Mul64(h^word^0xa0761d6478bd642f, 0xe7037ed1a0b428db)
	return hi ^ lo
}

func absorbString(h uint64, s string) uint64 {
	if len(s) > raw.MaxPacked {
		return absorb(h, xxhash.Sum64String(s))
	}
	p := raw.PackString(s)
	return absorb(absorb(h, p.Lo), p.Hi)
}

func finish(h uint64) uint64 { return h * 0x9e3779b97f4a7c15 }
