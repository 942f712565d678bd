package clone

import (
	"reflect"
	"strings"

	"github.com/millrace/millrace/internal/engine/raw"
)

// copier turns a shallow copy into a deep one, as far as its mode asks.
//
// The address given to walk never reaches reflect, only copies of what is there, so that the
// value being copied can stay on the stack.
type copier struct {
	mode mode
	seen map[visit]copied // kept for cyclic types only
	pass int
	redo bool
}

// visit identifies the target of a pointer (n is 0), a map (n is -1) or a slice of n elements.
type visit struct {
	from raw.Ref
	elem reflect.Type
	n    int
}

type copied struct {
	to       raw.Ref
	pass     int  // in which it was filled
	interior bool // part of a larger copy, and filled with it
}

// again reports whether the walk must be repeated, because it copied a struct on its own and
// then found it to be a field of another. The root of a container/list is such a field.
func (c *copier) again() bool {
	redo := c.redo
	c.redo = false
	c.pass++
	return redo
}

func (c *copier) remember(v visit, as copied) {
	if c.seen == nil {
		c.seen = map[visit]copied{}
	}
	as.pass = c.pass
	c.seen[v] = as
}

func (c *copier) recall(v visit) (to raw.Ref, done bool) {
	known, ok := c.seen[v]
	return known.to, ok && (known.interior || known.pass == c.pass)
}

func (c *copier) walk(p *plan, base raw.Ref) {
	for i := range p.slots {
		s := &p.slots[i]
		at := base.Add(s.offset)
		switch {
		case s.kind == reflect.String:
			if c.mode != modeMutable {
				*raw.At[string](at) = strings.Clone(*raw.At[string](at))
			}
		case s.kind == reflect.Array:
			c.elements(s.elem, at, s.typ.Len())
		case s.kind == reflect.Interface:
			*raw.At[interfaceWords](at) = c.box(s, *raw.At[interfaceWords](at))
		case c.mode == modeKey, raw.At[raw.Ref](at).IsNil():
		case s.kind == reflect.Slice:
			*raw.At[raw.Slice](at) = c.slice(s, *raw.At[raw.Slice](at))
		case s.kind == reflect.Map:
			*raw.At[raw.Ref](at) = c.entries(s, *raw.At[raw.Ref](at))
		default:
			*raw.At[raw.Ref](at) = c.pointer(s.elem, *raw.At[raw.Ref](at))
		}
	}
}

func (c *copier) elements(p *plan, first raw.Ref, n int) {
	if p.needs[c.mode] {
		for i := range n {
			c.walk(p, first.Index(i, p.size))
		}
	}
}

// inPlace walks the n elements at first where they are, once.
func (c *copier) inPlace(p *plan, first raw.Ref, n int) {
	if p.cyclic {
		v := visit{first, p.typ, n}
		if _, done := c.recall(v); done {
			return
		}
		c.remember(v, copied{})
	}
	c.elements(p, first, n)
}

func (c *copier) slice(s *slot, from raw.Slice) raw.Slice {
	switch {
	case c.mode == modeDetach && !s.isBytes():
		c.inPlace(s.elem, from.Data, from.Len)
		return from
	case s.elem.flat || from.Len == 0:
		to, size := raw.MakeFlatSlice(from.Len, s.elem.size), from.Len*int(s.elem.size)
		copy(to.Data.Bytes(size), from.Data.Bytes(size))
		return to
	}
	v := visit{from.Data, s.elem.typ, from.Len}
	if s.elem.cyclic {
		if to, done := c.recall(v); done {
			return raw.Slice{Data: to, Len: from.Len, Cap: from.Len}
		}
	}
	to := shallowCopy(s, from)
	if s.elem.cyclic {
		c.remember(v, copied{to: to})
	}
	c.elements(s.elem, to, from.Len)
	return raw.Slice{Data: to, Len: from.Len, Cap: from.Len}
}

// shallowCopy copies elements that hold pointers, for which the collector needs typed memory.
func shallowCopy(s *slot, from raw.Slice) raw.Ref {
	if s.elem.typ.Kind() == reflect.String {
		to := make([]string, from.Len)
		copy(to, *raw.At[[]string](raw.RefOf(&from)))
		return raw.RefOf(&to[0])
	}
	to := reflect.MakeSlice(s.typ, from.Len, from.Len)
	reflect.Copy(to, asValue(s.typ, from))
	return raw.Target(to)
}

func (c *copier) pointer(p *plan, from raw.Ref) raw.Ref {
	if c.mode == modeDetach {
		c.inPlace(p, from, 1)
		return from
	}
	v := visit{from: from, elem: p.typ}
	to, done := c.recall(v)
	if done {
		return to
	}
	if to.IsNil() {
		to = raw.Target(reflect.New(p.typ))
	}
	if p.cyclic {
		c.remember(v, copied{to: to})
		for _, inner := range p.inner {
			v := visit{from: from.Add(inner.offset), elem: inner.typ}
			if known, ok := c.seen[v]; ok && !known.interior {
				c.redo = true
			}
			c.remember(v, copied{to: to.Add(inner.offset), interior: true})
		}
	}
	to.Value(p.typ).Set(from.Value(p.typ))
	c.walk(p, to)
	return to
}

// entries copies a map. Detaching assigns each entry to the map that it is in, which
// replaces the stored key as well as the element.
func (c *copier) entries(s *slot, from raw.Ref) raw.Ref {
	v := visit{from, s.typ, -1}
	if to, done := c.recall(v); done {
		return to
	}
	if c.mode == modeDetach && !s.key.needs[modeKey] && !s.elem.needs[modeDetach] {
		return from
	}
	source := asValue(s.typ, from)
	to := source
	if c.mode != modeDetach {
		to = reflect.MakeMapWithSize(s.typ, source.Len())
	}
	if s.elem.cyclic {
		c.remember(v, copied{to: raw.Target(to)})
	}
	keys := copier{mode: modeKey}
	key, elem := reflect.New(s.key.typ), reflect.New(s.elem.typ)
	for entry := source.MapRange(); entry.Next(); {
		key.Elem().SetIterKey(entry)
		if c.mode == modeDetach && !key.Elem().Equal(key.Elem()) {
			continue // assigning to a NaN would add an entry
		}
		elem.Elem().SetIterValue(entry)
		if c.mode != modeMutable {
			keys.walk(s.key, raw.Target(key))
		}
		c.walk(s.elem, raw.Target(elem))
		to.SetMapIndex(key.Elem(), elem.Elem())
	}
	return raw.Target(to)
}

// interfaceWords has the layout of an interface value.
type interfaceWords [2]raw.Ref

// box copies what an interface holds, which is immutable, so even detaching needs a new box.
func (c *copier) box(s *slot, from interfaceWords) interfaceWords {
	holder := asValue(s.typ, from)
	p, content := unbox(holder, c.mode)
	if p == nil {
		return from
	}
	c.walk(p, raw.Target(content))
	holder.Set(content.Elem())
	return *raw.At[interfaceWords](raw.Target(holder.Addr()))
}

// unbox returns a pointer to a shallow copy of what holder holds, with its plan. The plan is
// nil if mode m has no work there.
func unbox(holder reflect.Value, m mode) (*plan, reflect.Value) {
	if holder.IsNil() || holder.Elem().Type().Implements(errorType) {
		return nil, reflect.Value{}
	}
	p := planOf(holder.Elem().Type())
	if !p.needs[m] {
		return nil, reflect.Value{}
	}
	content := reflect.New(p.typ)
	content.Elem().Set(holder.Elem())
	return p, content
}

// asValue returns a settable value of type t made of words, which has t's layout.
func asValue[W any](t reflect.Type, words W) reflect.Value { return raw.RefOf(&words).Value(t) }
