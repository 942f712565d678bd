package table

import (
	"slices"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/record"
)

// Combiner folds records into one value per key. It is meant to be reused: emptying it
// keeps its memory, until it has been far too large for a long time.
//
// Short strings, integers and small plain structs are packed into two words beside their
// values, and all other keys go to a [Map]. Pairs leave in order of arrival, the packed first.
type Combiner[K comparable, C any] struct {
	packed    packedTable[C]
	rest      *Map[K, C]
	restUsage usage
	kind      raw.Kind
	group     func(K) int
	arena     []byte

	// Scratch space for one stride of records.
	keys     [stride]raw.Packed
	hashes   [stride]uint32
	found    [stride]uint32
	long     []record.Pair[K, int] // keys too long to pack, and where their records are
	restNums []int32
}

// NewCombiner returns an empty combiner.
func NewCombiner[K comparable, C any]() *Combiner[K, C] {
	// Groups that hold only within this process will do: whoever stores or sends keys
	// refuses their type.
	group, _ := keygroup.For[K]()
	return &Combiner[K, C]{
		packed: packedTable[C]{index: newIndex(0)},
		rest:   NewMap[K, C](),
		kind:   raw.KindOf[K](),
		group:  group,
	}
}

// Len returns the number of keys.
func (c *Combiner[K, C]) Len() int { return len(c.packed.entries) + c.rest.Len() }

// Reduce folds in each record as f(old, new). The records of a key are taken in order.
func (c *Combiner[K, C]) Reduce(chunk []record.Pair[K, C], f func(C, C) C) {
	Fold(c, chunk, func(v C) C { return v }, f)
}

// Fold folds in each record: the first of a key with create, the later ones, in order, with add.
func Fold[K comparable, V, C any](c *Combiner[K, C], chunk []record.Pair[K, V], create func(V) C, add func(C, V) C) {
	for len(chunk) > 0 {
		part := chunk[:min(len(chunk), stride)]
		chunk = chunk[len(part):]
		if c.kind == raw.KindOther {
			foldRest(c, part, create, add)
			continue
		}
		raw.PackKeys(c.kind, part, c.keys[:])
		c.probe(len(part))
		foldPacked(c, part, create, add)
		if len(c.long) > 0 {
			foldLong(c, part, create, add)
		}
	}
}

// probe hashes the first n keys of the scratch space and finds their likely entries.
func (c *Combiner[K, C]) probe(n int) {
	raw.HashAll(c.keys[:n], c.hashes[:])
	raw.Probe(c.packed.index, c.hashes[:n], c.found[:], c.packed.entries)
}

// foldPacked folds in records whose keys have been packed and probed. It sets long strings aside.
func foldPacked[K comparable, V, C any](c *Combiner[K, C], part []record.Pair[K, V], create func(V) C, add func(C, V) C) {
	c.long = c.long[:0]
	for i := range c.keys[:len(part)] {
		if e := uint(c.found[i]); e < uint(len(c.packed.entries)) {
			if entry := &c.packed.entries[e]; entry.Key == c.keys[i] {
				entry.Value = add(entry.Value, part[i].Value)
				continue
			}
		}
		if c.keys[i].Hi == raw.TooLong && c.kind == raw.KindString {
			c.long = append(c.long, record.Pair[K, int]{Key: part[i].Key, Value: i})
		} else if value, added := c.packed.insert(c.keys[i], c.hashes[i]); added {
			*value = create(part[i].Value)
		} else {
			*value = add(*value, part[i].Value)
		}
	}
}

func foldLong[K comparable, V, C any](c *Combiner[K, C], part []record.Pair[K, V], create func(V) C, add func(C, V) C) {
	foldRest(c, c.long,
		func(i int) C { return create(part[i].Value) },
		func(old C, i int) C { return add(old, part[i].Value) })
	clear(c.long) // these keys would pin their block
}

func foldRest[K comparable, V, C any](c *Combiner[K, C], part []record.Pair[K, V], create func(V) C, add func(C, V) C) {
	next := c.rest.Len() // nothing is deleted, so new entries take consecutive numbers
	c.restNums = InsertAll(c.rest, part, c.restNums[:0])
	for i, e := range c.restNums {
		if entry := c.rest.At(int(e)); int(e) == next {
			entry.Value = create(part[i].Value)
			next++
		} else {
			entry.Value = add(entry.Value, part[i].Value)
		}
	}
}

// Split adds each pair to the bucket of its key's partition, and empties the combiner.
func (c *Combiner[K, C]) Split(buckets []*Bucket[K, C]) {
	share := len(c.packed.entries) / len(buckets)
	for _, b := range buckets {
		b.packed = slices.Grow(b.packed, share+share/16)
	}
	if len(buckets) == 1 {
		buckets[0].packed = append(buckets[0].packed, c.packed.entries...)
	} else {
		c.splitPacked(buckets)
	}
	for _, pair := range c.rest.entries {
		b := buckets[keygroup.Partition(c.group(pair.Key), len(buckets))]
		b.rest = append(b.rest, pair)
	}
	c.reset()
}

func (c *Combiner[K, C]) splitPacked(buckets []*Bucket[K, C]) {
	for i := range c.packed.entries {
		entry := &c.packed.entries[i]
		var group int
		switch c.kind {
		case raw.KindString:
			group = keygroup.OfString(entry.Key)
		case raw.KindSigned, raw.KindUnsigned:
			group = keygroup.OfInteger(entry.Key)
		default:
			group = c.group(raw.UnpackFixed[K](c.kind, entry.Key))
		}
		b := buckets[keygroup.Partition(group, len(buckets))]
		b.packed = append(b.packed, *entry)
	}
}

// Merge folds in each pair of b as f(old, new). It leaves b as it is.
func (c *Combiner[K, C]) Merge(b *Bucket[K, C], f func(C, C) C) {
	for part := range slices.Chunk(b.packed, stride) {
		c.mergePacked(part, f)
	}
	for part := range slices.Chunk(b.rest, stride) {
		foldRest(c, part, func(v C) C { return v }, f)
	}
}

func (c *Combiner[K, C]) mergePacked(part []raw.Entry[C], f func(C, C) C) {
	for i := range part {
		c.keys[i] = part[i].Key
	}
	c.probe(len(part))
	for i, hash := range c.hashes[:len(part)] {
		from := &part[i]
		if e := uint(c.found[i]); e < uint(len(c.packed.entries)) {
			if entry := &c.packed.entries[e]; entry.Key == from.Key {
				entry.Value = f(entry.Value, from.Value)
				continue
			}
		}
		if value, added := c.packed.insert(from.Key, hash); added {
			*value = from.Value
		} else {
			*value = f(*value, from.Value)
		}
	}
}

// Drain appends all pairs to dst and empties the combiner. The keys are copies that
// never change; short strings share allocations of 2 KiB.
func (c *Combiner[K, C]) Drain(dst []record.Pair[K, C]) []record.Pair[K, C] {
	dst, c.arena = appendPairs(dst, c.packed.entries, c.rest.entries, c.arena)
	c.reset()
	return dst
}

func (c *Combiner[K, C]) reset() {
	c.packed.reset()
	if c.restUsage.oversized(c.rest.Len(), c.rest.index.room()) {
		c.rest = NewMap[K, C]()
	} else {
		c.rest.Reset()
	}
}
