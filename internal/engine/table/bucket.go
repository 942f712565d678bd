package table

import "github.com/millrace/millrace/internal/engine/raw"

// Bucket carries combined pairs from [Combiner.Split] to [Combiner.Merge] without
// unpacking their keys. The zero value is an empty bucket.
type Bucket struct {
	layout                 *layout // of the combiner that filled it
	packed, rest           raw.Slice
	packedUsage, restUsage usage
}

// Len returns the number of pairs.
func (b *Bucket) Len() int { return b.packed.Len + b.rest.Len }

// Pairs returns the pairs in a new slice, and leaves the bucket as it is. The keys never change.
func (b *Bucket) Pairs() raw.Slice {
	if b.Len() == 0 {
		return raw.Slice{}
	}
	pairs, _ := b.layout.pairs(b.packed, b.rest, nil)
	return pairs
}

// Reset empties the bucket. It keeps its memory, until that has been far too large for a long time.
func (b *Bucket) Reset() {
	if b.layout != nil {
		b.packed, b.rest = recycle(b.layout.packed, b.packed, &b.packedUsage), recycle(b.layout.pair, b.rest, &b.restUsage)
	}
}

func recycle(t *raw.Type, s raw.Slice, u *usage) raw.Slice {
	if u.oversized(s.Len, s.Cap) {
		return raw.Slice{}
	}
	t.Clear(s)
	return s.Emptied()
}

// layout describes the two forms in which a combiner holds its pairs.
type layout struct {
	key          *Key
	value        raw.Field // of pair
	pair, packed *raw.Type
}

// pairs returns packed and then rest in one new slice, and what is left of the arena.
func (l *layout) pairs(packed, rest raw.Slice, arena []byte) (raw.Slice, []byte) {
	all := l.pair.Make(packed.Len + rest.Len)
	for i := range packed.Len {
		pair, entry := l.pair.At(all, i), l.packed.At(packed, i)
		arena = raw.Unpack(l.key.kind, l.key.Size, pair, *raw.At[raw.Packed](entry), arena)
		l.value.Move(l.value.In(pair), entry.Add(packedValueAt))
	}
	all.Len = packed.Len
	return l.pair.Append(all, rest), arena
}
