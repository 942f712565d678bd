package main

import (
	"bufio"
	"encoding/binary"
	"math/bits"
	"strconv"
)

const (
	maxInline = 15  // the longest word that fits in a key
	stride    = 512 // bytes split into keys before any is looked up
	padding   = stride + 16
)

// key is a word padded with zeros, with its length in the last byte.
type key struct{ lo, hi uint64 }

// keyMask[n] keeps the first n bytes of a key.
var keyMask = func() (m [maxInline + 1]key) {
	for n := range m {
		m[n] = key{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return m
}()

func (k key) hash() uint64 {
	hi, lo := bits.Mul64(k.lo^0x9e3779b97f4a7c15, k.hi^0xd1b54a32d192ed03)
	return hi ^ lo
}

type slot struct {
	key key
	n   uint64 // zero in a free slot
}

// table counts words by open addressing, with the words held in the slots.
type table struct {
	slots []slot
	used  []uint32 // indexes of the occupied slots
	long  map[string]uint64
	sink  uint64 // keeps the compiler from dropping the prefetching loads
}

func newTable() *table {
	return &table{slots: make([]slot, 1<<12), long: map[string]uint64{}}
}

// count adds the words of buf[:n], which must end in a newline and be followed
// by padding bytes of scratch space.
func (t *table) count(buf []byte, n int) {
	for i := range buf[n : n+stride] {
		buf[n+i] = ' '
	}
	var keys [stride / 2]key
	var hashes [stride / 2]uint64
	start := 0
	for base := 0; base < n; base += stride {
		found := 0
		for at := base; at < base+stride; at += 64 {
			for m := separators((*[64]byte)(buf[at:])); m != 0; m &= m - 1 {
				end := at + bits.TrailingZeros64(m)
				if size := end - start; size > maxInline {
					t.long[string(buf[start:end])]++
				} else if size > 0 {
					w := buf[start : start+16 : start+16]
					keys[found] = key{
						binary.LittleEndian.Uint64(w) & keyMask[size].lo,
						binary.LittleEndian.Uint64(w[8:])&keyMask[size].hi | uint64(size)<<56,
					}
					found++
				}
				start = end + 1
			}
		}
		t.addAll(keys[:found], hashes[:found])
	}
}

// addAll counts each key once. It touches all their slots first, so that the
// cache misses overlap.
func (t *table) addAll(keys []key, hashes []uint64) {
	slots, mask, sink := t.slots, uint64(len(t.slots)-1), uint64(0)
	for i, k := range keys {
		hashes[i] = k.hash()
		sink += slots[hashes[i]&mask].n
	}
	t.sink = sink
	for i, k := range keys {
		if s := &t.slots[hashes[i]&uint64(len(t.slots)-1)]; s.key == k {
			s.n++
		} else {
			t.add(k, 1)
		}
	}
}

// separators has bit i set if b[i] is a space, a newline or another control byte.
func separators(b *[64]byte) uint64 {
	le := binary.LittleEndian
	return separators8(le.Uint64(b[0:])) | separators8(le.Uint64(b[8:]))<<8 |
		separators8(le.Uint64(b[16:]))<<16 | separators8(le.Uint64(b[24:]))<<24 |
		separators8(le.Uint64(b[32:]))<<32 | separators8(le.Uint64(b[40:]))<<40 |
		separators8(le.Uint64(b[48:]))<<48 | separators8(le.Uint64(b[56:]))<<56
}

func separators8(x uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	atMostSpace := ^((x | highs) - (' '+1)*ones | x) & highs
	return atMostSpace * 0x0002040810204081 >> 56 // gathers the eight high bits
}

func (t *table) add(k key, n uint64) {
	mask := uint64(len(t.slots) - 1)
	for i := k.hash() & mask; ; i = (i + 1) & mask {
		switch s := &t.slots[i]; {
		case s.key == k:
			s.n += n
			return
		case s.n == 0:
			*s = slot{k, n}
			t.used = append(t.used, uint32(i))
			if len(t.used) > len(t.slots)/3 {
				t.grow()
			}
			return
		}
	}
}

func (t *table) grow() {
	slots, used := t.slots, t.used
	t.slots, t.used = make([]slot, 2*len(slots)), make([]uint32, 0, 2*len(used))
	for _, i := range used {
		t.add(slots[i].key, slots[i].n)
	}
}

// moveTo adds t's counts to dst and empties t.
func (t *table) moveTo(dst *table) {
	for _, i := range t.used {
		dst.add(t.slots[i].key, t.slots[i].n)
		t.slots[i] = slot{}
	}
	for word, n := range t.long {
		dst.long[word] += n
	}
	t.used = t.used[:0]
	clear(t.long)
}

// drain prints t's counts and empties t.
func (t *table) drain(out *bufio.Writer) {
	var word [16]byte
	for _, i := range t.used {
		s := t.slots[i]
		t.slots[i] = slot{}
		binary.LittleEndian.PutUint64(word[:], s.key.lo)
		binary.LittleEndian.PutUint64(word[8:], s.key.hi)
		printCount(out, word[:word[15]], s.n)
	}
	for word, n := range t.long {
		printCount(out, []byte(word), n)
	}
	t.used = t.used[:0]
	clear(t.long)
}

func printCount(out *bufio.Writer, word []byte, n uint64) {
	b := append(out.AvailableBuffer(), '(')
	b = append(append(b, word...), ',')
	_, _ = out.Write(append(strconv.AppendUint(b, n, 10), ")\n"...)) // Flush reports any error
}
