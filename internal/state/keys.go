package state

import (
	"iter"
	"math"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/messages"
)

// Keys is the keys of one partition. A key keeps its index until the batch ends or it is deleted; the index
// is then used again. Indexes are small, so an operator can keep more about a key in a slice during a batch,
// and in a [Cache] for longer. They differ from run to run, so no result may depend on them.
//
// With a [Tier], any call that looks for keys may insert some that were on disk, and ends the task if it cannot.
//
// Invariant: a key with the flag dirty or touched is listed in the slice of that name.
type Keys struct {
	key     *table.Key
	entries *table.Map
	slot    *raw.Type // of an entry's value and head
	headAt  uintptr   // within an entry's value
	durable bool
	out     *writer
	cold    *cold // nil without a tier

	dirty, touched []int32 // may list a key twice, or one that is gone
	agendas        []*Agenda
	caches         []cache

	rewritten           int // the indexes below it are done with, in the rewrite that is under way
	peak, sparseBatches int // the most keys that a deletion has seen in this batch; see tidy
}

// entryHead is what an entry has besides its key and its value.
type entryHead struct {
	weight weight
	flags  flags
	uses   uint8 // with a tier, how recently and often
}

type flags uint8

const (
	dirty   flags = 1 << iota // it differs from its stored form
	stored                    // a checkpoint has it
	touched                   // the operator has yet to look at it in this batch
	awaited                   // Due has yet to yield it
	known                     // in a spilled partition, it has been looked for in the store
	absent                    // it is known not to exist, and holds its place in memory to say so
	amended                   // an item has amendments
)

func newKeys(key *table.Key, value *raw.Type, out *writer, durable bool) Keys {
	slot := raw.StructOf(raw.Field{Name: "Value", Type: value}, raw.Field{Name: "Head", Type: raw.TypeFor[entryHead]()})
	return Keys{key: key, entries: table.NewMap(key, slot), slot: slot, headAt: slot.Field("Head").Offset, durable: durable, out: out}
}

func (k *Keys) head(i int) *entryHead { return raw.At[entryHead](k.entries.Value(i).Add(k.headAt)) }
func (k *Keys) flags(i int) *flags    { return &k.head(i).flags }
func (k *Keys) keys() *Keys           { return k }

func (k *Keys) spilled() bool { return k.cold != nil && k.cold.spilled }

// Find returns the index of a key, or -1.
func (k *Keys) Find(key raw.Ref) int {
	if k.spilled() {
		i, _ := k.cold.lookUpOne(key, false)
		return i
	}
	return k.entries.Find(key)
}

// FindAll is Find for each of keys, faster. It appends the indexes to dst.
func (k *Keys) FindAll(keys raw.Column, dst []int32) []int32 {
	if k.spilled() {
		return k.cold.lookUp(keys, dst, false)
	}
	return k.entries.FindAll(keys, dst)
}

// Insert returns the index of a key, which it adds if need be. The caller must then give an added one
// a value, or delete it.
func (k *Keys) Insert(key raw.Ref) (i int, added bool) {
	if k.spilled() {
		return k.cold.lookUpOne(key, true)
	}
	return k.entries.Insert(key)
}

// InsertAll is Insert for each of keys, faster. It appends the indexes to dst.
func (k *Keys) InsertAll(keys raw.Column, dst []int32) []int32 {
	if k.spilled() {
		return k.cold.lookUp(keys, dst, true)
	}
	return k.entries.InsertAll(keys, dst)
}

// Key returns key i, until the next insertion.
func (k *Keys) Key(i int) raw.Ref { return k.entries.Key(i) }

// All yields the index of every key, in an order that differs from run to run. The loop may delete keys.
// It brings all of them into memory until the batch ends, which [Keys.Pages] does not.
func (k *Keys) All() iter.Seq[int] {
	if !k.spilled() {
		return k.entries.All()
	}
	must(k.cold.bringAll())
	return k.inMemory
}

func (k *Keys) inMemory(yield func(int) bool) {
	for i := range k.entries.All() {
		if *k.flags(i)&absent == 0 && !yield(i) {
			return
		}
	}
}

// Pages returns a function that calls visit for some more of the keys, whose indexes are valid during that call,
// and reports whether any may be left. The partition must not change until none is.
func (k *Keys) Pages() func(visit func(i int)) (more bool) {
	next := 0
	var away []byte
	if k.spilled() {
		away = k.cold.bound(0)
	}
	slots := k.entries.Slots()
	return func(visit func(i int)) bool {
		if next == slots && away != nil {
			must(k.cold.visitAway(&away, visit))
		}
		for end := min(next+16*pageKeys, slots); next < end; next++ {
			if k.entries.Has(next) && *k.flags(next)&absent == 0 {
				visit(next)
			}
		}
		return next < slots || away != nil
	}
}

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
// keys, and must not touch any. The index of a key that [Agenda.Wake] has touched is valid during its turn.
func (k *Keys) Touched() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, i := range k.touched {
			if k.takeFlag(int(i), touched) && !yield(int(i)) {
				return
			}
		}
		k.touched = k.touched[:0]
		if k.cold != nil {
			k.cold.walkTouched(yield)
		}
	}
}

// takeFlag clears a flag of key i, and reports whether it was set.
func (k *Keys) takeFlag(i int, flag flags) bool {
	f := k.flags(i)
	had := *f&flag != 0
	*f &^= flag
	return had
}

func (k *Keys) markDirty(i int) {
	if f := k.flags(i); k.durable && *f&dirty == 0 {
		*f |= dirty
		k.dirty = append(k.dirty, int32(i))
	}
}

// saveAll writes a partition's changes. Deletions go first, as a deleted key may have come back.
func saveAll(h holder) {
	h.saveDeletions()
	k, save := h.keys(), h.saveKey
	for _, i := range k.dirty {
		k.saveIfDirty(int(i), save)
	}
	k.dirty = emptied(k.dirty)
}

func (k *Keys) saveIfDirty(i int, save func(i int)) {
	if k.takeFlag(i, dirty) {
		*k.flags(i) |= stored
		save(i)
	}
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

// remove deletes key i. In a spilled partition it stays as absent, or it would be fetched again.
func (k *Keys) remove(i int) {
	k.unlist(i)
	if !k.spilled() {
		k.erase(i)
		return
	}
	uses := k.head(i).uses
	k.slot.Zero(k.entries.Value(i))
	*k.head(i) = entryHead{flags: known | absent, uses: uses}
	k.cold.absent++
}

// unlist takes key i off the agendas and out of the caches.
func (k *Keys) unlist(i int) {
	for _, agenda := range k.agendas {
		agenda.place(i, Never)
	}
	for _, c := range k.caches {
		c.forget(i)
	}
}

func (k *Keys) erase(i int) {
	k.peak = max(k.peak, k.entries.Len())
	k.entries.Delete(i)
}

// measureKey returns the memory that key i points to.
func (k *Keys) measureKey(i int) int64 { return pointedTo(k.key.Type, k.Key(i)) }

func pointedTo(typ *raw.Type, value raw.Ref) int64 {
	return clone.Size(typ)(raw.Slice{Data: value, Len: 1, Cap: 1}) - int64(typ.Size)
}

// Cover returns s, lengthened with zero values if it has no index i.
func Cover[T any](s []T, i int) []T {
	if i < len(s) {
		return s
	}
	return append(s, make([]T, i+1-len(s))...)
}
