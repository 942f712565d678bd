package state

import (
	"cmp"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
)

// This file has how a series is written to a checkpoint and a store, and read from them.

// itemKeyOpening is what the stored key of an item has before the key itself: the head of an array of three.
var itemKeyOpening = []byte{0x83}

// putRow notes for the store the item whose key was encoded last.
func (p *SeriesPart) putRow(hash uint64, value []byte) {
	if p.spilled() {
		p.cold.putRow(hash, p.out.keyBytes, nil, value)
	}
}

// putTimes notes the row that has the times of key i, or for nil its deletion.
func (p *SeriesPart) putTimes(i int, times []byte) {
	key, err := p.cold.rowKey(i)
	p.out.err = cmp.Or(p.out.err, err)
	p.cold.putRow(p.key.Stable(p.Key(i)), key, times, nil)
}

func (p *SeriesPart) fileTimes(i int) {
	if p.spilled() && len(p.agendas) > 0 {
		p.putTimes(i, p.cold.file(i))
	}
}

func (p *SeriesPart) saveDeletions() {
	for n := range p.deleted.Len {
		key := p.storedKey.At(p.deleted, n)
		hash := p.key.Stable(key)
		p.out.delete(hash, key)
		p.putRow(hash, nil)
	}
	p.deleted = raw.Slice{}
}

func (p *SeriesPart) saveKey(i int) {
	items, hash := p.Items(i), p.key.Stable(p.Key(i))
	for j := range items.Len() {
		switch head := items.head(j); {
		case head.flags&dirty != 0:
			head.flags = stored
			p.setStoredKey(p.spareKey, i, head)
			p.out.put(hash, p.spareKey, items.Value(j), &head.weight)
			p.putRow(hash, p.out.valueBytes)
		case head.flags&amended != 0:
			p.saveAmendments(i, head, hash)
		}
	}
	p.fileTimes(i)
}

// eachSaved calls f with the items of key i that saveKey is not about to write, each with its stored key in
// spareKey. One that has amendments holds them already, so it is left to saveKey, which deletes them.
func (p *SeriesPart) eachSaved(i int, f func(hash uint64, head *itemHead, value raw.Ref)) {
	items, hash := p.Items(i), p.key.Stable(p.Key(i))
	for j := range items.Len() {
		switch head := items.head(j); {
		case head.flags&amended != 0:
			p.Edit(i, j)
		case head.flags&dirty == 0:
			p.setStoredKey(p.spareKey, i, head)
			f(hash, head, items.Value(j))
		}
	}
}

func (p *SeriesPart) repeat(i int) {
	p.eachSaved(i, func(hash uint64, _ *itemHead, value raw.Ref) { p.out.repeat(hash, p.spareKey, value) })
}

func (p *SeriesPart) stash(i int) {
	p.eachSaved(i, func(hash uint64, head *itemHead, value raw.Ref) {
		encoded := p.out.encode(p.spareKey, value)
		p.out.reweigh(&head.weight, p.out.keyBytes, encoded)
		p.putRow(hash, encoded)
	})
	p.fileTimes(i)
}

func (p *SeriesPart) headOf(key raw.Ref) itemHead {
	return itemHead{at: *raw.At[int64](p.at.In(key)), ordinal: *raw.At[int32](p.ordinal.In(key)), flags: stored}
}

// counted returns what an item adds to Len.
func (h *itemHead) counted() int {
	if h.ordinal >= firstAmendment {
		return 0
	}
	return 1
}

// restore gives key i a stored item as its item j.
func (p *SeriesPart) restore(i, j int, head itemHead, value []byte) error {
	p.insert(i, j, head)
	p.count += head.counted() - 1
	return p.out.value.Decode(value, p.Items(i).Value(j))
}

func (p *SeriesPart) load(from source) error {
	p.loading = true
	return from.each(p.key, p.storedKey, func(key raw.Ref, storedKey, value []byte) error {
		head := p.headOf(key)
		i, _ := p.Insert(key)
		j := p.Items(i).place(head)
		if items := p.Items(i); j < items.Len() && items.At(j) == head.at && items.head(j).ordinal == head.ordinal {
			if p.spilled() {
				p.forget(i, j, j+1)
			}
			p.out.reweigh(&items.head(j).weight, nil, nil)
			p.drop(i, j, j+1)
			p.count += 1 - head.counted()
		}
		if value == nil {
			p.Expire(i, 0)
			return nil
		}
		if p.spilled() {
			head.flags |= dirty
			p.markDirty(i)
		}
		p.out.reweigh(&head.weight, storedKey, value)
		return p.restore(i, j, head, value)
	})
}

func (p *SeriesPart) loaded() {
	p.loading = false
	for i := 0; p.amends && i < p.entries.Slots(); i++ {
		if p.entries.Has(i) {
			p.fold(i)
		}
	}
}

// place returns the index of the first item that is not before head.
func (s Items) place(head itemHead) int {
	from, to := s.Search(head.at), s.Search(head.at+1)
	for from < to {
		if middle := (from + to) / 2; s.head(middle).ordinal < head.ordinal {
			from = middle + 1
		} else {
			to = middle
		}
	}
	return from
}

func (p *SeriesPart) keyOf(storedKey []byte) (raw.Ref, error) {
	p.storedKey.Zero(p.spareKey)
	return p.spareKey, p.out.key.Decode(storedKey, p.spareKey)
}

func (p *SeriesPart) absorb(i int, storedKey, value []byte) error {
	key, err := p.keyOf(storedKey)
	if err != nil {
		return err
	}
	head := p.headOf(key)
	head.weight = weigh(storedKey, value)
	return p.restore(i, p.Items(i).place(head), head, value)
}

func (p *SeriesPart) arrived(i int) {
	if p.amends && !p.loading {
		p.fold(i)
	}
}

func (p *SeriesPart) weigh(i int) (n int, bytes int64) {
	items := p.Items(i)
	for j := range items.Len() {
		head := items.head(j)
		n, bytes = n+head.counted(), bytes+head.weight.bytes()
		if head.flags&amended != 0 {
			bytes += p.amendmentsOf(i, head).weight
		}
	}
	return n, bytes
}

func (p *SeriesPart) measure(i int) int64 { return p.measureKey(i) + clone.Size(p.item)(*p.list(i)) }

func (p *SeriesPart) release(i int) {
	n, _ := p.weigh(i)
	p.count -= n
	p.item.Clear(*p.list(i)) // or its slab would keep the values alive
}
