package table

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
)

var seed = maphash.MakeSeed()

// Key describes a comparable type: how its values are hashed, compared and copied.
type Key struct {
	*raw.Type
	// Stable returns the hash that a key's group follows from. If Err is set, that holds only within
	// this process, and Err says why such keys must be neither stored nor sent.
	Stable func(raw.Ref) uint64
	Err    error

	kind  raw.Kind
	other comparer
	clone clone.Func
}

// comparer is Go's own hash and equality, for the keys that cannot be packed.
type comparer struct {
	hash  func(raw.Ref) uint64
	equal func(a, b raw.Ref) bool
}

// KeyFor returns the description of K.
//
//go:noinline
func KeyFor[K comparable]() *Key {
	return newKey(raw.TypeFor[K](), comparer{
		hash:  func(r raw.Ref) uint64 { return maphash.Comparable(seed, *raw.At[K](r)) },
		equal: func(a, b raw.Ref) bool { return *raw.At[K](a) == *raw.At[K](b) },
	})
}

func newKey(t *raw.Type, other comparer) *Key {
	k := &Key{Type: t, kind: raw.KindOf(t.Go), other: other, clone: clone.Key(t)}
	k.Stable, k.Err = keygroup.Hash(t.Go)
	if k.Err != nil {
		k.Stable = other.hash
	}
	return k
}

// Partition returns which of n partitions a key belongs to.
func (k *Key) Partition(key raw.Ref, n int) int {
	return keygroup.Partition(keygroup.Of(k.Stable(key)), n)
}

// Equal reports whether a == b.
func (k *Key) Equal(a, b raw.Ref) bool {
	switch {
	case k.kind == raw.KindString:
		return *raw.At[string](a) == *raw.At[string](b)
	case k.kind != raw.KindOther && k.Size == 8:
		return *raw.At[[8]byte](a) == *raw.At[[8]byte](b)
	}
	return k.other.equal(a, b)
}

func (k *Key) hash(key raw.Ref) uint32 {
	switch k.kind {
	case raw.KindOther:
		return uint32(k.other.hash(key)) | raw.HashBit
	case raw.KindString:
		s := *raw.At[string](key)
		if len(s) <= raw.MaxPacked {
			return raw.PackString(s).Hash()
		}
		return uint32(maphash.String(seed, s)) | raw.HashBit
	default:
		return raw.PackFixed(k.kind, k.Size, key).Hash()
	}
}

// hashAll hashes up to stride keys.
func (k *Key) hashAll(keys raw.Column, hashes []uint32) {
	if k.kind == raw.KindOther {
		for i := range keys.Len {
			hashes[i] = k.hash(keys.At(i))
		}
		return
	}
	var packed [stride]raw.Packed
	raw.PackKeys(k.kind, k.Size, keys, packed[:])
	raw.HashAll(packed[:keys.Len], hashes)
	for i := 0; k.kind == raw.KindString && i < keys.Len; i++ {
		if packed[i].Hi == raw.TooLong {
			hashes[i] = k.hash(keys.At(i))
		}
	}
}

// Sort puts entries in the order of their keys' stable hashes, which depends on nothing but the keys.
func (k *Key) Sort(entries []int32, keyOf func(entry int) raw.Ref) {
	if len(entries) < 2 {
		return
	}
	type hashed struct {
		hash  uint64
		entry int32
	}
	// The hashes are even, so dealing them into as many buckets as there are entries nearly sorts them.
	bucketOf := func(hash uint64) uint64 { return hash >> 32 * uint64(len(entries)) >> 32 }
	hashes, ends := make([]uint64, len(entries)), make([]int32, len(entries)+1)
	for i, entry := range entries {
		hashes[i] = k.Stable(keyOf(int(entry)))
		ends[bucketOf(hashes[i])+1]++
	}
	for bucket := range entries {
		ends[bucket+1] += ends[bucket]
	}
	sorted := make([]hashed, len(entries))
	for i, hash := range hashes {
		end := &ends[bucketOf(hash)]
		sorted[*end] = hashed{hash, entries[i]}
		*end++
	}
	start := int32(0)
	for _, end := range ends[:len(entries)] {
		if end-start > 1 {
			slices.SortFunc(sorted[start:end], func(a, b hashed) int { return cmp.Compare(a.hash, b.hash) })
		}
		start = end
	}
	for i := range sorted {
		entries[i] = sorted[i].entry
	}
}

// Within returns the description of a pair of keys, with the fields Key and Entry, whose group is that of the first.
func Within(outer, inner *Key) *Key {
	pair := raw.TupleOf(raw.Field{Name: "Key", Type: outer.Type}, raw.Field{Name: "Entry", Type: inner.Type})
	second := pair.Field("Entry")
	k := newKey(pair, comparer{
		hash: func(r raw.Ref) uint64 {
			return maphash.Comparable(seed, uint64(outer.hash(r))<<32|uint64(inner.hash(second.In(r))))
		},
		equal: func(a, b raw.Ref) bool { return outer.Equal(a, b) && inner.Equal(second.In(a), second.In(b)) },
	})
	k.Stable = outer.Stable
	return k
}
