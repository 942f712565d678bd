package table

import (
	"hash/maphash"
	"iter"
	"slices"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/record"
)

var seed = maphash.MakeSeed()

// Map is a hash table whose entries have small, stable numbers. Keys compare as in a Go map.
//
// Invariant: len(entries) and Len()+tombstones are at most index.room().
type Map[K comparable, V any] struct {
	index      index
	entries    []record.Pair[K, V]
	hashes     []uint32 // of each entry; 0 if it is deleted
	free       []int32  // the deleted entries
	tombstones int
	kind       raw.Kind
	clone      func(K) K // nil if keys hold no strings
}

// NewMap returns an empty map.
func NewMap[K comparable, V any]() *Map[K, V] {
	return &Map[K, V]{index: newIndex(0), kind: raw.KindOf[K](), clone: clone.Key[K]()}
}

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return len(m.entries) - len(m.free) }

// At returns entry i. The pointer is valid until the next insertion or Grow.
func (m *Map[K, V]) At(i int) *record.Pair[K, V] { return &m.entries[i] }

// Find returns the number of k's entry, or -1.
func (m *Map[K, V]) Find(k K) int { return m.find(k, m.hash(k)) }

// Insert returns the number of k's entry. If there was none, it adds one with a zero
// value and a copy of k that shares no memory with it.
func (m *Map[K, V]) Insert(k K) (i int, added bool) {
	hash := m.hash(k)
	if i = m.find(k, hash); i >= 0 {
		return i, false
	}
	return m.add(k, hash), true
}

// InsertAll inserts the key of each record, as [Map.Insert] does, and appends the numbers
// of their entries to dst. It is faster because its cache misses overlap.
func InsertAll[K comparable, V, X any](m *Map[K, V], chunk []record.Pair[K, X], dst []int32) []int32 {
	return lookUpAll(m, chunk, dst, true)
}

// FindAll is to [Map.Find] what [InsertAll] is to Insert.
func FindAll[K comparable, V, X any](m *Map[K, V], chunk []record.Pair[K, X], dst []int32) []int32 {
	return lookUpAll(m, chunk, dst, false)
}

func lookUpAll[K comparable, V, X any](m *Map[K, V], chunk []record.Pair[K, X], dst []int32, insert bool) []int32 {
	var hashes, found [stride]uint32
	dst = slices.Grow(dst, len(chunk))
	for len(chunk) > 0 {
		part := chunk[:min(len(chunk), stride)]
		chunk = chunk[len(part):]
		hashAll(m, part, hashes[:len(part)])
		raw.Probe(m.index, hashes[:len(part)], found[:], m.entries)
		known := len(m.entries)
		for i := range part {
			e := int(found[i])
			if e >= known || m.entries[e].Key != part[i].Key {
				if e = m.find(part[i].Key, hashes[i]); e < 0 && insert {
					e = m.add(part[i].Key, hashes[i])
				}
			}
			dst = append(dst, int32(e))
		}
	}
	return dst
}

// Delete removes entry i, if it is present. The others keep their numbers, and a later
// insertion reuses i.
func (m *Map[K, V]) Delete(i int) {
	if m.hashes[i] == 0 {
		return
	}
	if m.index.remove(m.hashes[i], i) {
		m.tombstones++
	}
	m.entries[i], m.hashes[i] = record.Pair[K, V]{}, 0
	m.free = append(m.free, int32(i))
}

// All yields the entries in the order of their numbers. The loop may delete any of them.
func (m *Map[K, V]) All() iter.Seq2[int, *record.Pair[K, V]] {
	return func(yield func(int, *record.Pair[K, V]) bool) {
		for i := 0; i < len(m.entries); i++ {
			if m.hashes[i] != 0 && !yield(i, &m.entries[i]) {
				return
			}
		}
	}
}

// Grow makes room for n more entries.
func (m *Map[K, V]) Grow(n int) {
	if m.Len()+n > m.index.room() {
		m.reindex(m.Len() + n)
	}
	if extra := n - len(m.free); extra > 0 {
		m.entries, m.hashes = slices.Grow(m.entries, extra), slices.Grow(m.hashes, extra)
	}
}

// Reset removes all entries and keeps their memory. Its cost follows their number, not the capacity.
func (m *Map[K, V]) Reset() {
	if m.tombstones == 0 && m.index.sparse(len(m.hashes)) {
		for _, hash := range m.hashes {
			m.index.wipe(hash)
		}
	} else {
		clear(m.index)
	}
	clear(m.entries)
	m.entries, m.hashes, m.free, m.tombstones = m.entries[:0], m.hashes[:0], m.free[:0], 0
}

func (m *Map[K, V]) hash(k K) uint32 {
	switch m.kind {
	case raw.KindOther:
		return uint32(maphash.Comparable(seed, k)) | raw.HashBit
	case raw.KindString:
		if s := raw.KeyString(k); len(s) <= raw.MaxPacked {
			return raw.PackString(s).Hash()
		}
		return uint32(maphash.String(seed, raw.KeyString(k))) | raw.HashBit
	default:
		return raw.PackFixed(m.kind, k).Hash()
	}
}

// hashAll hashes the keys of up to stride records.
func hashAll[K comparable, V, X any](m *Map[K, V], part []record.Pair[K, X], hashes []uint32) {
	if m.kind == raw.KindOther {
		for i := range part {
			hashes[i] = m.hash(part[i].Key)
		}
		return
	}
	var keys [stride]raw.Packed
	raw.PackKeys(m.kind, part, keys[:])
	raw.HashAll(keys[:len(part)], hashes)
	if m.kind == raw.KindString {
		for i := range part {
			if keys[i].Hi == raw.TooLong {
				hashes[i] = m.hash(part[i].Key)
			}
		}
	}
}

func (m *Map[K, V]) find(k K, hash uint32) int {
	tag, room := m.index.tag(hash), uint32(m.index.room())
	for at := hash; ; at++ {
		g := m.index.group(at)
		if e := g.Match(tag); e < room {
			if m.entries[e].Key == k {
				return int(e)
			}
			for _, word := range g { // several words may share the tag
				if e := word ^ tag; e < room && m.entries[e].Key == k {
					return int(e)
				}
			}
		}
		if !full(g) {
			return -1
		}
	}
}

// add makes an entry for a key that has none.
func (m *Map[K, V]) add(k K, hash uint32) int {
	if m.Len()+m.tombstones >= m.index.room() {
		// A quarter to spare keeps a map with many deletions from rebuilding too often.
		m.reindex(m.Len() + m.Len()/4 + 1)
	}
	if m.clone != nil {
		k = m.clone(k)
	}
	i := len(m.entries)
	if last := len(m.free) - 1; last >= 0 {
		i, m.free = int(m.free[last]), m.free[:last]
		m.entries[i].Key, m.hashes[i] = k, hash
	} else {
		m.entries = append(doubleIfFull(m.entries), record.Pair[K, V]{Key: k})
		m.hashes = append(doubleIfFull(m.hashes), hash)
	}
	m.index.add(hash, i)
	return i
}

// reindex rebuilds the index without tombstones and with room for n entries.
func (m *Map[K, V]) reindex(n int) {
	if n > m.index.room() {
		m.index = newIndex(n)
	} else {
		clear(m.index)
	}
	m.tombstones = 0
	for i, hash := range m.hashes {
		if hash != 0 {
			m.index.add(hash, i)
		}
	}
}

// doubleIfFull makes room for an append. Left alone, append grows a large slice by a
// quarter, and so copies it five times over.
func doubleIfFull[E any](s []E) []E {
	if len(s) < cap(s) {
		return s
	}
	return append(make([]E, 0, max(2*len(s), minEntries)), s...)
}
