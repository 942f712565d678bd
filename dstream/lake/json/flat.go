package json

import (
	"encoding"
	standard "encoding/json"
	"reflect"
	"strings"
	"sync/atomic"
	"time"
)

// flat is the plan of a struct whose fields are all strings, numbers, booleans or times, as those of most
// events are. It decodes ordinary objects several times as fast as the general parser. Whatever is unusual
// or wrong it leaves to that, so it has no rules or errors of its own.
type flat struct {
	byLength [][]field // by the length of their names
	usual    atomic.Pointer[layout]
}

type field struct {
	name   string
	offset uintptr
	size   uintptr
	kind   kind
	quoted bool // it has the option ",string"
}

type kind int

const (
	unsupported kind = iota
	textKind
	signedKind
	unsignedKind
	floatKind
	boolKind
	timeKind
)

// flatFor returns the plan of a type, or nil if it is no such struct.
func flatFor(t reflect.Type) *flat {
	if t.Kind() != reflect.Struct || decodesItself(t) {
		return nil
	}
	plan := new(flat)
	for member := range t.Fields() {
		tag := member.Tag.Get("json")
		if !member.Anonymous && !member.IsExported() || tag == "-" {
			continue
		}
		name, options, _ := strings.Cut(tag, ",")
		if name == "" {
			name = member.Name
		}
		f := field{name, member.Offset, member.Type.Size(), kindOf(member.Type), strings.Contains(","+options+",", ",string,")}
		if member.Anonymous || f.kind == unsupported || !isPlainName(name) || plan.find(name) != nil ||
			f.quoted && f.kind != signedKind && f.kind != unsignedKind {
			return nil
		}
		for len(plan.byLength) <= len(name) {
			plan.byLength = append(plan.byLength, nil)
		}
		plan.byLength[len(name)] = append(plan.byLength[len(name)], f)
	}
	return plan
}

func decodesItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[standard.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func kindOf(t reflect.Type) kind {
	switch k := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return timeKind
	case decodesItself(t), t == reflect.TypeFor[standard.Number]():
		return unsupported
	case k == reflect.String:
		return textKind
	case k >= reflect.Int && k <= reflect.Int64:
		return signedKind
	case k >= reflect.Uint && k <= reflect.Uint64:
		return unsignedKind
	case k == reflect.Float32 || k == reflect.Float64:
		return floatKind
	case k == reflect.Bool:
		return boolKind
	}
	return unsupported
}

func isPlainName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789_-.@$"
	return !strings.ContainsFunc(name, func(r rune) bool { return !strings.ContainsRune(allowed, r) && (r < 'A' || r > 'Z') })
}

// find returns the field of an ASCII key, or nil. No two names differ only in case.
func (p *flat) find(key string) *field {
	if len(key) >= len(p.byLength) {
		return nil
	}
	fields := p.byLength[len(key)]
	for i := range fields {
		const lower = 0x20
		name := fields[i].name
		if name[0]|lower == key[0]|lower && (name == key || strings.EqualFold(name, key)) {
			return &fields[i]
		}
	}
	return nil
}
