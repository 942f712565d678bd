package json

import (
	"math/rand/v2"

	"github.com/millrace/millrace/internal/engine/raw"
)

// layout is the members of an object that was seen earlier. A producer writes the same keys in the same
// order and spacing each time, and comparing that text is much faster than parsing it and looking it up.
type layout []member

type member struct {
	lead      string // all from the value before, or from the start, up to the member's value
	field     *field // nil if the struct has none for it
	takesText bool
}

// learn now and then takes the layout of an object that departed from the usual one. So the usual one
// follows a producer that changes, and a stream that has none pays little for the attempt.
func (p *flat) learn(text []byte) {
	const oneIn, longest = 256, 16 << 10
	if len(text) > longest || p.usual.Load() != nil && rand.N(oneIn) != 0 {
		return
	}
	var members layout
	for from := 0; from != giveUp; {
		f, value := p.lead(text, from)
		if value == giveUp {
			break
		}
		members = append(members, member{string(text[from:value]), f, f == nil || f.kind == textKind})
		from = skipValue(text, value)
	}
	p.usual.Store(&members)
}

// follow decodes members for as long as they are those of the layout.
func (l layout) follow(text []byte, row raw.Ref) (i int) {
	for k := range l {
		m := &l[k]
		value := i + len(m.lead)
		if value >= len(text) || string(text[i:value]) != m.lead {
			break
		}
		// Most values are plain strings, which are worth a way with no further calls.
		if m.takesText && text[value] == '"' {
			end := plainEnd(text, value+1)
			if end < len(text) && text[end] == '"' {
				if m.field != nil {
					*raw.At[string](row.Add(m.field.offset)) = raw.String(text[value+1 : end])
				}
				i = end + 1
				continue
			}
		}
		i = decodeMember(text, skipSpace(text, value), m.field, row)
		if i == giveUp {
			break
		}
	}
	return i
}
