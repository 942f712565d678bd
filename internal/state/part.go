package state

import "github.com/millrace/millrace/internal/engine/raw"

// Part is one partition of a [Keyed].
//
// Invariant: if durable, every entry that differs from its stored form is dirty, and every stored key
// that has no entry is in deleted.
type Part struct {
	Keys
	value    *raw.Type
	deleted  raw.Slice
	spareKey raw.Ref // scratch space
}

func newPart(s Spec, out *writer, durable bool) *Part {
	return &Part{Keys: newKeys(s.Key, s.Value, out, durable), value: s.Value, spareKey: s.Key.New()}
}

// Len returns the number of entries.
func (p *Part) Len() int {
	if p.cold == nil {
		return p.entries.Len()
	}
	return p.entries.Len() - p.cold.absent + p.cold.away
}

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

func (p *Part) saveDeletions() {
	for n := range p.deleted.Len {
		key := p.key.At(p.deleted, n)
		hash := p.key.Stable(key)
		p.out.delete(hash, key)
		if p.spilled() {
			p.cold.putRow(hash, p.out.keyBytes, nil, nil)
		}
	}
	p.deleted = raw.Slice{}
}

func (p *Part) saveKey(i int) {
	hash := p.key.Stable(p.Key(i))
	p.out.put(hash, p.Key(i), p.Value(i), &p.head(i).weight)
	if p.spilled() {
		p.cold.putRow(hash, p.out.keyBytes, p.cold.file(i), p.out.valueBytes)
	}
}

func (p *Part) repeat(i int) {
	if *p.flags(i)&stored == 0 {
		p.markDirty(i)
	}
	if *p.flags(i)&dirty == 0 {
		p.out.repeat(p.key.Stable(p.Key(i)), p.Key(i), p.Value(i))
	}
}

func (p *Part) stash(i int) {
	if *p.flags(i)&stored == 0 {
		p.markDirty(i)
	}
	if *p.flags(i)&dirty == 0 {
		value := p.out.encode(p.Key(i), p.Value(i))
		p.out.reweigh(&p.head(i).weight, p.out.keyBytes, value)
		p.cold.putRow(p.key.Stable(p.Key(i)), p.out.keyBytes, p.cold.file(i), value)
	}
}

func (p *Part) absorb(i int, storedKey, value []byte) error {
	p.head(i).weight = weigh(storedKey, value)
	return p.out.value.Decode(value, p.Value(i))
}

func (p *Part) keyOf(storedKey []byte) (raw.Ref, error) {
	p.key.Zero(p.spareKey)
	return p.spareKey, p.out.key.Decode(storedKey, p.spareKey)
}

func (p *Part) weigh(i int) (int, int64) { return 1, p.head(i).weight.bytes() }
func (p *Part) measure(i int) int64      { return p.measureKey(i) + pointedTo(p.value, p.Value(i)) }
func (p *Part) arrived(int)              {}
func (p *Part) release(int)              {}
func (p *Part) loaded()                  {}

// loadChunk is how many keys a restore inserts at a time, so that their cache misses overlap.
const loadChunk = 256

func (p *Part) load(from source) error {
	var keys raw.Slice // waiting to be inserted, with values
	var storedKeys, values [][]byte
	var indexes []int32
	flush := func() error {
		indexes = p.InsertAll(p.key.Column(keys, 0), indexes[:0])
		for n, i := range indexes {
			*p.flags(int(i)) |= stored
			if p.spilled() {
				p.markDirty(int(i))
			}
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
		if value == nil {
			p.loadDeletion(key)
		}
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}

func (p *Part) loadDeletion(key raw.Ref) {
	switch i := p.Find(key); {
	case i < 0:
	case p.spilled():
		p.Delete(i)
	default:
		p.out.reweigh(&p.head(i).weight, nil, nil)
		p.remove(i)
	}
}
