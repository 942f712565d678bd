package state

import (
	"cmp"
	"encoding/binary"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/messages"
)

// These are about what a key takes in memory besides its entry: in the table's index, and on each agenda.
const (
	indexBytes  = 16
	agendaBytes = 28
)

// heapRatio is how many bytes of memory the entries point to for each byte of their weight.
type heapRatio struct {
	ratio float64
	at    int64 // the weight in memory when it was measured
}

// size returns about how many bytes the partition takes in memory. Changes count once they are saved.
func (c *cold) size() int64 {
	weight := c.out.live - c.awayBytes
	if drift := weight - c.heap.at; max(drift, -drift) > c.heap.at/8 {
		c.heap = heapRatio{c.sampleRatio(), weight}
	}
	return c.sizeOf(c.entries.Len(), weight)
}

func (c *cold) sizeOf(keys int, weight int64) int64 {
	return int64(keys)*int64(int(c.entries.EntrySize())+indexBytes+len(c.agendas)*agendaBytes) + int64(c.heap.ratio*float64(weight))
}

// sampleRatio measures keys that lie evenly through the weight in memory, so a heavy one counts for more.
func (c *cold) sampleRatio() float64 {
	const samples = 32
	step := max((c.out.live-c.awayBytes)/samples, 1)
	var passed, taken int64
	var sum float64
	for i := range c.entries.All() {
		_, weight := c.holder.weigh(i)
		passed += weight
		if n := passed/step - taken; n > 0 {
			sum += float64(n) * float64(c.holder.measure(i)) / float64(weight)
			taken += n
		}
	}
	return sum / float64(max(taken, 1))
}

var noTimes = []byte{0}

// putRow notes a row for the store, if the partition has spilled. A nil value deletes it.
func (c *cold) putRow(hash uint64, storedKey, times, value []byte) {
	if times == nil && value != nil {
		times = noTimes
	}
	c.inStore[keygroup.Of(hash)] = true
	c.rows.add(c.hashed(hash), storedKey, times, value)
}

// spill begins to use the store, with rows for all that is in memory.
func (c *cold) spill() error {
	c.spilled = true
	for i := range c.entries.All() {
		*c.flags(i) |= known
		c.holder.stash(i)
	}
	return c.save()
}

// save writes the changes so far.
func (c *cold) save() error {
	saveAll(c.holder)
	return c.handOver()
}

// handOver passes on what has been gathered for the checkpoint and for the store, if it is much.
func (c *cold) handOver() error {
	if len(c.out.entries) > maxBuffered && c.out.err == nil {
		sections := c.out.sections()
		for n := range sections {
			sections[n].Table = c.table
		}
		c.out.err = c.tier.Write(sections)
	}
	if len(c.rows.data)+len(c.hints.data) > maxBuffered {
		return c.flush()
	}
	return c.out.err
}

// flush brings the store up to date with what has been saved.
func (c *cold) flush() error {
	if c.out.err != nil {
		return c.out.err
	}
	c.noteHints()
	if err := c.rows.writeTo(c.tier.store, rowPrefix(entryRow, c.table)); err != nil {
		return err
	}
	return c.hints.writeTo(c.tier.store, rowPrefix(hintRow, c.table))
}

// evictDownTo drops the least used keys until the partition takes no more than size. All must be saved.
func (c *cold) evictDownTo(size int64) (err error) {
	if !c.spilled {
		err = c.spill()
	}
	if err := cmp.Or(err, c.flush()); err != nil {
		return err
	}
	for c.sizeOf(c.entries.Len(), c.out.live-c.awayBytes) > size && c.entries.Len() > 0 {
		c.hand++
		if c.hand >= c.entries.Slots() {
			c.hand = 0
		}
		switch head := c.head(c.hand); {
		case !c.entries.Has(c.hand):
		case head.uses&maxUses > 0:
			head.uses--
		default:
			c.drop(c.hand)
		}
	}
	return nil
}

// evict drops the given keys in the middle of a batch, while others may be in the operator's hands.
func (c *cold) evict(indexes []int32) error {
	c.holder.saveDeletions()
	for _, i := range indexes {
		c.saveIfDirty(int(i), c.holder.saveKey)
	}
	if err := cmp.Or(c.handOver(), c.flush()); err != nil {
		return err
	}
	for _, i := range indexes {
		c.drop(int(i))
	}
	return nil
}

// drop takes key i out of memory. The store must have it as it is.
func (c *cold) drop(i int) {
	if *c.flags(i)&absent != 0 {
		c.absent--
	} else {
		n, weight := c.holder.weigh(i)
		c.away += n
		c.awayBytes += weight
		c.holder.release(i)
	}
	c.unlist(i)
	for _, a := range c.agendas {
		a.setFiled(i, Never)
	}
	c.erase(i)
}

// minRewrite is about how many bytes of a rewrite are worth a flush and a read of the store.
const minRewrite = 256 << 10

// rewrite takes a step of a rewrite from the store, in the order of the keys' hashes. All must be saved.
func (c *cold) rewrite(step messages.Rewrite) error {
	if step.To < 1 && (step.To-c.rewritten)*float64(c.out.live) < minRewrite {
		return nil
	}
	if err := c.flush(); err != nil {
		return err
	}
	from, to := c.bound(c.rewritten), c.bound(step.To)
	c.rewritten = step.To
	return c.tier.store.Read(from, to, func(rows Cursor) (err error) {
		for more := rows.SeekGE(from); more && err == nil; more = rows.Next() {
			key := rows.Key()[rowPrefixSize:]
			if _, value := splitRow(rows.Value()); len(value) > 0 {
				c.out.add(binary.BigEndian.Uint64(key), key[hashSize:], value)
			}
			err = c.handOver()
		}
		return err
	})
}

// restore loads the partition from the store's copy and what that lacks, or else from the whole checkpoint.
// That is read a few key groups at a time, so that what does not fit is written once, and in order.
func (c *cold) restore(from source) error {
	notes, resumed := c.tier.resumed[c.id()]
	if resumed {
		defer from.Loaded(from.Chain.Bytes(c.table, from.from, from.to))
		c.spilled, c.hinted, c.away, c.awayBytes, c.out.live = true, notes.Agendas, notes.Len, notes.Live, notes.Live
		for group := from.from; group < from.to; group++ {
			c.inStore[group] = true
		}
		from.Chain, from.Loaded = c.tier.later, func(int64) {}
		return c.holder.load(from)
	}
	mute := c.out.mute
	c.out.mute = true
	defer func() { c.out.mute, c.out.changed, c.hits, c.misses = mute, 0, 0, 0 }()
	evictAll := func() error { return cmp.Or(c.save(), c.evictDownTo(0)) }
	allowance := c.tier.allowance(from)
	from.between = func() error {
		if c.size() > max(allowance, 2*c.tier.share()) { // as with the wide sections of version 1
			return evictAll()
		}
		return nil
	}
	for end := from.to; from.from < end; from.from = from.to {
		from.to = c.passEnd(from, end, allowance)
		if err := c.holder.load(from); err != nil {
			return err
		}
		if !c.spilled && c.size() <= allowance {
			continue
		}
		if err := evictAll(); err != nil {
			return err
		}
	}
	return nil
}

// passEnd returns the key group up to which one pass of a restore reads.
func (c *cold) passEnd(from source, end int, allowance int64) int {
	const inflation = 3 // about how much more memory a checkpoint's bytes take, given that some are outdated
	budget := max(min(allowance, c.tier.share())/inflation, bandBytes)
	for to := end; ; to = from.from + (to-from.from)/2 {
		if to == from.from+1 || from.Chain.Bytes(c.table, from.from, to) <= budget {
			return to
		}
	}
}

// allowance returns the share of the limit that a partition may fill in a restore: its share of the stored bytes.
func (t *Tier) allowance(from source) int64 {
	t.measured.Do(func() {
		for id, spec := range t.Tables {
			if spec.partitioned() {
				t.stored += spec.Share(Place{Env: t.Env}, Stored{Chain: t.Chain, ID: id})
			}
		}
	})
	share := float64(from.Chain.Bytes(from.ID, from.from, from.to)) / float64(max(t.stored, 1))
	return max(int64(share*float64(t.limit)), t.limit/256)
}
