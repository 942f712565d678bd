package table

import (
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/record"
)

// Bucket carries combined pairs from [Combiner.Split] to [Combiner.Merge] without
// unpacking their keys. The zero value is an empty bucket.
type Bucket[K comparable, C any] struct {
	packed                 []raw.Entry[C]
	rest                   []record.Pair[K, C]
	packedUsage, restUsage usage
}

// Len returns the number of pairs.
func (b *Bucket[K, C]) Len() int { return len(b.packed) + len(b.rest) }

// AppendTo appends the pairs to dst and leaves the bucket as it is. The keys never change.
func (b *Bucket[K, C]) AppendTo(dst []record.Pair[K, C]) []record.Pair[K, C] {
	dst, _ = appendPairs(dst, b.packed, b.rest, nil)
	return dst
}

// Reset empties the bucket. It keeps its memory, until that has been far too large for a long time.
func (b *Bucket[K, C]) Reset() {
	b.packed, b.rest = recycle(b.packed, &b.packedUsage), recycle(b.rest, &b.restUsage)
}

func recycle[E any](s []E, u *usage) []E {
	if u.oversized(len(s), cap(s)) {
		return nil
	}
	clear(s)
	return s[:0]
}

// appendPairs appends packed and then rest to dst. It returns what is left of the arena.
func appendPairs[K comparable, C any](
	dst []record.Pair[K, C], packed []raw.Entry[C], rest []record.Pair[K, C], arena []byte,
) ([]record.Pair[K, C], []byte) {
	used := len(dst)
	dst = slices.Grow(dst, len(packed)+len(rest))[:used+len(packed)]
	arena = raw.Unpack(raw.KindOf[K](), dst[used:], packed, arena)
	return append(dst, rest...), arena
}
