package table

import "github.com/millrace/millrace/internal/engine/raw"

// packedTable maps packed keys to values. Entries leave it only all at once.
type packedTable[C any] struct {
	index   index
	entries []raw.Entry[C]
	usage   usage
}

// insert returns the value of key, and whether it has just been added with a zero value.
func (t *packedTable[C]) insert(key raw.Packed, hash uint32) (value *C, added bool) {
	tag, room := t.index.tag(hash), uint32(t.index.room())
	for at := hash; ; at++ {
		g := t.index.group(at)
		if g.Match(tag) < room {
			for _, word := range g {
				if e := word ^ tag; e < room && t.entries[e].Key == key {
					return &t.entries[e].Value, false
				}
			}
		}
		if full(g) {
			continue
		}
		e := len(t.entries)
		t.entries = append(doubleIfFull(t.entries), raw.Entry[C]{Key: key})
		if e < int(room) {
			g[filled(g)&3] = tag | uint32(e)
		} else {
			t.grow()
		}
		return &t.entries[e].Value, true
	}
}

func (t *packedTable[C]) grow() {
	t.index = newIndex(len(t.entries))
	for i := range t.entries {
		t.index.add(t.entries[i].Key.Hash(), i)
	}
}

func (t *packedTable[C]) reset() {
	if t.usage.oversized(len(t.entries), t.index.room()) {
		t.index, t.entries = newIndex(len(t.entries)), nil
		return
	}
	if t.index.sparse(len(t.entries)) {
		for i := range t.entries {
			t.index.wipe(t.entries[i].Key.Hash())
		}
	} else {
		clear(t.index)
	}
	clear(t.entries)
	t.entries = t.entries[:0]
}
