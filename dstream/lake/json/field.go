package json

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/millrace/millrace/internal/engine/raw"
)

// This file turns values into the fields of a struct. Its functions take and return places as those of scan.go do.

// decode reads the field's value into at.
func (f *field) decode(text []byte, i int, at raw.Ref) int {
	if i < len(text) && text[i] == 'n' {
		return wordEnd(text, i, "null") // which changes nothing
	}
	switch f.kind {
	case textKind:
		return decodeText(text, i, raw.At[string](at))
	case floatKind:
		return f.decodeFloat(text, i, at)
	case boolKind:
		end := wordEnd(text, i, "true")
		*raw.At[bool](at) = end != giveUp
		return max(end, wordEnd(text, i, "false"))
	case timeKind:
		end := stringEnd(text, i)
		if end == giveUp || raw.At[time.Time](at).UnmarshalJSON(text[i:end]) != nil {
			return giveUp
		}
		return end
	}
	if !f.quoted {
		return f.decodeInteger(text, i, at)
	}
	if wordEnd(text, i, `"`) == giveUp {
		return giveUp
	}
	i = f.decodeInteger(text, i+1, at)
	if i == giveUp {
		return giveUp
	}
	return wordEnd(text, i, `"`)
}

func decodeText(text []byte, i int, into *string) int {
	if end := stringEnd(text, i); end != giveUp {
		*into = raw.String(text[i+1 : end-1])
		return end
	}
	var unescaped string
	rest, err := json.Parse(text[i:], &unescaped, json.DontCopyString)
	if err != nil {
		return giveUp
	}
	*into = unescaped
	return len(text) - len(rest)
}

func (f *field) decodeFloat(text []byte, i int, at raw.Ref) int {
	end := numberEnd(text, i)
	if end == giveUp {
		return giveUp
	}
	value, err := strconv.ParseFloat(raw.String(text[i:end]), 8*int(f.size))
	switch {
	case err != nil:
		return giveUp
	case f.size == 4:
		*raw.At[float32](at) = float32(value)
	default:
		*raw.At[float64](at) = value
	}
	return end
}

func (f *field) decodeInteger(text []byte, i int, at raw.Ref) int {
	const mostDigits = 19 // which cannot overflow 64 bits
	negative := f.kind == signedKind && i < len(text) && text[i] == '-'
	if negative {
		i++
	}
	from, value := i, uint64(0)
	if i+8 <= len(text) {
		if eight, ok := eightDigits(binary.LittleEndian.Uint64(text[i:])); ok {
			value, i = eight, i+8
		}
	}
	for ; i < len(text) && text[i]-'0' < 10; i++ {
		value = 10*value + uint64(text[i]-'0')
	}
	room := 8 * int(f.size)
	if f.kind == signedKind {
		room--
	}
	if i == from || i-from > mostDigits || text[from] == '0' && i > from+1 || bits.Len64(value) > room {
		return giveUp
	}
	if negative {
		value = -value
	}
	switch f.size {
	case 1:
		*raw.At[uint8](at) = uint8(value)
	case 2:
		*raw.At[uint16](at) = uint16(value)
	case 4:
		*raw.At[uint32](at) = uint32(value)
	default:
		*raw.At[uint64](at) = value
	}
	return i
}

// eightDigits returns the number that a word spells from its lowest byte up, if all its bytes are digits.
func eightDigits(word uint64) (_ uint64, ok bool) {
	const ones = 0x0101010101010101
	word ^= '0' * ones
	ok = (word|(word+6*ones))&(0xf0*ones) == 0
	// Neighbours are joined into numbers of two digits, then of four, then of eight.
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return (word*10_000 + word>>32) & 0xffffffff, ok
}
