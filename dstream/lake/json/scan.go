package json

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"

	"github.com/millrace/millrace/internal/engine/raw"
)

// The functions of this file take a text and a place in it. They return the place after what they have
// read, or giveUp.
const giveUp = -1

// decode fills the struct at row, and reports whether it could. If not, it may have set some fields.
func (p *flat) decode(text []byte, row raw.Ref) bool {
	if mayBeTooDeep(raw.String(text)) {
		return false
	}
	i := 0
	if usual := p.usual.Load(); usual != nil {
		i = usual.follow(text, row)
	}
	followed := i
	for i == 0 || i != giveUp && !endsAt(text, i) {
		f, value := p.lead(text, i)
		if value == giveUp {
			return false
		}
		i = decodeMember(text, value, f, row)
	}
	if i > followed {
		p.learn(text)
	}
	return i != giveUp
}

// lead reads up to a member's value, from the start of the text or from the value before. It also returns
// the member's field, if the struct has one.
func (p *flat) lead(text []byte, i int) (*field, int) {
	if i == 0 {
		i = expect(text, i, '{')
	} else {
		i = expect(text, skipSpace(text, i), ',')
	}
	if i == giveUp {
		return nil, giveUp
	}
	from := expect(text, i, '"')
	if from == giveUp {
		return nil, giveUp
	}
	to := plainEnd(text, from)
	if to == len(text) || text[to] != '"' {
		return nil, giveUp
	}
	i = expect(text, to+1, ':')
	if i == giveUp {
		return nil, giveUp
	}
	return p.find(raw.String(text[from:to])), skipSpace(text, i)
}

// decodeMember reads a value into its field of row, or passes over it if f is nil.
func decodeMember(text []byte, i int, f *field, row raw.Ref) int {
	if f == nil {
		return skipValue(text, i)
	}
	return f.decode(text, i, row.Add(f.offset))
}

// endsAt reports whether only the end of the object is left.
func endsAt(text []byte, i int) bool {
	i = skipSpace(text, i)
	return i < len(text) && text[i] == '}' && skipSpace(text, i+1) == len(text)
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
