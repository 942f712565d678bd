package state

import (
	"iter"
	"math"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/messages"
)

// Keys is the keys of one partition. A key keeps its index until the batch ends or it is deleted; the index
// is then used again. Indexes are small, so an operator can keep more about a key in a slice during a batch,
// and in a [Cache] for longer. They differ from run to run, so no result may depend on them.
//
// Invariant: a key with the flag dirty or touched is listed in the slice of that name.
type Keys struct {
	key     *table.Key
	entries *table.Map
	headAt  uintptr // within an entry's value
	durable bool
	out     *writer

	dirty, touched []int32 // may list a key twice, or one that is gone
	agendas        []*Agenda
	caches         []cache

	rewritten           int // the indexes below it are done with, in the rewrite that is under way
	peak, sparseBatches int // the most keys that a deletion has seen in this batch; see shrink
}

// entryHead is what an entry has besides its key and its value.
type entryHead struct {
	weight weight
	flags  flags
}

type flags uint8

const (
	dirty   flags = 1 << iota // it differs from its stored form
	stored                    // a checkpoint has it
	touched                   // the operator has yet to look at it in this batch
)

func newKeys(key *table.Key, value *raw.Type, out *writer, durable bool) Keys {
	slot := raw.StructOf(raw.Field{Name: "Value", Type: value}, raw.Field{Name: "Head", Type: raw.TypeFor[entryHead]()})
	return Keys{key: key, entries: table.NewMap(key, slot), headAt: slot.Field("Head").Offset, durable: durable, out: out}
}

func (k *Keys) head(i int) *entryHead { return raw.At[entryHead](k.entries.Value(i).Add(k.headAt)) }
func (k *Keys) flags(i int) *flags    { return &k.head(i).flags }
func (k *Keys) keys() *Keys           { return k }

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

// eachDirty calls save for each dirty key, and then counts them as stored.
func (k *Keys) eachDirty(save func(i int)) {
	for _, i := range k.dirty {
		if f := k.flags(int(i)); *f&dirty != 0 {
			*f = *f&^dirty | stored
			save(int(i))
		}
	}
	k.dirty = emptied(k.dirty)
}

// eachToRewrite calls repeat for the keys of one step of a rewrite. A key that is added behind the steps so
// far is dirty, so they miss none.
func (k *Keys) eachToRewrite(step messages.Rewrite, repeat func(i int)) {
	if step.From == 0 {
		k.rewritten = 0
	}
	for end := int(math.Ceil(step.To * float64(k.entries.Slots()))); k.rewritten < end; k.rewritten++ {
		if k.entries.Has(k.rewritten) {
			repeat(k.rewritten)
		}
	}
}

func (k *Keys) remove(i int) {
	for _, agenda := range k.agendas {
		agenda.Set(i, Never)
	}
	for _, c := range k.caches {
		c.forget(i)
	}
	k.peak = max(k.peak, k.entries.Len())
	k.entries.Delete(i)
}

// Cover returns s, lengthened with zero values if it has no index i.
func Cover[T any](s []T, i int) []T {
	if i < len(s) {
		return s
	}
	return append(s, make([]T, i+1-len(s))...)
}
