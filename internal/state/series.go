package state

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/journal"
)

// Series is like [Keyed], with a list of items in order of time for each key. Items are stored one by
// one, so a checkpoint costs what has changed however long the lists are.
type Series[K comparable, V any] struct {
	env   *engine.Env
	homes []int
	parts []*SeriesPart[K, V] // nil where another node is at home
}

// Item is a value at a time.
type Item[V any] struct {
	At    int64
	Value V

	seq           int32 // tells apart the items of one key and time
	dirty, stored bool
}

// itemKey is the stored key of an item. Its group is that of Key.
type itemKey[K any] struct {
	_   struct{} `cbor:",toarray"`
	Key K
	At  int64
	Seq int32
}

// Search returns the index of the first item whose time is at least at.
func Search[V any](items []Item[V], at int64) int {
	from, to := 0, len(items)
	if to == 0 || items[to-1].At < at { // times mostly rise
		return to
	}
	for from < to {
		if middle := (from + to) / 2; items[middle].At < at {
			from = middle + 1
		} else {
			to = middle
		}
	}
	return from
}

// Part returns partition p, which one goroutine may use at a time.
func (s *Series[K, V]) Part(p int) *SeriesPart[K, V] { return s.parts[p] }

// Schema implements [Table].
func (s *Series[K, V]) Schema() (key, value string, err error) {
	if _, err := keygroup.For[K](); err != nil {
		return "", "", err
	}
	return schemaOf[itemKey[K], V]()
}

// Len implements [Table]. It counts items.
func (s *Series[K, V]) Len() (n int) {
	for _, part := range s.parts {
		if part != nil {
			n += part.items
		}
	}
	return n
}

// Load implements [Table].
func (s *Series[K, V]) Load(ctx context.Context, op *engine.Op, env *engine.Env, durable bool, sections []journal.Section) error {
	s.env, s.homes, s.parts = env, env.Spread(env.Parts()), make([]*SeriesPart[K, V], env.Parts())
	return env.Each(ctx, op, s.homes, func(_ *engine.Task, p int) error {
		s.parts[p] = &SeriesPart[K, V]{lists: table.NewMap[K, list[V]]()}
		from, to := keygroup.Range(p, len(s.parts))
		err := s.parts[p].load(sections, from, to)
		s.parts[p].durable = durable
		return err
	})
}

// Encode implements [Table].
func (s *Series[K, V]) Encode(ctx context.Context, op *engine.Op, full bool) ([]journal.Section, error) {
	if !full && !slices.ContainsFunc(s.parts, (*SeriesPart[K, V]).changed) {
		return nil, nil
	}
	return encodeParts(ctx, op, s.env, s.homes, func(p int, w *writer[itemKey[K], V]) { s.parts[p].encode(w, full) })
}

// SeriesPart is one partition of a [Series]. Its keys have indexes as those of a [Part] do.
//
// Invariant: if durable, every item that differs from its stored form is dirty, and its key is listed
// in dirty; every stored item that is gone is in deleted.
type SeriesPart[K comparable, V any] struct {
	lists   *table.Map[K, list[V]]
	items   int
	durable bool
	dirty   []int32
	deleted []itemKey[K]
	slab    []Item[V] // room for the first items of new keys
}

type list[V any] struct {
	items []Item[V]
	dirty bool
}

// slabItems is how many first items share an allocation: few, as one that stays keeps them all.
const slabItems = 8

// Find returns the index of key k, or -1.
func (p *SeriesPart[K, V]) Find(k K) int { return p.lists.Find(k) }

// InsertKeys appends the index of each key of a chunk to dst. The caller must Add to those that are new.
func InsertKeys[K comparable, V, X any](p *SeriesPart[K, V], chunk []engine.Pair[K, X], dst []int32) []int32 {
	return table.InsertAll(p.lists, chunk, dst)
}

// Key returns key i.
func (p *SeriesPart[K, V]) Key(i int) K { return p.lists.At(i).Key }

// Items returns the items of key i, for reading until the next change.
func (p *SeriesPart[K, V]) Items(i int) []Item[V] { return p.lists.At(i).Value.items }

// All yields the index of every key.
func (p *SeriesPart[K, V]) All() iter.Seq[int] { return indexes(p.lists) }

// Add gives key i an item, after those that it has up to that time, and returns its zero value for changing.
func (p *SeriesPart[K, V]) Add(i int, at int64) *V {
	items := p.Items(i)
	j, item := Search(items, at+1), Item[V]{At: at}
	if j > 0 && items[j-1].At == at {
		item.seq = items[j-1].seq + 1
	}
	p.insert(i, j, item)
	return p.Edit(i, j)
}

func (p *SeriesPart[K, V]) insert(i, j int, item Item[V]) {
	l := &p.lists.At(i).Value
	if cap(l.items) == 0 {
		if len(p.slab) == 0 {
			p.slab = make([]Item[V], slabItems)
		}
		l.items, p.slab = p.slab[:0:1], p.slab[1:]
	}
	if p.items++; j == len(l.items) && j < cap(l.items) {
		l.items = append(l.items, item)
		return
	}
	old := l.items
	if l.items = slices.Insert(old, j, item); cap(old) == 1 {
		clear(old) // or its slab would keep the value alive
	}
}

// Edit returns item j of key i for changing: the next checkpoint stores it.
func (p *SeriesPart[K, V]) Edit(i, j int) *V {
	l := &p.lists.At(i).Value
	if l.items[j].dirty = p.durable; p.durable && !l.dirty {
		l.dirty, p.dirty = true, append(p.dirty, int32(i))
	}
	return &l.items[j].Value
}

// Remove removes the items of key i from one index up to another. The key stays.
func (p *SeriesPart[K, V]) Remove(i, from, to int) {
	e := p.lists.At(i)
	items := e.Value.items
	for j := from; j < to && p.durable; j++ {
		if items[j].stored {
			p.deleted = append(p.deleted, itemKey[K]{Key: e.Key, At: items[j].At, Seq: items[j].seq})
		}
	}
	if p.items -= to - from; from == 0 && to < len(items) {
		clear(items[:to])
		e.Value.items = items[to:]
	} else {
		e.Value.items = slices.Delete(items, from, to)
	}
}

// Expire removes the first n items of key i, and the key if that leaves none.
func (p *SeriesPart[K, V]) Expire(i, n int) {
	if p.Remove(i, 0, n); len(p.Items(i)) == 0 {
		p.lists.Delete(i)
	}
}

func (p *SeriesPart[K, V]) changed() bool { return p != nil && len(p.dirty)+len(p.deleted) > 0 }

// encode writes deletions first, as a deleted item may have come back.
func (p *SeriesPart[K, V]) encode(w *writer[itemKey[K], V], full bool) {
	var key itemKey[K]
	put := func(e *engine.Pair[K, list[V]]) {
		e.Value.dirty = false
		for j := range e.Value.items {
			if item := &e.Value.items[j]; full || item.dirty {
				item.dirty, item.stored = false, true
				key = itemKey[K]{Key: e.Key, At: item.At, Seq: item.seq}
				w.put(&key, &item.Value)
			}
		}
	}
	if full {
		for _, e := range p.lists.All() {
			put(e)
		}
	} else {
		for i := range p.deleted {
			w.put(&p.deleted[i], nil)
		}
		for _, i := range p.dirty {
			if e := p.lists.At(int(i)); e.Value.dirty {
				put(e)
			}
		}
	}
	p.dirty, p.deleted = p.dirty[:0], nil
}

// load applies the items whose key groups lie in [from, to).
func (p *SeriesPart[K, V]) load(sections []journal.Section, from, to int) error {
	group, _ := keygroup.For[K]() // Schema has checked it
	for _, s := range sections {
		if s.ToGroup <= from || s.FromGroup >= to {
			continue
		}
		err := read(s, func(key itemKey[K], value func(*V) error) error {
			if g := group(key.Key); g < from || g >= to {
				return nil
			}
			return p.restore(key, value)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// restore replaces an item, or deletes it if value is nil.
func (p *SeriesPart[K, V]) restore(key itemKey[K], value func(*V) error) error {
	i, _ := p.lists.Insert(key.Key)
	j, found := slices.BinarySearchFunc(p.Items(i), key, func(item Item[V], key itemKey[K]) int {
		return cmp.Or(cmp.Compare(item.At, key.At), cmp.Compare(item.seq, key.Seq))
	})
	if found {
		p.Remove(i, j, j+1)
	}
	if value == nil {
		p.Expire(i, 0)
		return nil
	}
	p.insert(i, j, Item[V]{At: key.At, seq: key.Seq, stored: true})
	return value(&p.Items(i)[j].Value)
}
