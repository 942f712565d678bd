package state

import (
	"context"
	"iter"
	"slices"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/journal"
)

// Keyed is a map whose keys are dealt to partitions as [engine.PartitionByKey] deals them.
// It copies keys on the way in. Values are the operator's to copy, so that they pin no block.
type Keyed[K comparable, V any] struct {
	env   *engine.Env
	homes []int
	parts []*Part[K, V] // nil where another node is at home
}

// Part returns partition p, which one goroutine may use at a time.
func (s *Keyed[K, V]) Part(p int) *Part[K, V] { return s.parts[p] }

// Homes returns the node of each partition.
func (s *Keyed[K, V]) Homes() []int { return s.homes }

// Schema implements [Table].
func (s *Keyed[K, V]) Schema() (key, value string, err error) {
	if _, err := keygroup.For[K](); err != nil {
		return "", "", err
	}
	return schemaOf[K, V]()
}

// Len implements [Table].
func (s *Keyed[K, V]) Len() (n int) {
	for _, part := range s.parts {
		if part != nil {
			n += part.Len()
		}
	}
	return n
}

// Load implements [Table].
func (s *Keyed[K, V]) Load(ctx context.Context, op *engine.Op, env *engine.Env, durable bool, sections []journal.Section) error {
	s.env, s.homes, s.parts = env, env.Spread(env.Parts()), make([]*Part[K, V], env.Parts())
	return env.Each(ctx, op, s.homes, func(_ *engine.Task, p int) error {
		s.parts[p] = newPart[K, V](durable)
		from, to := keygroup.Range(p, len(s.parts))
		return s.parts[p].load(sections, from, to)
	})
}

// Encode implements [Table].
func (s *Keyed[K, V]) Encode(ctx context.Context, op *engine.Op, full bool) ([]journal.Section, error) {
	if !full && !slices.ContainsFunc(s.parts, (*Part[K, V]).changed) {
		return nil, nil
	}
	return encodeParts(ctx, op, s.env, s.homes, func(p int, w *writer[K, V]) { s.parts[p].encode(w, full) })
}

// encodeParts has encode write each partition that is at home here.
func encodeParts[K, V any](ctx context.Context, op *engine.Op, env *engine.Env, homes []int, encode func(p int, w *writer[K, V]),
) ([]journal.Section, error) {
	sections := make([][]journal.Section, len(homes))
	err := env.Each(ctx, op, homes, func(_ *engine.Task, p int) error {
		w := newWriter[K, V](keygroup.Range(p, len(homes)))
		encode(p, w)
		sections[p] = w.sections
		return w.err
	})
	return slices.Concat(sections...), err
}

// Part is one partition of a [Keyed]. An entry keeps its index until it is deleted; the index is
// then used again. Indexes are small, so an operator can keep more about an entry in a slice.
//
// Invariant: if durable, every entry that differs from its stored form is dirty and listed in dirty,
// and every stored key that has no entry is in deleted.
type Part[K comparable, V any] struct {
	entries *table.Map[K, slot[V]]
	durable bool
	dirty   []int32
	deleted []K
}

type slot[V any] struct {
	value         V
	dirty, stored bool
}

func newPart[K comparable, V any](durable bool) *Part[K, V] {
	return &Part[K, V]{entries: table.NewMap[K, slot[V]](), durable: durable}
}

// Len returns the number of entries.
func (p *Part[K, V]) Len() int { return p.entries.Len() }

// Find returns the index of k's entry, or -1.
func (p *Part[K, V]) Find(k K) int { return p.entries.Find(k) }

// Insert returns the index of k's entry, which it adds if need be. The caller must then Edit or
// Delete an added one.
func (p *Part[K, V]) Insert(k K) (i int, added bool) { return p.entries.Insert(k) }

// InsertAll is Insert for each key of a chunk, faster. It appends the indexes to dst.
func InsertAll[K comparable, V, X any](p *Part[K, V], chunk []engine.Pair[K, X], dst []int32) []int32 {
	return table.InsertAll(p.entries, chunk, dst)
}

// FindAll is Find for each key of a chunk, faster. It appends the indexes to dst.
func FindAll[K comparable, V, X any](p *Part[K, V], chunk []engine.Pair[K, X], dst []int32) []int32 {
	return table.FindAll(p.entries, chunk, dst)
}

// Key returns the key of entry i.
func (p *Part[K, V]) Key(i int) K { return p.entries.At(i).Key }

// Value returns the value of entry i, for reading. The pointer is valid until the next insertion.
func (p *Part[K, V]) Value(i int) *V { return &p.entries.At(i).Value.value }

// Edit is Value for changing: the next checkpoint stores the entry.
func (p *Part[K, V]) Edit(i int) *V {
	s := &p.entries.At(i).Value
	if p.durable && !s.dirty {
		s.dirty, p.dirty = true, append(p.dirty, int32(i))
	}
	return &s.value
}

// Delete removes entry i.
func (p *Part[K, V]) Delete(i int) {
	if e := p.entries.At(i); e.Value.stored {
		p.deleted = append(p.deleted, e.Key)
	}
	p.entries.Delete(i)
}

// All yields the index of every entry. The loop may delete entries.
func (p *Part[K, V]) All() iter.Seq[int] { return indexes(p.entries) }

func indexes[K comparable, V any](entries *table.Map[K, V]) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range entries.All() {
			if !yield(i) {
				return
			}
		}
	}
}

func (p *Part[K, V]) changed() bool { return p != nil && len(p.dirty)+len(p.deleted) > 0 }

// encode writes deletions first, as a deleted key may have come back.
func (p *Part[K, V]) encode(w *writer[K, V], full bool) {
	put := func(e *engine.Pair[K, slot[V]]) {
		e.Value.dirty, e.Value.stored = false, true
		w.put(&e.Key, &e.Value.value)
	}
	if full {
		for _, e := range p.entries.All() {
			put(e)
		}
	} else {
		for i := range p.deleted {
			w.put(&p.deleted[i], nil)
		}
		for _, i := range p.dirty {
			if e := p.entries.At(int(i)); e.Value.dirty {
				put(e)
			}
		}
	}
	p.dirty, p.deleted = p.dirty[:0], nil
}
