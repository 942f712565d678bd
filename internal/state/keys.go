package state

import (
	"iter"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
)

// Keys is the keys of one partition. A key keeps its index until it is deleted; the index is then used
// again. Indexes are small, so an operator can keep more about a key in a slice. They differ from run to
// run, so no result may depend on them.
//
// Invariant: a key with the flag dirty or touched is listed in the slice of that name.
type Keys struct {
	key     *table.Key
	entries *table.Map
	flagsAt uintptr // within an entry's value
	durable bool

	dirty, touched []int32 // may list a key twice, or one that is gone
	agendas        []*Agenda
}

type flags uint8

const (
	dirty   flags = 1 << iota // it differs from its stored form
	stored                    // a checkpoint has it
	touched                   // the operator has yet to look at it in this batch
)

func newKeys(key *table.Key, value *raw.Type, durable bool) Keys {
	slot := raw.StructOf(raw.Field{Name: "Value", Type: value}, raw.Field{Name: "Flags", Type: raw.TypeFor[flags]()})
	return Keys{key: key, entries: table.NewMap(key, slot), flagsAt: slot.Field("Flags").Offset, durable: durable}
}

func (k *Keys) flags(i int) *flags { return raw.At[flags](k.entries.Value(i).Add(k.flagsAt)) }

// Find returns the index of a key, or -1.
func (k *Keys) Find(key raw.Ref) int { return k.entries.Find(key) }

// FindAll is Find for each of keys, faster. It appends the indexes to dst.
func (k *Keys) FindAll(keys raw.Column, dst []int32) []int32 { return k.entries.FindAll(keys, dst) }

// Insert returns the index of a key, which it adds if need be. The caller must then give an added one
// a value, or delete it.
func (k *Keys) Insert(key raw.Ref) (i int, added bool) { return k.entries.Insert(key) }

// InsertAll is Insert for each of keys, faster. It appends the indexes to dst.
func (k *Keys) InsertAll(keys raw.Column, dst []int32) []int32 { return k.entries.InsertAll(keys, dst) }

// Key returns key i, until the next insertion.
func (k *Keys) Key(i int) raw.Ref { return k.entries.Key(i) }

// All yields the index of every key, in an order that differs from run to run. The loop may delete keys.
func (k *Keys) All() iter.Seq[int] { return k.entries.All() }

// Listed returns the index of every key, in an order that a replay repeats.
func (k *Keys) Listed() []int32 {
	all := make([]int32, 0, k.entries.Len())
	for i := range k.All() {
		all = append(all, int32(i))
	}
	k.stabilize(all)
	return all
}

// stabilize sorts indexes by their keys alone, if there can be a replay.
func (k *Keys) stabilize(indexes []int32) {
	if k.durable {
		k.key.Sort(indexes, k.Key)
	}
}

// Touch has the next call of Touched yield key i.
func (k *Keys) Touch(i int) {
	if f := k.flags(i); *f&touched == 0 {
		*f |= touched
		k.touched = append(k.touched, int32(i))
	}
}

// Touched yields each key that was touched once, in the order of their first touches. The loop may delete
// keys, and must not touch any.
func (k *Keys) Touched() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, i := range k.touched {
			f := k.flags(int(i))
			if *f&touched == 0 {
				continue
			}
			*f &^= touched
			if !yield(int(i)) {
				return
			}
		}
		k.touched = k.touched[:0]
	}
}

func (k *Keys) markDirty(i int) {
	if f := k.flags(i); k.durable && *f&dirty == 0 {
		*f |= dirty
		k.dirty = append(k.dirty, int32(i))
	}
}

// eachUnsaved calls save for each dirty key, or with full for all, and then counts them as stored.
func (k *Keys) eachUnsaved(full bool, save func(i int)) {
	visit := func(i int) {
		if f := k.flags(i); full || *f&dirty != 0 {
			*f = *f&^dirty | stored
			save(i)
		}
	}
	if full {
		for i := range k.All() {
			visit(i)
		}
	} else {
		for _, i := range k.dirty {
			visit(int(i))
		}
	}
	k.dirty = k.dirty[:0]
}

func (k *Keys) remove(i int) {
	for _, agenda := range k.agendas {
		agenda.Set(i, Never)
	}
	k.entries.Delete(i)
}

// Cover returns s, lengthened with zero values if it has no index i.
func Cover[T any](s []T, i int) []T {
	if i < len(s) {
		return s
	}
	return append(s, make([]T, i+1-len(s))...)
}
