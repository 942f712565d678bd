package clone

import (
	"reflect"

	"github.com/millrace/millrace/internal/engine/raw"
)

// A map takes a header, and per entry a control byte and slack: its tables are on average
// about two thirds full.
const (
	mapHeaderBytes = 48
	mapSlackNum    = 3
	mapSlackDen    = 2
)

// Size returns a function that estimates the bytes that records take, with all they point to
// except what is always shared. Strings and slices count by their length, and memory that is
// reached twice may count twice. It takes constant time if t holds no pointers.
func Size(t *raw.Type) func(records raw.Slice) int64 {
	p := planOf(t.Go)
	return func(records raw.Slice) int64 {
		var m meter
		return int64(records.Len)*int64(p.size) + m.elements(p, records.Data, records.Len)
	}
}

// meter adds up the memory that values point to, leaving out the values themselves.
type meter struct {
	seen map[visit]bool // kept for cyclic types only
}

func (m *meter) firstVisit(v visit) bool {
	if m.seen[v] {
		return false
	}
	if m.seen == nil {
		m.seen = map[visit]bool{}
	}
	m.seen[v] = true
	return true
}

func (m *meter) elements(p *plan, first raw.Ref, n int) (total int64) {
	for i := range p.slots {
		s := &p.slots[i]
		for j := range n {
			if at := first.Index(j, p.size).Add(s.offset); s.kind == reflect.String {
				total += int64(len(*raw.At[string](at)))
			} else {
				total += m.slot(s, at)
			}
		}
	}
	return total
}

func (m *meter) slot(s *slot, at raw.Ref) int64 {
	switch {
	case s.kind == reflect.Array:
		return m.elements(s.elem, at, s.typ.Len())
	case raw.At[raw.Ref](at).IsNil():
		return 0
	case s.kind == reflect.Slice:
		slice := raw.At[raw.Slice](at)
		return m.target(s.elem, slice.Data, slice.Len)
	case s.kind == reflect.Pointer:
		return m.target(s.elem, *raw.At[raw.Ref](at), 1)
	case s.kind == reflect.Map:
		return m.entries(s, at.Value(s.typ))
	}
	holder := at.Value(s.typ)
	total := int64(holder.Elem().Type().Size())
	if p, content := unbox(holder, modeValue); p != nil {
		total += m.elements(p, raw.Target(content), 1)
	}
	return total
}

func (m *meter) target(p *plan, first raw.Ref, n int) int64 {
	if p.cyclic && !m.firstVisit(visit{first, p.typ, n}) {
		return 0
	}
	return int64(n)*int64(p.size) + m.elements(p, first, n)
}

func (m *meter) entries(s *slot, entries reflect.Value) int64 {
	// A key can lead back to its map too, through a pointer.
	mayRecur := s.elem.cyclic || s.key.needs[modeMutable]
	if mayRecur && !m.firstVisit(visit{raw.Target(entries), s.typ, -1}) {
		return 0
	}
	total := mapHeaderBytes + int64(entries.Len())*int64(s.key.size+s.elem.size+1)*mapSlackNum/mapSlackDen
	if !s.key.needs[modeValue] && !s.elem.needs[modeValue] {
		return total
	}
	key, elem := reflect.New(s.key.typ), reflect.New(s.elem.typ)
	for entry := entries.MapRange(); entry.Next(); {
		key.Elem().SetIterKey(entry)
		elem.Elem().SetIterValue(entry)
		total += m.elements(s.key, raw.Target(key), 1) + m.elements(s.elem, raw.Target(elem), 1)
	}
	return total
}
