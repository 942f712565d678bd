package table

import (
	"iter"
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Map is a hash table whose entries have small, stable numbers. Keys compare as in a Go map.
//
// Invariant: entries.Len and Len()+tombstones are at most index.room().
type Map struct {
	key        *Key
	entry      *raw.Type // a pair
	valueAt    uintptr
	index      index
	entries    raw.Slice
	hashes     []uint32 // of each entry; 0 if it is deleted
	free       []int32  // the deleted entries
	tombstones int
}

// NewMap returns an empty map.
func NewMap(key *Key, value *raw.Type) *Map {
	entry := raw.PairOf(key.Type, value)
	return &Map{key: key, entry: entry, valueAt: entry.Field("Value").Offset, index: newIndex(0)}
}

// Len returns the number of entries.
func (m *Map) Len() int { return m.entries.Len - len(m.free) }

// Key returns the key of entry i. The address is valid until the next insertion or Grow.
func (m *Map) Key(i int) raw.Ref { return m.entry.At(m.entries, i) }

// Value returns the value of entry i, for as long as Key does.
func (m *Map) Value(i int) raw.Ref { return m.Key(i).Add(m.valueAt) }

// Find returns the number of a key's entry, or -1.
func (m *Map) Find(key raw.Ref) int { return m.find(key, m.key.hash(key)) }

// Insert returns the number of a key's entry. If there was none, it adds one with a zero
// value and a copy of the key that shares no memory with it.
func (m *Map) Insert(key raw.Ref) (i int, added bool) {
	hash := m.key.hash(key)
	if i = m.find(key, hash); i >= 0 {
		return i, false
	}
	return m.add(key, hash), true
}

// InsertAll inserts each key, as Insert does, and appends the numbers of their entries to dst.
// It is faster because its cache misses overlap.
func (m *Map) InsertAll(keys raw.Column, dst []int32) []int32 { return m.lookUpAll(keys, dst, true) }

// FindAll is to Find what InsertAll is to Insert.
func (m *Map) FindAll(keys raw.Column, dst []int32) []int32 { return m.lookUpAll(keys, dst, false) }

func (m *Map) lookUpAll(keys raw.Column, dst []int32, insert bool) []int32 {
	var hashes, found [stride]uint32
	dst = slices.Grow(dst, keys.Len)
	for from := 0; from < keys.Len; from += stride {
		part, known := keys.Cut(from, stride), m.entries.Len
		m.key.hashAll(part, hashes[:part.Len])
		raw.Probe(m.index, hashes[:part.Len], found[:], m.entry.Column(m.entries, 0))
		for i := range part.Len {
			e, key := int(found[i]), part.At(i)
			if e >= known || !m.key.Equal(m.Key(e), key) {
				e = m.find(key, hashes[i])
			}
			if e < 0 && insert {
				e = m.add(key, hashes[i])
			}
			dst = append(dst, int32(e))
		}
	}
	return dst
}

// Delete removes entry i, if it is present. The others keep their numbers, and a later
// insertion reuses i.
func (m *Map) Delete(i int) {
	if m.hashes[i] == 0 {
		return
	}
	if m.index.remove(m.hashes[i], i) {
		m.tombstones++
	}
	m.entry.Zero(m.Key(i))
	m.hashes[i] = 0
	m.free = append(m.free, int32(i))
}

// All yields the numbers of the entries, in order. The loop may delete any of them.
func (m *Map) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < len(m.hashes); i++ {
			if m.hashes[i] != 0 && !yield(i) {
				return
			}
		}
	}
}

// Grow makes room for n more entries.
func (m *Map) Grow(n int) {
	if m.Len()+n > m.index.room() {
		m.reindex(m.Len() + n)
	}
	if extra := n - len(m.free); extra > 0 {
		m.entries, m.hashes = m.entry.Grow(m.entries, extra), slices.Grow(m.hashes, extra)
	}
}

// Reset removes all entries and keeps their memory. Its cost follows their number, not the capacity.
func (m *Map) Reset() {
	if m.tombstones == 0 && m.index.sparse(len(m.hashes)) {
		for _, hash := range m.hashes {
			m.index.wipe(hash)
		}
	} else {
		clear(m.index)
	}
	m.entry.Clear(m.entries)
	m.entries, m.hashes, m.free, m.tombstones = m.entries.Emptied(), m.hashes[:0], m.free[:0], 0
}

func (m *Map) find(key raw.Ref, hash uint32) int {
	tag, room := m.index.tag(hash), uint32(m.index.room())
	for at := hash; ; at++ {
		g := m.index.group(at)
		if g.Match(tag) < room {
			for _, word := range g { // several words may share the tag
				if e := word ^ tag; e < room && m.key.Equal(m.Key(int(e)), key) {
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
func (m *Map) add(key raw.Ref, hash uint32) int {
	if m.Len()+m.tombstones >= m.index.room() {
		// A quarter to spare keeps a map with many deletions from rebuilding too often.
		m.reindex(m.Len() + m.Len()/4 + 1)
	}
	i := m.entries.Len
	if last := len(m.free) - 1; last >= 0 {
		i, m.free = int(m.free[last]), m.free[:last]
		m.hashes[i] = hash
	} else {
		m.entry.Push(&m.entries)
		m.hashes = append(slices.Grow(m.hashes, m.entries.Cap-i), hash) // append alone would copy it five times over
	}
	m.key.Move(m.Key(i), key)
	m.key.clone.One(m.Key(i))
	m.index.add(hash, i)
	return i
}

// reindex rebuilds the index without tombstones and with room for n entries.
func (m *Map) reindex(n int) {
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

// Slots returns the bound on the entries' numbers.
func (m *Map) Slots() int { return len(m.hashes) }

// Has reports whether there is an entry with the number i, which is below Slots.
func (m *Map) Has(i int) bool { return m.hashes[i] != 0 }

// Compact gives back the memory of deleted entries. The others are numbered from 0, in the order that they had.
func (m *Map) Compact() {
	entries, hashes := m.entry.Make(m.Len()).Emptied(), make([]uint32, 0, m.Len())
	for i := range m.All() {
		m.entry.Move(m.entry.Push(&entries), m.Key(i))
		hashes = append(hashes, m.hashes[i])
	}
	m.entries, m.hashes, m.free, m.index = entries, hashes, nil, newIndex(len(hashes))
	m.reindex(len(hashes))
}

// EntrySize returns the bytes that a key and its value take in the map.
func (m *Map) EntrySize() uintptr { return m.entry.Size }
