package codec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Schemas are stored beside data, so their grammar is part of the format:
//
//	shape  = name | "*" shape | "[]" shape | "[" length "]" shape | "map[" shape "]" shape
//	       | "{" fields "}"     a struct
//	       | "(" fields ")"     a struct tagged toarray
//	       | "@" n "=" shape    a recursive shape, inside which "@" n stands for it
//	fields = [ key " " shape { "; " key " " shape } ]
//	key    = name | quoted string | "#" number
//
// A name is a Go basic type, "time.Time", "protobuf:" and a message's full name, or the bare name of a
// type with its own encoding.
// The element name "byte" marks a byte string.

// String returns the schema of s.
func (s *shape) String() string {
	p := printer{labels: map[*shape]int{}}
	return p.print(s)
}

type printer struct {
	open   []*shape       // the shapes being printed, outermost first
	labels map[*shape]int // the open shapes that were met again
	count  int
}

func (p *printer) print(s *shape) string {
	if slices.Contains(p.open, s) {
		if p.labels[s] == 0 {
			p.count++
			p.labels[s] = p.count
		}
		return fmt.Sprint("@", p.labels[s])
	}
	p.open = append(p.open, s)
	text := p.body(s)
	p.open = p.open[:len(p.open)-1]
	if label := p.labels[s]; label != 0 {
		delete(p.labels, s)
		return fmt.Sprintf("@%d=%s", label, text)
	}
	return text
}

func (p *printer) body(s *shape) string {
	switch s.kind {
	case kindBytes:
		return "[]byte"
	case kindByteArray:
		return fmt.Sprintf("[%d]byte", s.length)
	case kindPointer:
		return "*" + p.print(s.elem)
	case kindSlice:
		return "[]" + p.print(s.elem)
	case kindArray:
		return fmt.Sprintf("[%d]%s", s.length, p.print(s.elem))
	case kindMap:
		return "map[" + p.print(s.key) + "]" + p.print(s.elem)
	case kindStruct:
		return "{" + p.fields(s) + "}"
	case kindTuple:
		return "(" + p.fields(s) + ")"
	default:
		return s.name
	}
}

func (p *printer) fields(s *shape) string {
	parts := make([]string, len(s.fields))
	for i, f := range s.fields {
		parts[i] = f.name + " " + p.print(f.shape)
	}
	return strings.Join(parts, "; ")
}

func schemaName(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }) {
		return strconv.Quote(name)
	}
	return name
}

// parseSchema is the inverse of String. Shapes without parts are told apart by name alone.
func parseSchema(text string) (*shape, error) {
	p := parser{rest: text, labels: map[string]*shape{}}
	s := p.shape()
	if p.failed || p.rest != "" {
		return nil, fmt.Errorf("%q is not a schema", text)
	}
	return s, nil
}

type parser struct {
	rest   string
	labels map[string]*shape
	depth  int
	failed bool
}

func (p *parser) accept(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, prefix)
	return ok
}

func (p *parser) require(ok bool) {
	if !ok {
		p.rest, p.failed = "", true
	}
}

func (p *parser) word() string {
	word, err := strconv.QuotedPrefix(p.rest)
	if err != nil {
		word = p.rest
		if end := strings.IndexAny(word, " ;=*@[]{}()"); end >= 0 {
			word = word[:end]
		}
	}
	p.rest = p.rest[len(word):]
	p.require(word != "")
	return word
}

func (p *parser) shape() *shape {
	p.depth++
	defer func() { p.depth-- }()
	p.require(p.depth <= maxDepth)

	s := &shape{}
	if p.accept("@") {
		label := p.word()
		if !p.accept("=") {
			p.require(p.labels[label] != nil)
			return p.labels[label]
		}
		p.labels[label] = s
	}
	switch {
	case p.accept("*"):
		s.kind, s.elem = kindPointer, p.shape()
	case p.accept("[]"):
		s.kind, s.elem = kindSlice, p.shape()
	case p.accept("["):
		length, err := strconv.Atoi(p.word())
		p.require(err == nil && p.accept("]"))
		s.kind, s.length, s.elem = kindArray, length, p.shape()
	case p.accept("map["):
		s.kind, s.key = kindMap, p.shape()
		p.require(p.accept("]"))
		s.elem = p.shape()
	case p.accept("{"):
		s.kind, s.fields = kindStruct, p.fields("}")
	case p.accept("("):
		s.kind, s.fields = kindTuple, p.fields(")")
	default:
		s.name = p.word()
	}
	return s
}

func (p *parser) fields(closer string) (fields []field) {
	for !p.failed && !p.accept(closer) {
		p.require(len(fields) == 0 || p.accept("; "))
		name := p.word()
		p.require(p.accept(" "))
		fields = append(fields, field{name: name, shape: p.shape()})
	}
	return fields
}
