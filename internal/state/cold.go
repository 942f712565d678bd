package state

import (
	"bytes"
	"encoding/binary"

	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
)

// cold is the side of a partition that faces a [Tier]. This file has how keys come into memory, evict.go how
// they leave, and hints.go how those that have left fall due.
//
// Invariant, once spilled: every key in memory is known, and what memory says of it is the truth, even if that
// is that it is absent. Any other key is as the store has it, since a key leaves only after a flush.
type cold struct {
	*Keys
	tier     *Tier
	holder   holder
	table    uint32
	timing   string
	keyCoder *codec.Coder
	opening  []byte // what a row's stored key has before the key itself

	spilled     bool
	inStore     [keygroup.Count]bool // the groups that may have rows
	rows, hints rowBuffer            // not flushed yet
	hinted      int                  // how many agendas had their hints in the store when it was opened
	wakings     []*waking

	absent       int   // keys in memory that do not exist
	away         int   // the part of the holder's Len that is not in memory
	awayBytes    int64 // and of its weight
	hits, misses int64
	stamp        uint8 // of the running batch; see use
	missing      []int32

	hand      int // where eviction goes on
	heap      heapRatio
	rewritten float64 // the share of the rewrite under way that is done

	wanted                rowBuffer // scratch space
	indexes               []int32
	rowHead, times, bytes []byte
}

// holder is a [Part] or a [SeriesPart].
type holder interface {
	Len() int
	changed() bool
	keys() *Keys
	load(from source) error
	// loaded is called once all that a restore reads has been loaded.
	loaded()

	// saveDeletions writes the deletions since it was last called, and saveKey the changes of a dirty key.
	saveDeletions()
	saveKey(i int)
	// repeat writes a key for a rewrite, and stash for the store, unless saveKey is about to.
	repeat(i int)
	stash(i int)

	// absorb takes in a row of key i, and arrived says that it has no more.
	absorb(i int, storedKey, value []byte) error
	arrived(i int)
	// keyOf decodes a row's stored key, and returns the key in it until the next call.
	keyOf(storedKey []byte) (raw.Ref, error)
	// weigh returns what key i adds to Len and to the weight, and measure the memory that its entry points to.
	weigh(i int) (n int, bytes int64)
	measure(i int) int64
	// release is called before key i leaves memory.
	release(i int)
}

func newCold(t *Tier, s Spec, table uint32, h holder) *cold {
	c := &cold{Keys: h.keys(), tier: t, holder: h, table: table, timing: s.Timing}
	c.keyCoder, _ = codec.Of(s.Key.Type) // the table's own coders have shown that there is one
	if s.Shape == SeriesShape {
		c.opening = itemKeyOpening
	}
	c.cold = c
	return c
}

func (c *cold) id() partID { return partID{c.table, c.out.from, c.out.to} }

// An entry's uses are a count up to maxUses, below the stamp of the last batch that looked at it.
const (
	maxUses   = 3
	stampStep = maxUses + 1
)

// use notes a look at key i, which is to be fetched if it is not known.
func (c *cold) use(i int) {
	switch head := c.head(i); {
	case head.flags&known == 0:
		head.flags, head.uses = known|absent, c.stamp
		c.missing = append(c.missing, int32(i))
		c.absent++
		c.misses++
	case head.uses&^maxUses != c.stamp:
		head.uses = c.stamp | min(head.uses&maxUses+1, maxUses)
		c.hits++
	}
}

// Want implements [engine.Fetcher].
func (c *cold) Want(keys raw.Column) {
	c.indexes = c.entries.InsertAll(keys, c.indexes[:0])
	for _, i := range c.indexes {
		c.use(int(i))
	}
}

// Fetch implements [engine.Fetcher]. It reads the missing keys in the order of their rows.
func (c *cold) Fetch() error {
	if len(c.missing) == 0 {
		return nil
	}
	defer c.wanted.empty()
	var index [4]byte
	for _, i := range c.missing {
		hash := c.key.Stable(c.Key(int(i)))
		if !c.inStore[keygroup.Of(hash)] {
			continue
		}
		key, err := c.rowKey(int(i))
		if err != nil {
			return err
		}
		binary.LittleEndian.PutUint32(index[:], uint32(i))
		c.wanted.add(c.hashed(hash), key, index[:], nil)
	}
	c.missing = emptied(c.missing)
	if len(c.wanted.rows) == 0 {
		return nil
	}
	c.wanted.sort()
	return c.tier.store.Read(c.bound(0), c.bound(1), func(rows Cursor) error {
		prefix := rowPrefix(entryRow, c.table)
		for _, r := range c.wanted.rows {
			prefix = append(prefix[:rowPrefixSize], c.wanted.key(r)...)
			i := binary.LittleEndian.Uint32(c.wanted.data[r.start+int(r.keySize):])
			if err := c.fetchKey(rows, prefix, int(i)); err != nil {
				return unreadableRow(err)
			}
		}
		return nil
	})
}

// fetchKey reads the rows of key i, whose keys begin with prefix.
func (c *cold) fetchKey(rows Cursor, prefix []byte, i int) error {
	found, several := false, len(c.opening) > 0
	c.times = c.times[:0]
	for more := rows.SeekGE(prefix); more && bytes.HasPrefix(rows.Key(), prefix); more = several && rows.Next() {
		times, value := splitRow(rows.Value())
		c.times = append(c.times, times...)
		if len(value) == 0 {
			continue
		}
		found = true
		if err := c.holder.absorb(i, rows.Key()[rowPrefixSize+hashSize:], value); err != nil {
			return err
		}
	}
	if !found {
		return nil
	}
	*c.flags(i) = known | stored
	c.absent--
	n, weight := c.holder.weigh(i)
	c.away -= n
	c.awayBytes -= weight
	c.holder.arrived(i)
	c.schedule(i, c.times)
	return nil
}

// splitRow returns the parts of an entry's row.
func splitRow(row []byte) (times, value []byte) {
	if len(row) == 0 { // as a cursor that has failed gives
		return nil, nil
	}
	end := 1 + 8*int(row[0])
	return row[1:end], row[end:]
}

// rowKey returns what the stored keys of key i begin with, until the next call.
func (c *cold) rowKey(i int) (_ []byte, err error) {
	c.bytes, err = c.keyCoder.AppendOne(append(c.bytes[:0], c.opening...), c.Key(i))
	return c.bytes, err
}

func (c *cold) hashed(hash uint64) []byte {
	c.rowHead = binary.BigEndian.AppendUint64(c.rowHead[:0], hash)
	return c.rowHead
}

// bound returns the key before which a share of the partition's entries lie.
func (c *cold) bound(share float64) []byte {
	const steps = 1 << 22 // in a group
	from, to := c.out.from, c.out.to
	at := uint64(from)*steps + uint64(share*float64(to-from)*steps)
	if at == keygroup.Count*steps {
		return rowPrefix(entryRow, c.table+1)
	}
	return binary.BigEndian.AppendUint32(rowPrefix(entryRow, c.table), uint32(at))
}

// lookUp appends the index of each of keys to dst, or -1 for one that is absent and is not to be inserted.
func (c *cold) lookUp(keys raw.Column, dst []int32, insert bool) []int32 {
	first := len(dst)
	dst = c.entries.InsertAll(keys, dst)
	for _, i := range dst[first:] {
		c.use(int(i))
	}
	must(c.Fetch())
	for n := first; n < len(dst); n++ {
		i, _ := c.settleAbsence(int(dst[n]), insert)
		dst[n] = int32(i)
	}
	return dst
}

func (c *cold) lookUpOne(key raw.Ref, insert bool) (i int, added bool) {
	i, _ = c.entries.Insert(key)
	c.use(i)
	must(c.Fetch())
	return c.settleAbsence(i, insert)
}

func (c *cold) settleAbsence(i int, insert bool) (_ int, added bool) {
	f := c.flags(i)
	switch {
	case *f&absent == 0:
		return i, false
	case !insert:
		return -1, false
	}
	*f &^= absent
	c.absent--
	return i, true
}

// bring fetches keys for the tier's own purposes, and returns the indexes of those that were not in memory.
func (c *cold) bring(keys raw.Slice) (brought []int32, err error) {
	hits, misses := c.hits, c.misses
	c.Want(c.key.Column(keys, 0))
	brought = append(brought, c.missing...)
	c.hits, c.misses = hits, misses
	return brought, c.Fetch()
}

// pageKeys and pageBytes bound what is brought into memory at a time to go through many keys.
const (
	pageKeys  = 4096
	pageBytes = 1 << 20
)

// page brings the next keys of the store from the row at *from on, and returns those that were not in memory.
// It moves *from on, and sets it to nil after the last row.
func (c *cold) page(from *[]byte) (brought []int32, err error) {
	var keys raw.Slice
	start := *from
	*from = nil
	err = c.tier.store.Read(start, c.bound(1), func(rows Cursor) error {
		size := 0
		for more := rows.SeekGE(start); more; more = rows.Next() {
			if keys.Len == pageKeys || size >= pageBytes {
				*from = bytes.Clone(rows.Key())
				break
			}
			_, value := splitRow(rows.Value())
			if len(value) == 0 {
				continue
			}
			size += len(value)
			key, err := c.holder.keyOf(rows.Key()[rowPrefixSize+hashSize:])
			if err != nil {
				return unreadableRow(err)
			}
			if keys.Len == 0 || !c.key.Equal(key, c.key.At(keys, keys.Len-1)) {
				c.key.Move(c.key.Push(&keys), key)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.bring(keys)
}

// visitAway calls f for the keys of the next page that were not in memory, which it must not change.
func (c *cold) visitAway(from *[]byte, f func(i int)) error {
	brought, err := c.page(from)
	if err != nil {
		return err
	}
	for _, i := range brought {
		if *c.flags(int(i))&absent == 0 {
			f(int(i))
		}
		c.drop(int(i))
	}
	return nil
}

// bringAll brings every key into memory, until the batch ends.
func (c *cold) bringAll() (err error) {
	for from := c.bound(0); from != nil && c.away > 0 && err == nil; {
		_, err = c.page(&from)
	}
	return err
}
