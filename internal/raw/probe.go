package raw

import (
	"math/bits"
	"math/rand/v2"
	"unsafe"

	"github.com/millrace/millrace/internal/record"
)

// HashBit is set in every hash, so that no hash looks like an empty word of an index.
const HashBit = 1 << 31

// seed differs in each process, so that colliding keys cannot be prepared.
var seed = Packed{rand.Uint64(), rand.Uint64()}

// Hash returns the hash of p in this process.
func (p Packed) Hash() uint32 {
	hi, lo := bits.Mul64(p.Lo^seed.Lo, p.Hi^seed.Hi)
	// Without a second multiplication some seeds cluster consecutive integers.
	return uint32((hi^lo)*0x9e3779b97f4a7c15>>32) | HashBit
}

// Group is four words of a hash index, which is a power-of-two number n of groups.
// A hash h belongs to group h%n. A word in use holds an entry's number in the bits
// of 2n-1, and the rest of the entry's hash, its tag, above them.
type Group [4]uint32

// Match returns the lowest entry number among the words with the given tag. If there
// is none, the result has a tag bit set and so exceeds every entry number.
func (g *Group) Match(tag uint32) uint32 {
	return min(g[0]^tag, g[1]^tag, g[2]^tag, g[3]^tag)
}

// PackKeys sets keys[i] and hashes[i] from the key of chunk[i], and starts to load
// the groups of index that they belong to. The kind must not be [KindOther].
func PackKeys[K comparable, V any](kind Kind, chunk []record.Pair[K, V], keys []Packed, hashes []uint32, index []Group) {
	keys, hashes = keys[:len(chunk)], hashes[:len(chunk)]
	if kind == KindString {
		packStrings(unsafe.Pointer(unsafe.SliceData(chunk)), unsafe.Sizeof(chunk[0]), keys, hashes, index)
		return
	}
	for i := range chunk {
		key := PackFixed(kind, chunk[i].Key)
		keys[i], hashes[i] = key, key.Hash()
	}
}

func packStringsPortable(first unsafe.Pointer, stride uintptr, keys []Packed, hashes []uint32) {
	for i := range keys {
		key := PackString(*(*string)(unsafe.Add(first, uintptr(i)*stride)))
		keys[i], hashes[i] = key, key.Hash()
	}
}

// Probe sets found[i] to the entry that most likely has hashes[i], or to len(entries)
// if its own group has none, and starts to load those entries. It has no branch that
// depends on the data, so its cache misses overlap. The caller compares the keys.
func Probe[E any](index []Group, hashes, found []uint32, entries []E) {
	_ = index[0]
	first := unsafe.Pointer(unsafe.SliceData(entries))
	probe(index, hashes, found[:len(hashes)], first, unsafe.Sizeof(entries[0]), uint32(len(entries)))
}

// probePortable reads a byte of each entry, for want of a prefetch instruction. It
// returns their sum and is not inlined so that the compiler keeps those loads.
//
//go:noinline
func probePortable(index []Group, hashes, found []uint32, first unsafe.Pointer, stride uintptr, count uint32) (sum byte) {
	groupMask, entryMask := uint32(len(index)-1), uint32(2*len(index)-1)
	for i, h := range hashes {
		found[i] = min(index[h&groupMask].Match(h&^entryMask), count)
	}
	if count == 0 || stride == 0 {
		return 0
	}
	for _, e := range found {
		e -= (count - 1 - e) >> 31 // count becomes count-1
		sum += *(*byte)(unsafe.Add(first, uintptr(e)*stride))
	}
	return sum
}
