package json

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/millrace/millrace/internal/engine/raw"
)

// The functions of this file take a text and a place in it. They return the place after what they have
// read, or giveUp.
const giveUp = -1

// decode fills the struct at row, and reports whether it could. If not, it may have set some fields.
func (p *flat) decode(text []byte, row raw.Ref) bool {
	i := expect(text, 0, '{')
	for i != giveUp {
		from := expect(text, i, '"')
		if from == giveUp {
			return false
		}
		i = plainEnd(text, from)
		if i == len(text) || text[i] != '"' {
			return false
		}
		f := p.find(raw.String(text[from:i]))
		i = expect(text, i+1, ':')
		if i == giveUp {
			return false
		}
		i = skipSpace(text, i)
		if f == nil {
			i = skipValue(text, i)
		} else {
			i = f.decode(text, i, row.Add(f.offset))
		}
		if i == giveUp {
			return false
		}
		i = skipSpace(text, i)
		if i < len(text) && text[i] == '}' {
			return skipSpace(text, i+1) == len(text)
		}
		i = expect(text, i, ',')
	}
	return false
}

func skipSpace(text []byte, i int) int {
	for i < len(text) && text[i] <= ' ' && (text[i] == ' ' || text[i] == '\t' || text[i] == '\r' || text[i] == '\n') {
		i++
	}
	return i
}

// expect reads a byte, which may follow spaces.
func expect(text []byte, i int, want byte) int {
	for ; i < len(text); i++ {
		if text[i] == want {
			return i + 1
		}
		if text[i] != ' ' {
			break
		}
	}
	return giveUp
}

// plainEnd returns the place of the first quote, backslash, control character or byte beyond ASCII, or the
// length of the text. It looks at eight bytes at a time.
func plainEnd(text []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		// A byte that is one of those gets its high bit. A borrow can mark only the bytes after it.
		marks := (word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) & highs
		if marks != 0 {
			return i + bits.TrailingZeros64(marks)/8
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] < utf8.RuneSelf && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// stringEnd reads a string that is valid UTF-8 and has no escapes.
func stringEnd(text []byte, i int) int {
	if i >= len(text) || text[i] != '"' {
		return giveUp
	}
	for i = plainEnd(text, i+1); i < len(text); i = plainEnd(text, i) {
		if text[i] == '"' {
			return i + 1
		}
		_, size := utf8.DecodeRune(text[i:])
		if size == 1 {
			break
		}
		i += size
	}
	return giveUp
}

func digitsEnd(text []byte, i int) int {
	from := i
	for i < len(text) && text[i]-'0' < 10 {
		i++
	}
	if i == from {
		return giveUp
	}
	return i
}

// numberEnd reads a number that has no exponent. What follows it is the caller's to check.
func numberEnd(text []byte, i int) int {
	if i < len(text) && text[i] == '-' {
		i++
	}
	end := digitsEnd(text, i)
	switch {
	case end == giveUp || text[i] == '0' && end > i+1:
		return giveUp
	case end < len(text) && text[end] == '.':
		return digitsEnd(text, end+1)
	}
	return end
}

func wordEnd(text []byte, i int, word string) int {
	if len(text)-i < len(word) || string(text[i:i+len(word)]) != word {
		return giveUp
	}
	return i + len(word)
}

// skipValue reads any value.
func skipValue(text []byte, i int) int {
	end := stringEnd(text, i)
	if end == giveUp {
		end = numberEnd(text, i)
	}
	if end != giveUp {
		return end
	}
	rest, err := json.Parse(text[i:], new(json.RawMessage), json.DontCopyRawMessage)
	if err != nil {
		return giveUp
	}
	return len(text) - len(rest)
}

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
