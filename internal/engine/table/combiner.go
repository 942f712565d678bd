package table

import (
	"math"

	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
)

// Combiner folds records into one value per key. It is meant to be reused: emptying it
// keeps its memory, until it has been far too large for a long time.
//
// Short strings, integers and small plain structs are packed into two words beside their
// values, and all other keys go to a [Map]. Pairs leave in order of arrival, the packed first.
type Combiner struct {
	*layout
	packed    packedTable
	rest      *Map
	restUsage usage
	arena     []byte
	fresh     clone.Func

	// These describe the stride of records that is being folded.
	unpacked    raw.Column // their keys
	adopt       clone.Func // for a value that becomes an accumulator, which add may change
	keys        [stride]raw.Packed
	hashes      [stride]uint32
	found       [stride]uint32
	restEntries []int32 // of the records whose keys cannot be packed; empty until the first is met
	restUsed    int     // how many of them have been folded in
	restFolded  int     // the entries of rest that have a value
	long        []string
	folding     int // one more than the record that a Folder is at; 0 between strides
}

// NewCombiner returns an empty combiner whose values have the given type.
func NewCombiner(key *Key, value *raw.Type) *Combiner {
	rest := NewMap(key, value)
	l := &layout{key: key, value: rest.entry.Field("Value"), pair: rest.entry, packed: raw.PairOf(raw.TypeFor[raw.Packed](), value)}
	return &Combiner{layout: l, packed: packedTable{entry: l.packed, index: newIndex(0)}, rest: rest, fresh: clone.Mutable(value)}
}

// Len returns the number of keys.
func (c *Combiner) Len() int { return c.packed.entries.Len + c.rest.Len() }

// Folder folds a stride of values, whose keys the combiner has probed, into their entries.
type Folder func(c *Combiner, values raw.Column)

// NewFolder returns the loop that folds in the first value of a key with create, and the later ones
// with add. A nil create says that V is C, and that a key starts with a copy of its first value.
//
//go:noinline
func NewFolder[V, C any](create func(V) C, add func(C, V) C) Folder {
	return func(c *Combiner, values raw.Column) {
		for i := 0; ; i++ {
			i = foldFound(c, i, values.Len, values.First, values.Stride, add)
			if i == values.Len {
				break
			}
			c.folding = i + 1
			value := raw.At[V](values.At(i))
			at, added := c.locate(i)
			switch acc := raw.At[C](at); {
			case !added:
				*acc = add(*acc, *value)
			case create != nil:
				*acc = create(*value)
			default:
				*raw.At[V](at) = *value
				c.adopt.One(at)
			}
		}
		c.folding = 0
	}
}

// foldFound folds the values from i up to n, as long as the probe has found their keys, and returns where it has stopped.
// It is a loop of its own because each variable that lives across the call of add costs a load for every record.
//
//go:noinline
func foldFound[V, C any](c *Combiner, i, n int, first raw.Ref, stride uintptr, add func(C, V) C) int {
	for ; i < n; i++ {
		e := uint(c.found[i])
		if e >= uint(c.packed.entries.Len) {
			break
		}
		entry := raw.At[packedEntry[C]](c.packed.entries.Data.Index(int(e), c.packed.entry.Size))
		if entry.Key != c.keys[i] {
			break
		}
		c.folding = i + 1
		entry.Value = add(entry.Value, *raw.At[V](first.Index(i, stride)))
	}
	return i
}

// Folding returns the key at which a Folder has panicked, or nil if none has.
func (c *Combiner) Folding() raw.Ref {
	switch {
	case c.folding == 0:
		return raw.Ref{}
	case c.unpacked.Len > 0:
		return c.unpacked.At(c.folding - 1)
	}
	key := c.key.New()
	raw.Unpack(c.key.kind, c.key.Size, key, c.keys[c.folding-1], nil)
	return key
}

// Fold folds in each value under its key. The values of a key are taken in order.
func (c *Combiner) Fold(keys, values raw.Column, fold Folder) {
	c.adopt = c.fresh
	c.fold(keys, values, fold)
	c.adopt = nil
}

func (c *Combiner) fold(keys, values raw.Column, fold Folder) {
	for from := 0; from < keys.Len; from += stride {
		c.unpacked, c.restEntries = keys.Cut(from, stride), c.restEntries[:0]
		if c.key.kind == raw.KindOther {
			for i := range c.unpacked.Len {
				c.found[i] = math.MaxUint32
			}
		} else {
			raw.PackKeys(c.key.kind, c.key.Size, c.unpacked, c.keys[:])
			c.probe(c.unpacked.Len)
		}
		fold(c, values.Cut(from, stride))
	}
	c.unpacked = raw.Column{} // it would pin its block
}

// probe hashes the first n keys of the stride and finds their likely entries.
func (c *Combiner) probe(n int) {
	raw.HashAll(c.keys[:n], c.hashes[:])
	raw.Probe(c.packed.index, c.hashes[:n], c.found[:], c.packed.entry.Column(c.packed.entries, 0))
}

// locate returns the value for record i of the stride, which the probe has missed, and whether it is new.
func (c *Combiner) locate(i int) (value raw.Ref, added bool) {
	if !c.fitsNoPack(i) {
		return c.packed.insert(c.keys[i], c.hashes[i])
	}
	if len(c.restEntries) == 0 {
		c.insertRest(i)
	}
	entry := int(c.restEntries[c.restUsed])
	c.restUsed++
	added = entry == c.restFolded // nothing is deleted, so new entries take consecutive numbers
	if added {
		c.restFolded++
	}
	return c.rest.Value(entry), added
}

func (c *Combiner) fitsNoPack(i int) bool {
	return c.key.kind == raw.KindOther || c.key.kind == raw.KindString && c.keys[i].Hi == raw.TooLong
}

// insertRest looks up together all keys of the stride that cannot be packed, of which first is the first.
func (c *Combiner) insertRest(first int) {
	keys := c.unpacked
	if c.key.kind == raw.KindString {
		c.long = c.long[:0]
		for i := first; i < keys.Len; i++ {
			if c.fitsNoPack(i) {
				c.long = append(c.long, *raw.At[string](keys.At(i)))
			}
		}
		keys = c.key.Column(raw.Erase(c.long), 0)
	}
	c.restEntries, c.restUsed = c.rest.InsertAll(keys, c.restEntries), 0
	clear(c.long) // these keys would pin their block
}

// Split adds each pair to the bucket of its key's partition, and empties the combiner.
func (c *Combiner) Split(buckets []*Bucket) {
	entry, share := c.packed.entry, c.packed.entries.Len/len(buckets)
	for _, b := range buckets {
		b.layout, b.packed = c.layout, entry.Grow(b.packed, share+share/16)
	}
	for i := range c.packed.entries.Len {
		b := buckets[c.partition(c.packed.key(i), len(buckets))]
		entry.Move(entry.Push(&b.packed), entry.At(c.packed.entries, i))
	}
	for i := range c.rest.Len() {
		b := buckets[c.key.Partition(c.rest.Key(i), len(buckets))]
		c.pair.Move(c.pair.Push(&b.rest), c.rest.Key(i))
	}
	c.reset()
}

func (c *Combiner) partition(key *raw.Packed, n int) int {
	switch c.key.kind {
	case raw.KindString:
		return keygroup.Partition(keygroup.OfString(*key), n)
	case raw.KindPlain: // it is packed as its own bytes
		return c.key.Partition(raw.RefOf(key), n)
	default:
		return keygroup.Partition(keygroup.OfInteger(*key), n)
	}
}

// Merge folds in each pair of b, which it leaves as it is.
func (c *Combiner) Merge(b *Bucket, merge Folder) {
	keys, values := c.packed.entry.Column(b.packed, 0), c.packed.entry.Column(b.packed, packedValueAt)
	for from := 0; from < keys.Len; from += stride {
		part := keys.Cut(from, stride)
		for i := range part.Len {
			c.keys[i] = *raw.At[raw.Packed](part.At(i))
		}
		c.probe(part.Len)
		merge(c, values.Cut(from, stride))
	}
	c.MergePairs(b.rest, merge)
}

// MergePairs folds in pairs of a key and a value of the combiner's own type. As Merge does, it
// takes over what the values point to.
func (c *Combiner) MergePairs(pairs raw.Slice, merge Folder) {
	c.fold(c.pair.Column(pairs, 0), c.pair.Column(pairs, c.value.Offset), merge)
}

// Drain returns all pairs in a new slice and empties the combiner. The keys are copies that
// never change; short strings share allocations of 2 KiB.
func (c *Combiner) Drain() (pairs raw.Slice) {
	pairs, c.arena = c.pairs(c.packed.entries, c.rest.entries, c.arena)
	c.reset()
	return pairs
}

func (c *Combiner) reset() {
	c.packed.reset()
	c.restFolded = 0
	if c.restUsage.oversized(c.rest.Len(), c.rest.index.room()) {
		c.rest = NewMap(c.key, c.value.Type)
	} else {
		c.rest.Reset()
	}
}
