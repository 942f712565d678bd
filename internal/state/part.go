package state

import "github.com/millrace/millrace/internal/engine/raw"

// Part is one partition of a [Keyed].
//
// Invariant: if durable, every entry that differs from its stored form is dirty, and every stored key
// that has no entry is in deleted.
type Part struct {
	Keys
	value   *raw.Type
	deleted raw.Slice
}

func newPart(s Spec, out *writer, durable bool) *Part {
	return &Part{Keys: newKeys(s.Key, s.Value, out, durable), value: s.Value}
}

// Len returns the number of entries.
func (p *Part) Len() int { return p.entries.Len() }

// Value returns the value of key i, for reading until the next insertion.
func (p *Part) Value(i int) raw.Ref { return p.entries.Value(i) }

// Edit is Value for changing: the next checkpoint stores the entry.
func (p *Part) Edit(i int) raw.Ref {
	p.markDirty(i)
	return p.entries.Value(i)
}

// Delete removes key i.
func (p *Part) Delete(i int) {
	if p.durable && *p.flags(i)&stored != 0 {
		p.key.Move(p.key.Push(&p.deleted), p.Key(i))
		p.out.reweigh(&p.head(i).weight, nil, nil)
	}
	p.remove(i)
}

func (p *Part) changed() bool { return len(p.dirty)+p.deleted.Len > 0 }

// save writes deletions first, as a deleted key may have come back.
func (p *Part) save() {
	for n := range p.deleted.Len {
		key := p.key.At(p.deleted, n)
		p.out.delete(p.key.Stable(key), key)
	}
	p.deleted = raw.Slice{}
	p.eachDirty(func(i int) { p.out.put(p.key.Stable(p.Key(i)), p.Key(i), p.Value(i), &p.head(i).weight) })
}

// repeat writes key i again, unless save is about to.
func (p *Part) repeat(i int) {
	if *p.flags(i)&dirty == 0 {
		*p.flags(i) |= stored
		p.out.repeat(p.key.Stable(p.Key(i)), p.Key(i), p.Value(i))
	}
}

// loadChunk is how many keys a restore inserts at a time, so that their cache misses overlap.
const loadChunk = 256

func (p *Part) load(from source) error {
	var keys raw.Slice // waiting to be inserted, with values
	var storedKeys, values [][]byte
	var indexes []int32
	flush := func() error {
		indexes = p.InsertAll(p.key.Column(keys, 0), indexes[:0])
		for n, i := range indexes {
			*p.flags(int(i)) = stored
			p.out.reweigh(&p.head(int(i)).weight, storedKeys[n], values[n])
			p.value.Zero(p.Value(int(i)))
			if err := from.value.Decode(values[n], p.Value(int(i))); err != nil {
				return err
			}
		}
		keys, storedKeys, values = keys.Emptied(), storedKeys[:0], values[:0]
		return nil
	}
	err := from.each(p.key, p.key.Type, func(key raw.Ref, storedKey, value []byte) error {
		if value != nil {
			p.key.Move(p.key.Push(&keys), key)
			storedKeys, values = append(storedKeys, storedKey), append(values, value)
		}
		if value != nil && keys.Len < loadChunk {
			return nil
		}
		err := flush()
		if i := p.Find(key); value == nil && i >= 0 {
			p.out.reweigh(&p.head(i).weight, nil, nil)
			p.remove(i)
		}
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}
