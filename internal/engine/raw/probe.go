package raw

import (
	"math/rand/v2"
	"unsafe"
)

// HashBit is set in every hash, so that no hash looks like an empty word of an index.
const HashBit = 1 << 31

// seed differs in each process, so that colliding keys cannot be prepared.
var seed = [4]uint32{rand.Uint32(), rand.Uint32(), rand.Uint32(), rand.Uint32()}

// Hash returns the hash of p in this process.
func (p Packed) Hash() uint32 {
	// This sum is the universal hash NH, whose 32-bit products suit vector units.
	sum := uint64(uint32(p.Lo)+seed[0])*uint64(uint32(p.Lo>>32)+seed[1]) +
		uint64(uint32(p.Hi)+seed[2])*uint64(uint32(p.Hi>>32)+seed[3])
	return uint32((sum^sum>>32)*0x9e3779b97f4a7c15>>32) | HashBit
}

// HashAll sets hashes[i] to keys[i].Hash().
func HashAll(keys []Packed, hashes []uint32) {
	hashes = hashes[:len(keys)]
	for i := hashSome(keys, hashes); i < len(keys); i++ {
		hashes[i] = keys[i].Hash()
	}
}

// Group is four words of a hash index, which is a power-of-two number n of groups.
// A hash h belongs to group h%n. A word in use holds an entry's number in the bits
// of 2n-1, and the rest of the entry's hash, its tag, above them.
type Group [4]uint32

// Match returns the lowest entry number among the words with the given tag. If there
// is none, the result has a tag bit set and so exceeds every entry number.
func (g *Group) Match(tag uint32) uint32 {
	return uint32(lower(lower(int64(g[0]^tag), int64(g[1]^tag)), lower(int64(g[2]^tag), int64(g[3]^tag))))
}

// lower is min without a branch, which the compiler would use where the result picks
// an address, and which could not be predicted here.
func lower(a, b int64) int64 {
	a -= b
	return b + a&(a>>63)
}

// Probe sets found[i] to the entry that most likely has hashes[i], or to entries.Len
// if its own group has none, and starts to load those entries. It has no branch that
// depends on the data, so its cache misses overlap. The caller compares the keys.
func Probe(index []Group, hashes, found []uint32, entries Column) {
	_ = index[0]
	probe(index, hashes, found[:len(hashes)], entries.First.p, entries.Stride, uint32(entries.Len))
}

// probePortable reads a byte of each group and entry, for want of a prefetch instruction.
// It returns their sum and is not inlined so that the compiler keeps those loads.
//
//go:noinline
func probePortable(index []Group, hashes, found []uint32, first unsafe.Pointer, stride uintptr, count uint32) (sum byte) {
	groupMask, entryMask := uint32(len(index)-1), uint32(2*len(index)-1)
	for _, h := range hashes {
		sum += byte(index[h&groupMask][0])
	}
	for i, h := range hashes {
		found[i] = min(index[h&groupMask].Match(h&^entryMask), count)
	}
	if count == 0 || stride == 0 {
		return sum
	}
	for _, e := range found {
		e -= (count - 1 - e) >> 31 // count becomes count-1
		sum += *(*byte)(unsafe.Add(first, uintptr(e)*stride))
	}
	return sum
}
