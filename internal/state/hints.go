package state

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/millrace/millrace/internal/engine/keygroup"
	"github.com/millrace/millrace/internal/engine/raw"
)

// An agenda holds only the keys that are in memory. The store has hints for the others, in order of time within
// each key group. To take a hint is to delete it and bring its key into memory, where the agenda decides.
//
// Invariant: a key that is not in memory has a hint that is no later than its time. A hint is left as it is
// when its key's time gets later or the key goes, since one that is early or stale costs only a fetch.

// filing is the part of an [Agenda] that follows the store.
type filing struct {
	number   int
	first    func(i int) int64
	filed    []int64 // by key: the time of its hint, exclusive-or Never so that zero stands for none
	earliest []int64 // by key group: no flushed hint is earlier; nil without a tier
}

func (f *filing) filedAt(i int) int64 {
	if i >= len(f.filed) {
		return Never
	}
	return f.filed[i] ^ Never
}

func (f *filing) setFiled(i int, at int64) {
	if at != Never || i < len(f.filed) {
		f.filed = Cover(f.filed, i)
		f.filed[i] = at ^ Never
	}
}

// adopt joins a new agenda to the store. Unless that has its hints, it gives one to each key that is there.
func (c *cold) adopt(a *Agenda) error {
	if a.number < c.hinted {
		a.earliest = slices.Repeat([]int64{math.MinInt64}, keygroup.Count)
		return nil
	}
	a.earliest = slices.Repeat([]int64{Never}, keygroup.Count)
	for from := c.bound(0); from != nil && c.away > 0; {
		err := c.visitAway(&from, func(i int) { c.putHint(a, i, a.filedAt(i)) })
		if err == nil && (from == nil || len(c.hints.data) > maxBuffered) {
			err = c.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cold) hintHead(dst []byte, group int, a *Agenda, at int64) []byte {
	return appendTime(append(binary.BigEndian.AppendUint16(dst, uint16(group)), byte(a.number)), at)
}

func (c *cold) putHint(a *Agenda, i int, at int64) {
	if at == Never || c.out.err != nil {
		return
	}
	var key []byte
	key, c.out.err = c.rowKey(i)
	c.rowHead = c.hintHead(c.rowHead[:0], keygroup.Of(c.key.Stable(c.Key(i))), a, at)
	c.hints.add(c.rowHead, key[min(len(c.opening), len(key)):], noTimes, nil)
}

// file gives key i the hints that it lacks, and returns their times as its row has them, until the next call.
func (c *cold) file(i int) []byte {
	c.times = append(c.times[:0], byte(len(c.agendas)))
	for _, a := range c.agendas {
		if at := a.timeOf(i); at < a.filedAt(i) {
			c.putHint(a, i, at)
			a.setFiled(i, at)
		}
		c.times = appendTime(c.times, a.filedAt(i))
	}
	return c.times
}

// noteHints is called before a flush, after which the new hints can be taken.
func (c *cold) noteHints() {
	for _, r := range c.hints.rows {
		if head := c.hints.key(r); r.valueSize > 0 {
			earliest := &c.agendas[head[2]].earliest[binary.BigEndian.Uint16(head)]
			*earliest = min(*earliest, timeAt(head[3:]))
		}
	}
}

// schedule puts key i, which has just been fetched, on the agendas. A row that has no time for an agenda is
// from before adopt, and so has its hint at the first time.
func (c *cold) schedule(i int, times []byte) {
	for _, a := range c.agendas {
		at := a.first(i)
		filed := at
		if 8*a.number < len(times) {
			filed = timeAt(times[8*a.number:])
		}
		a.setFiled(i, filed)
		a.place(i, max(at, filed))
	}
	for _, w := range c.wakings {
		if w.agenda.timeOf(i) <= w.now {
			c.enlist(w, i)
		}
	}
}

// take takes the hints up to a time of the key groups from one on, until it has a page of them or comes to end.
// It returns the group that is next, and the keys that were not in memory.
func (c *cold) take(a *Agenda, upTo int64, group, end int) (next int, brought []int32, err error) {
	for group < end && a.earliest[group] > upTo {
		group++
	}
	if group == end {
		return end, nil, nil
	}
	var keys raw.Slice
	var times []int64
	from, to := binary.BigEndian.AppendUint16(rowPrefix(hintRow, c.table), uint16(group)), binary.BigEndian.AppendUint16(rowPrefix(hintRow, c.table), uint16(end))
	err = c.tier.store.Read(from, to, func(rows Cursor) error {
		start := rowPrefix(hintRow, c.table)
		for ; group < end && c.sizeOf(keys.Len, c.awayBytes/int64(max(c.away, 1))*int64(keys.Len)) <= c.tier.share()/4; group++ {
			if a.earliest[group] > upTo {
				continue
			}
			start, a.earliest[group] = c.hintHead(start[:rowPrefixSize], group, a, a.earliest[group]), Never
			for more := rows.SeekGE(start); more && bytes.HasPrefix(rows.Key(), start[:rowPrefixSize+3]); more = rows.Next() {
				hint := rows.Key()[rowPrefixSize:]
				at := timeAt(hint[3:])
				if at > upTo {
					a.earliest[group] = at
					break
				}
				if err := c.keyCoder.Decode(hint[hintHeadSize:], c.key.Push(&keys)); err != nil {
					return unreadableRow(err)
				}
				times = append(times, at)
				c.hints.add(hint, nil, nil, nil)
			}
		}
		return nil
	})
	if err == nil {
		brought, err = c.bring(keys)
	}
	if err != nil {
		return group, nil, err
	}
	for n, i := range c.entries.FindAll(c.key.Column(keys, 0), nil) {
		if a.filedAt(int(i)) != times[n] {
			continue
		}
		a.setFiled(int(i), Never)
		if *c.flags(int(i))&absent == 0 {
			c.markDirty(int(i))
		}
	}
	return group, brought, nil
}

// surface takes hints until the key that is due first is in memory.
func (c *cold) surface(a *Agenda) error {
	for {
		own := a.earliest[c.out.from:c.out.to]
		at := slices.Min(own)
		if at >= a.queue.next() {
			return nil
		}
		group := c.out.from + slices.Index(own, at)
		if _, _, err := c.take(a, at, group, group+1); err != nil {
			return err
		}
	}
}

// waking is a walk through the keys that are due, in the order of their hashes as in memory, and so one key
// group after another. It holds only a few groups' keys in memory at a time.
type waking struct {
	agenda *Agenda
	now    int64
	flag   flags // of the keys that wait for their turn
	group  int   // the first that has not had its turn
	due    map[int][]int32
}

// wake begins a walk with the keys in memory that are due.
func (c *cold) wake(a *Agenda, now int64, flag flags) *waking {
	now = min(now, Never-1) // the end of the input is at Never, which is also the time of a key that is not due
	w := &waking{agenda: a, now: now, flag: flag, group: c.out.from, due: map[int][]int32{}}
	for _, i := range a.dueInMemory(now) {
		c.enlist(w, int(i))
	}
	c.wakings = append(c.wakings, w)
	return w
}

func (c *cold) enlist(w *waking, i int) {
	group := keygroup.Of(c.key.Stable(c.Key(i)))
	if f := c.flags(i); *f&w.flag == 0 && group >= w.group {
		*f |= w.flag
		w.due[group] = append(w.due[group], int32(i))
	}
}

// walk yields the keys that are due, and reports whether it came to the end.
func (c *cold) walk(w *waking, yield func(i int) bool) bool {
	defer func() { c.wakings = slices.DeleteFunc(c.wakings, func(other *waking) bool { return other == w }) }()
	var passed []int32 // the keys that were brought, and have had their turn
	var size int64
	for w.group < c.out.to {
		if size > c.tier.share() {
			must(c.evict(slices.DeleteFunc(passed, c.isNeeded)))
			passed, size = passed[:0], 0
		}
		end, brought, err := c.take(w.agenda, w.now, w.group, c.out.to)
		must(err)
		for _, i := range brought {
			_, weight := c.holder.weigh(int(i))
			passed, size = append(passed, i), size+c.sizeOf(1, weight)
		}
		for w.group < end {
			due := w.due[w.group]
			delete(w.due, w.group)
			w.group++
			c.stabilize(due)
			for _, i := range due {
				if c.takeFlag(int(i), w.flag) && !yield(int(i)) {
					return false
				}
			}
		}
	}
	return true
}

// isNeeded reports whether key i must stay in memory during a walk. One that is due again would otherwise be
// brought back, and have a second turn in this batch.
func (c *cold) isNeeded(i int32) bool {
	isDue := func(w *waking) bool { return w.agenda.timeOf(int(i)) <= w.now }
	return *c.flags(int(i))&(touched|awaited) != 0 || slices.ContainsFunc(c.wakings, isDue)
}

// walkTouched yields the keys that Wake has touched.
func (c *cold) walkTouched(yield func(i int) bool) {
	for {
		n := slices.IndexFunc(c.wakings, func(w *waking) bool { return w.flag == touched })
		if n < 0 || !c.walk(c.wakings[n], yield) {
			return
		}
	}
}
