package state

import "github.com/millrace/millrace/internal/engine/raw"

// SeriesPart is one partition of a [Series].
//
// Invariant: if durable, every item that differs from its stored form is dirty, and so is its key;
// every stored item that is gone is in deleted.
type SeriesPart struct {
	Keys
	item    *raw.Type // an itemHead and a value
	value   raw.Field // of item
	count   int
	slab    raw.Slice // room for the first items of new keys
	deleted raw.Slice // of storedKey

	disorder disorder

	storedKey   *raw.Type
	at, ordinal raw.Field // of storedKey
	spareKey    raw.Ref   // scratch space
}

type itemHead struct {
	at      int64
	ordinal int32 // tells apart the items of one key and time
	weight  weight
	flags   flags
}

// itemKeyOf returns the type of an item's stored key. Its group is that of the field Key.
func itemKeyOf(key *raw.Type) *raw.Type {
	return raw.TupleOf(raw.Field{Name: "Key", Type: key}, raw.Field{Name: "At", Type: raw.TypeFor[int64]()},
		raw.Field{Name: "Seq", Type: raw.TypeFor[int32]()})
}

func newSeriesPart(s Spec, out *writer, durable bool) *SeriesPart {
	item, storedKey := raw.PairOf(raw.TypeFor[itemHead](), s.Value), itemKeyOf(s.Key.Type)
	return &SeriesPart{
		Keys: newKeys(s.Key, raw.TypeFor[raw.Slice](), out, durable), item: item, value: item.Field("Value"),
		storedKey: storedKey, at: storedKey.Field("At"), ordinal: storedKey.Field("Seq"), spareKey: storedKey.New(),
	}
}

// Items is a run of one key's items, for reading until the next change.
type Items struct {
	all     raw.Column
	valueAt uintptr
}

// Len returns the number of items.
func (s Items) Len() int { return s.all.Len }

func (s Items) head(j int) *itemHead {
	if uint(j) >= uint(s.all.Len) {
		panic("state: no such item")
	}
	return raw.At[itemHead](s.all.At(j))
}

// At returns the time of item j.
func (s Items) At(j int) int64 { return s.head(j).at }

// Value returns the value of item j.
func (s Items) Value(j int) raw.Ref { return raw.RefOf(s.head(j)).Add(s.valueAt) }

// Cut returns the items from one index up to another.
func (s Items) Cut(from, to int) Items {
	if from == to {
		return Items{}
	}
	return Items{s.all.Cut(from, to-from), s.valueAt}
}

// Search returns the index of the first item whose time is at least at.
func (s Items) Search(at int64) int {
	from, to := 0, s.Len()
	if to == 0 || s.At(to-1) < at { // times mostly rise
		return to
	}
	for from < to {
		if middle := (from + to) / 2; s.At(middle) < at {
			from = middle + 1
		} else {
			to = middle
		}
	}
	return from
}

// Len returns the number of items of all keys.
func (p *SeriesPart) Len() int { return p.count }

func (p *SeriesPart) list(i int) *raw.Slice { return raw.At[raw.Slice](p.entries.Value(i)) }

// Items returns the items of key i.
func (p *SeriesPart) Items(i int) Items { return Items{p.item.Column(*p.list(i), 0), p.value.Offset} }

// Add gives key i an item, after those that it has up to that time, and returns its zero value for changing.
func (p *SeriesPart) Add(i int, at int64) raw.Ref {
	items := p.Items(i)
	j, head := items.Search(at+1), itemHead{at: at}
	if j > 0 && items.At(j-1) == at {
		head.ordinal = items.head(j-1).ordinal + 1
	}
	p.insert(i, j, head)
	return p.Edit(i, j)
}

// slabItems is how many first items share an allocation: few, as one that stays keeps them all.
const slabItems = 8

// insert relies on the unused part of a list's array being zero.
func (p *SeriesPart) insert(i, j int, head itemHead) {
	list, item := p.list(i), p.item
	switch old := *list; {
	case old.Cap == 0:
		if p.slab.Len == 0 {
			p.slab = item.Make(slabItems)
		}
		*list, p.slab = item.Cut(p.slab, 0, 1).Emptied(), item.Cut(p.slab, 1, p.slab.Len)
	case old.Cap == 1 && old.Len == 1:
		*list = item.Grow(old, 1)
		item.Clear(old) // or its slab would keep the value alive
	}
	item.Push(list)
	if last := list.Len - 1; j < last {
		for k := last; k > j; k-- {
			item.Move(item.At(*list, k), item.At(*list, k-1))
		}
		item.Zero(item.At(*list, j))
	}
	*raw.At[itemHead](item.At(*list, j)) = head
	p.count++
}

// Edit returns item j of key i for changing: the next checkpoint stores it.
func (p *SeriesPart) Edit(i, j int) raw.Ref {
	item := p.item.At(*p.list(i), j)
	if p.durable {
		raw.At[itemHead](item).flags |= dirty
		p.markDirty(i)
	}
	return p.value.In(item)
}

// Remove removes the items of key i from one index up to another. The key stays.
func (p *SeriesPart) Remove(i, from, to int) {
	p.forget(i, from, to)
	p.drop(i, from, to)
}

// forget has the next checkpoint delete the items of key i from one index up to another.
func (p *SeriesPart) forget(i, from, to int) {
	items := p.Items(i)
	for j := from; j < to && p.durable; j++ {
		if head := items.head(j); head.flags&stored != 0 {
			p.setStoredKey(p.storedKey.Push(&p.deleted), i, head)
			p.out.reweigh(&head.weight, nil, nil)
		}
	}
}

func (p *SeriesPart) drop(i, from, to int) {
	list, item := p.list(i), p.item
	p.count -= to - from
	if from == 0 && to < list.Len {
		item.Clear(item.Cut(*list, 0, to))
		*list = raw.Slice{Data: item.At(*list, to), Len: list.Len - to, Cap: list.Cap - to}
		return
	}
	for ; to < list.Len; from, to = from+1, to+1 {
		item.Move(item.At(*list, from), item.At(*list, to))
	}
	item.Clear(item.Cut(*list, from, list.Len))
	list.Len = from
}

// Expire removes the first n items of key i, and the key if that leaves none.
func (p *SeriesPart) Expire(i, n int) {
	p.Remove(i, 0, n)
	if p.list(i).Len == 0 {
		p.remove(i)
	}
}

func (p *SeriesPart) setStoredKey(key raw.Ref, i int, head *itemHead) {
	p.key.Move(key, p.Key(i))
	*raw.At[int64](p.at.In(key)), *raw.At[int32](p.ordinal.In(key)) = head.at, head.ordinal
}

func (p *SeriesPart) changed() bool { return len(p.dirty)+p.deleted.Len > 0 }

// save writes deletions first, as a deleted item may have come back.
func (p *SeriesPart) save() {
	for n := range p.deleted.Len {
		key := p.storedKey.At(p.deleted, n)
		p.out.delete(p.key.Stable(key), key)
	}
	p.deleted = raw.Slice{}
	p.eachDirty(func(i int) {
		items, hash := p.Items(i), p.key.Stable(p.Key(i))
		for j := range items.Len() {
			if head := items.head(j); head.flags&dirty != 0 {
				head.flags = stored
				p.setStoredKey(p.spareKey, i, head)
				p.out.put(hash, p.spareKey, items.Value(j), &head.weight)
			}
		}
	})
}

// repeat writes the items of key i again, but for those that save is about to write.
func (p *SeriesPart) repeat(i int) {
	items, hash := p.Items(i), p.key.Stable(p.Key(i))
	for j := range items.Len() {
		if head := items.head(j); head.flags&dirty == 0 {
			p.setStoredKey(p.spareKey, i, head)
			p.out.repeat(hash, p.spareKey, items.Value(j))
		}
	}
}

func (p *SeriesPart) load(from source) error {
	return from.each(p.key, p.storedKey, func(key raw.Ref, storedKey, value []byte) error {
		head := itemHead{at: *raw.At[int64](p.at.In(key)), ordinal: *raw.At[int32](p.ordinal.In(key)), flags: stored}
		i, _ := p.Insert(key)
		j := p.Items(i).place(head)
		if items := p.Items(i); j < items.Len() && items.At(j) == head.at && items.head(j).ordinal == head.ordinal {
			p.out.reweigh(&items.head(j).weight, nil, nil)
			p.drop(i, j, j+1)
		}
		if value == nil {
			p.Expire(i, 0)
			return nil
		}
		p.out.reweigh(&head.weight, storedKey, value)
		p.insert(i, j, head)
		return from.value.Decode(value, p.Items(i).Value(j))
	})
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
