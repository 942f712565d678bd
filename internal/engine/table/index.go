// Package table holds the hash tables of the data path: [Map] for keyed state and
// grouping, and [Combiner] for aggregation around a shuffle.
//
// Both keep their entries dense and in order of arrival, under a small index of hashes.
// Hashes are seeded per process, but no order that a caller can see depends on them.
// Nothing here is safe for concurrent use.
package table

import (
	"fmt"
	"math/bits"

	"github.com/millrace/millrace/internal/engine/raw"
)

const (
	// stride is how many keys are hashed and prefetched before any is compared: enough
	// for their cache misses to overlap, few enough to stay in cache.
	stride = 256

	maxEntries = 1 << 30
	minEntries = 8

	// tombstone keeps a group full after a deletion. It lacks raw.HashBit, so it matches no tag.
	tombstone = 1
)

// index finds entry numbers by hash. See [raw.Group] for its words.
//
// Invariant: a group fills from its first word, and an entry lies in the first group,
// from its own onwards, that had room. So a search ends at a group that is not full,
// and there is one because at most half of all words are in use.
type index []raw.Group

// newIndex returns an index with room for at least n entries.
func newIndex(n int) index {
	if n > maxEntries {
		panic(fmt.Sprintf("table: one partition cannot hold more than %d keys; use more partitions", maxEntries))
	}
	return make(index, 1<<bits.Len(uint(max(n, minEntries)-1))/2)
}

// room is how many words may be in use, and the bound on entry numbers.
func (x index) room() int { return 2 * len(x) }

func (x index) tag(hash uint32) uint32 { return hash &^ uint32(x.room()-1) }

// group returns the group of a hash. Adding one to the hash gives the next group.
func (x index) group(hash uint32) *raw.Group { return &x[hash&uint32(len(x)-1)] }

func full(g *raw.Group) bool { return g[3] != 0 }

// filled counts the words of a group that is not full, and so holds no tombstone.
func filled(g *raw.Group) uint32 { return g[0]>>31 + g[1]>>31 + g[2]>>31 }

func (x index) add(hash uint32, entry int) {
	at := hash
	for full(x.group(at)) {
		at++
	}
	g := x.group(at)
	g[filled(g)] = x.tag(hash) | uint32(entry)
}

// remove takes out an entry that is present, and reports whether it left a tombstone.
func (x index) remove(hash uint32, entry int) bool {
	word := x.tag(hash) | uint32(entry)
	for at := hash; ; at++ {
		g := x.group(at)
		for i := range g {
			if g[i] != word {
				continue
			}
			if full(g) {
				g[i] = tombstone
				return true
			}
			last := filled(g) - 1
			g[i] = g[last]
			g[last] = 0
			return false
		}
	}
}

// sparse reports whether it is cheaper to wipe n hashes than to clear the whole index.
func (x index) sparse(n int) bool { return n < len(x)/16 }

// wipe clears the groups that a search for hash visits. Doing so for every hash that
// was added empties the index.
func (x index) wipe(hash uint32) {
	for more := true; more; hash++ {
		g := x.group(hash)
		more, *g = full(g), raw.Group{}
	}
}

// patience is how many times in a row a reused buffer must be nearly empty before its
// memory is given back.
const patience = 256

// usage watches how much of a reused buffer is needed.
type usage struct{ lowRounds int }

// oversized records a round that used n of capacity elements. It reports true when the
// buffer should be dropped.
func (u *usage) oversized(n, capacity int) bool {
	if capacity <= 1024 || n > capacity/8 {
		u.lowRounds = 0
		return false
	}
	u.lowRounds = (u.lowRounds + 1) % patience
	return u.lowRounds == 0
}
