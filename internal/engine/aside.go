package engine

import (
	"context"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// Aside holds the records that a stage takes out of its input, such as late ones and dead letters. They are a
// stream of their own, so their order too must not depend on the layout.
type Aside struct {
	typ   *raw.Type
	in    *Data
	key   *table.Key // set if they are ordered by key, and not as they lay in the input
	parts []Buffer
}

// NewAside returns a place for records of a type that are found while in is scanned. They keep its order.
func NewAside(typ *raw.Type, in *Data) *Aside {
	return &Aside{typ: typ, in: in, parts: NewBuffers(typ, len(in.homes))}
}

// NewKeyedAside is for records that are found key by key, once in has been read. in is partitioned by that key.
// They are in the order of their keys' hashes.
func NewKeyedAside(typ *raw.Type, in *Data, key *table.Key) *Aside {
	a := NewAside(typ, in)
	a.key = key
	return a
}

// Add returns the place of one more record of partition p, which is zero. It is in the chunk that t is handing
// on or, in a keyed aside, belongs to key.
func (a *Aside) Add(t *Task, p int, key raw.Ref) raw.Ref {
	part := &a.parts[p]
	record := part.Add()
	switch {
	case a.key != nil:
		part.stamp(rank{Minor: a.key.Stable(key)})
	case a.in.ranked(p) != nil:
		part.stamp(t.rank)
	}
	return record
}

// Reset forgets the records of a partition that is going to be scanned again.
func (a *Aside) Reset(p int) { a.parts[p] = Buffer{typ: a.typ} }

// Data returns the records, which have all been found once prepare has returned.
func (a *Aside) Data(prepare func(context.Context) error) *Data {
	d := Source(a.in.env, a.typ, a.in.homes, func(t *Task, p int, emit Emit) error {
		if a.key != nil {
			return sortByRank(&a.parts[p]).Scan(t, emit)
		}
		return a.parts[p].Scan(t, emit)
	})
	d.prepare, d.mixed = prepare, a.in.mixed
	if a.key != nil {
		d.markKeyed(&ranking{on: true}).keyed = false // they need not be pairs
	}
	return d
}
