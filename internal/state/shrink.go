package state

const (
	// A table gives back memory once it has been less than a quarter full for patience batches in a row.
	patience = 8
	minSlots = 1024
)

// Cache holds something of the operator's beside each key of a partition. An element is zeroed when its
// key is deleted, and may be between any two batches, so it is for what the operator can work out again.
type Cache[T any] struct{ values []T }

// NewCache returns an empty cache for the keys of k.
func NewCache[T any](k *Keys) *Cache[T] {
	c := &Cache[T]{}
	k.caches = append(k.caches, c)
	return c
}

// At returns the element of key i, until the next call.
func (c *Cache[T]) At(i int) *T {
	c.values = Cover(c.values, i)
	return &c.values[i]
}

func (c *Cache[T]) forget(i int) {
	if i < len(c.values) {
		clear(c.values[i : i+1])
	}
}

func (c *Cache[T]) forgetAll() { c.values = nil }

type cache interface {
	forget(i int)
	forgetAll()
}

// tidy is called after each batch. It gives back the memory of keys that are gone, if that is most of it.
func (k *Keys) tidy() {
	slots, peak := k.entries.Slots(), max(k.peak, k.entries.Len())
	if k.cold != nil {
		k.cold.stamp += stampStep
	}
	k.peak = 0
	k.sparseBatches++
	if slots < minSlots || peak >= slots/4 {
		k.sparseBatches = 0
	}
	if k.sparseBatches >= patience {
		k.compact()
	}
}

// compact renumbers the keys from 0.
func (k *Keys) compact() {
	renumbered, next, rewritten := make([]int32, k.entries.Slots()), int32(0), 0
	for i := range renumbered {
		renumbered[i] = -1
		if k.entries.Has(i) {
			renumbered[i] = next
			next++
		}
		if i < k.rewritten {
			rewritten = int(next)
		}
	}
	renumber := func(old []int32) (indexes []int32) {
		for _, i := range old {
			if renumbered[i] >= 0 {
				indexes = append(indexes, renumbered[i])
			}
		}
		return indexes
	}
	k.entries.Compact()
	k.dirty, k.touched, k.rewritten, k.sparseBatches = renumber(k.dirty), renumber(k.touched), rewritten, 0
	for _, a := range k.agendas {
		a.renumber(renumbered, int(next))
	}
	for _, c := range k.caches {
		c.forgetAll()
	}
}
