package state

import (
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
)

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

	merge   func(item, other raw.Ref)
	amends  bool // its entries are of type amendedList
	loading bool // amendments stay items of their own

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
	entry, amends := raw.TypeFor[raw.Slice](), durable && s.Merge != nil && clone.Value(s.Value) != nil // only such an item can grow
	if amends {
		entry = raw.TypeFor[amendedList]()
	}
	return &SeriesPart{
		merge: s.Merge, amends: amends,
		Keys: newKeys(s.Key, entry, out, durable), item: item, value: item.Field("Value"),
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
func (p *SeriesPart) Len() int {
	if p.cold == nil {
		return p.count
	}
	return p.count + p.cold.away
}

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
		head := raw.At[itemHead](item)
		head.flags |= dirty
		p.dropAmendments(i, head)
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
			p.dropAmendments(i, head)
		}
	}
	if from < to && p.spilled() {
		p.markDirty(i) // its row may not have its times yet, and they no longer follow from its items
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
	if p.list(i).Len > 0 {
		return
	}
	if p.spilled() && len(p.agendas) > 0 {
		p.putTimes(i, nil)
	}
	p.remove(i)
}

func (p *SeriesPart) setStoredKey(key raw.Ref, i int, head *itemHead) {
	p.key.Move(key, p.Key(i))
	*raw.At[int64](p.at.In(key)), *raw.At[int32](p.ordinal.In(key)) = head.at, head.ordinal
}

func (p *SeriesPart) changed() bool { return len(p.dirty)+p.deleted.Len > 0 }
