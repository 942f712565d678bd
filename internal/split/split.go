// Package split cuts text into fields without allocating. Its functions append views
// of their input to a slice that the caller reuses.
package split

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/engine/raw"
)

const (
	span  = 64 // bytes that one mask covers
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// Fields appends to dst what [strings.Fields] returns for s.
func Fields(dst []string, s string) []string {
	if raw.HasFields {
		if len(s) > raw.MaxFields {
			return longFields(dst, s)
		}
		fields, ok := raw.Fields(dst, s)
		if ok {
			return fields
		}
	}
	return portableFields(dst, s)
}

// longFields cuts s at spaces into pieces that the vector form takes.
func longFields(dst []string, s string) []string {
	for len(s) > raw.MaxFields {
		cut := raw.MaxFields
		for cut > 0 && s[cut] != ' ' && s[cut]-'\t' > '\r'-'\t' {
			cut--
		}
		if cut == 0 {
			return portableFields(dst, s)
		}
		dst, s = Fields(dst, s[:cut]), s[cut+1:]
	}
	return Fields(dst, s)
}

func portableFields(dst []string, s string) []string {
	start := -1        // of a field that began in an earlier span
	var spilled uint64 // the bytes of a wide space that began in the span before
	for base := 0; base < len(s); base += span {
		spaces, ascii := asciiSpaces(s, base)
		if !ascii {
			wide, spill := wideSpaces(s, base)
			spaces, spilled = spaces|wide|spilled, spill
		}
		before := spaces << 1
		if start < 0 {
			before |= 1
		}
		starts, ends := before&^spaces, spaces&^before
		if start >= 0 {
			if ends == 0 {
				continue
			}
			dst = append(dst, s[start:base+bits.TrailingZeros64(ends)])
			start, ends = -1, ends&(ends-1)
		}
		for ; ends != 0; starts, ends = starts&(starts-1), ends&(ends-1) {
			dst = append(dst, s[base+bits.TrailingZeros64(starts):base+bits.TrailingZeros64(ends)])
		}
		if starts != 0 {
			start = base + bits.TrailingZeros64(starts)
		}
	}
	if start >= 0 {
		dst = append(dst, s[start:])
	}
	return dst
}

// asciiSpaces has bit i set if s[base+i] is an ASCII space or lies past the end of s.
// It also reports whether the span is all ASCII.
func asciiSpaces(s string, base int) (spaces uint64, ascii bool) {
	n := min(len(s)-base, span)
	var seen uint64
	for i := 0; i < n; i += 8 {
		x := load(s, base+i)
		seen |= x
		low := x &^ highs
		control := (low + (0x80-'\t')*ones) &^ (low + (0x80-'\r'-1)*ones)
		blank := ^((low ^ ' '*ones) + 0x7f*ones)
		spaces |= gather((control|blank)&^x) << (i & 63)
	}
	return spaces | ^uint64(0)<<n, seen&highs == 0
}

// wideSpaces marks the bytes of the spaces beyond ASCII that begin in the span at base,
// in that span and in the next. No first byte can be part of another rune, valid or
// not, so there is no need to decode from the start.
func wideSpaces(s string, base int) (spaces, spill uint64) {
	for i := 0; i < span && base+i < len(s); i += 8 {
		x := load(s, base+i)
		// These spaces begin with c2, e1, e2 or e3, which all match 11x000xx.
		leads := zeroBytes(x&(0xdc*ones) ^ 0xc0*ones)
		if leads == 0 {
			continue
		}
		// Accented letters (c3) and kana (e3) are common, and no space unless 80 follows.
		leads &^= zeroBytes(^x&(3*ones)) &^ zeroBytes((x^highs)>>8)
		for ; leads != 0; leads &= leads - 1 {
			at := i + bits.TrailingZeros64(leads)/8
			if r, size := utf8.DecodeRuneInString(s[base+at:]); unicode.IsSpace(r) {
				width := uint64(1)<<size - 1
				spaces, spill = spaces|width<<at, spill|width>>(span-at)
			}
		}
	}
	return spaces, spill
}

// On appends to dst what [strings.Split] returns for s and the one-byte separator sep.
func On(dst []string, s string, sep byte) []string {
	start := 0
	for at := 0; at < len(s); at += 8 {
		if at-start >= span { // a long field is cheaper to skip with the library's vector search
			skip := strings.IndexByte(s[at:], sep)
			if skip < 0 {
				break
			}
			at += skip
		}
		for found := zeroBytes(load(s, at) ^ uint64(sep)*ones); found != 0; found &= found - 1 {
			end := at + bits.TrailingZeros64(found)/8
			if end >= len(s) { // the padding matched a NUL separator
				break
			}
			dst, start = append(dst, s[start:end]), end+1
		}
	}
	return append(dst, s[start:])
}

// load returns the eight bytes of s from at, which is less than len(s), padded with zeros.
func load(s string, at int) uint64 {
	if len(s) < 8 {
		return raw.PackString(s[at:]).Lo
	}
	from := min(at, len(s)-8)
	return binary.LittleEndian.Uint64(raw.Bytes(s)[from:]) >> (8 * (at - from) & 63)
}

// zeroBytes sets the high bit of each byte that is zero in x, and no other bit.
func zeroBytes(x uint64) uint64 { return ^((x&^highs + 0x7f*ones) | x) & highs }

// gather moves the high bits of the eight bytes of x into one byte.
func gather(x uint64) uint64 { return (x & highs) * 0x0002040810204081 >> 56 }
