package table

import "github.com/millrace/millrace/internal/engine/raw"

// packedEntry is a packed key with its value.
type packedEntry[C any] struct {
	Key   raw.Packed
	Value C
}

// packedValueAt is the offset of every packedEntry's value, since nothing is aligned more strictly.
const packedValueAt = 16

// packedTable maps packed keys to values. Entries leave it only all at once.
type packedTable struct {
	entry   *raw.Type // with the layout of a packedEntry
	index   index
	entries raw.Slice
	usage   usage
}

func (t *packedTable) key(i int) *raw.Packed {
	return raw.At[raw.Packed](t.entries.Data.Index(i, t.entry.Size))
}

// insert returns the value of key, and whether it has just been added with a zero value.
func (t *packedTable) insert(key raw.Packed, hash uint32) (value raw.Ref, added bool) {
	tag, room := t.index.tag(hash), uint32(t.index.room())
	for at := hash; ; at++ {
		g := t.index.group(at)
		if g.Match(tag) < room {
			for _, word := range g {
				if e := word ^ tag; e < room && *t.key(int(e)) == key {
					return raw.RefOf(t.key(int(e))).Add(packedValueAt), false
				}
			}
		}
		if full(g) {
			continue
		}
		e := t.entries.Len
		entry := t.entry.Push(&t.entries)
		*raw.At[raw.Packed](entry) = key
		if e < int(room) {
			g[filled(g)&3] = tag | uint32(e)
		} else {
			t.grow()
		}
		return entry.Add(packedValueAt), true
	}
}

func (t *packedTable) grow() {
	t.index = newIndex(t.entries.Len)
	for i := range t.entries.Len {
		t.index.add(t.key(i).Hash(), i)
	}
}

func (t *packedTable) reset() {
	if t.usage.oversized(t.entries.Len, t.index.room()) {
		t.index, t.entries = newIndex(t.entries.Len), raw.Slice{}
		return
	}
	if t.index.sparse(t.entries.Len) {
		for i := range t.entries.Len {
			t.index.wipe(t.key(i).Hash())
		}
	} else {
		clear(t.index)
	}
	t.entry.Clear(t.entries)
	t.entries = t.entries.Emptied()
}
