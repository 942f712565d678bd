package clone

import (
	"os"
	"reflect"
	"slices"
	"sync"
	"time"
)

type mode uint8

const (
	modeKey mode = iota
	modeValue
	modeMutable
	modeDetach
	modeCount
)

// plan lists the places in a type that lead to other memory. It is immutable once published.
type plan struct {
	typ   reflect.Type
	size  uintptr
	slots []slot
	inner []part // the structs within, which a pointer may point into

	flat   bool            // holds no pointer, not even a shared one
	cyclic bool            // a value may lead back to itself
	needs  [modeCount]bool // whether a mode has work here
}

// slot is a string, slice, pointer, map, interface or array. Structs are flattened away.
type slot struct {
	part
	kind      reflect.Kind
	key, elem *plan
}

type part struct {
	typ    reflect.Type
	offset uintptr
}

var plans sync.Map // reflect.Type to *plan

func planOf(t reflect.Type) *plan {
	cached, ok := plans.Load(t)
	if !ok {
		made := planner{}
		root := made.plan(t)
		for _, p := range made {
			p.analyze()
		}
		cached, _ = plans.LoadOrStore(t, root)
	}
	p, _ := cached.(*plan)
	return p
}

// planner remembers the plans under way, so that recursive types end.
type planner map[reflect.Type]*plan

func (made planner) plan(t reflect.Type) *plan {
	p, ok := made[t]
	if !ok {
		p = &plan{typ: t, size: t.Size(), flat: !contains(t, isReference)}
		made[t] = p
		made.addSlots(p, part{typ: t})
	}
	return p
}

func (made planner) addSlots(p *plan, at part) {
	t := at.typ
	if !contains(t, isReference) || isShared(t) {
		return
	}
	s := slot{part: at, kind: t.Kind()}
	switch s.kind {
	case reflect.Struct:
		if t != p.typ {
			p.inner = append(p.inner, at)
		}
		for f := range t.Fields() {
			made.addSlots(p, part{f.Type, at.offset + f.Offset})
		}
		return
	case reflect.Map:
		s.key, s.elem = made.plan(t.Key()), made.plan(t.Elem())
	case reflect.Array, reflect.Slice, reflect.Pointer:
		s.elem = made.plan(t.Elem())
	}
	p.slots = append(p.slots, s)
}

// contains reports whether t, or a field or array element within it, matches.
func contains(t reflect.Type, match func(reflect.Type) bool) bool {
	switch {
	case match(t):
		return true
	case t.Kind() == reflect.Array:
		return t.Len() > 0 && contains(t.Elem(), match)
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if contains(f.Type, match) {
				return true
			}
		}
	}
	return false
}

func isReference(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Slice, reflect.Pointer, reflect.Map, reflect.Interface,
		reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return true
	default:
		return false
	}
}

func isSync(t reflect.Type) bool { return t.PkgPath() == "sync" || t.PkgPath() == "sync/atomic" }

// handles are the types that the runtime knows by address, although they hold no lock.
var handles = []reflect.Type{
	reflect.TypeFor[time.Location](), reflect.TypeFor[time.Timer](),
	reflect.TypeFor[time.Ticker](), reflect.TypeFor[os.File](),
}

var errorType, typeType = reflect.TypeFor[error](), reflect.TypeFor[reflect.Type]()

// isShared reports whether values of t are identities, which a copy would break.
func isShared(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return true
	case reflect.Struct:
		return t.PkgPath() == "unique" || t == reflect.TypeFor[reflect.Value]()
	case reflect.Interface:
		return t.Implements(errorType) || t.Implements(typeType)
	case reflect.Pointer:
		return t.Implements(errorType) || t.Implements(typeType) || t.Elem().PkgPath() == "runtime" ||
			slices.Contains(handles, t.Elem()) || contains(t.Elem(), isSync)
	default:
		return false
	}
}

func (s *slot) isBytes() bool { return s.kind == reflect.Slice && s.elem.typ.Kind() == reflect.Uint8 }

// analyze sets what depends on other plans, which must have all their slots by now.
func (p *plan) analyze() {
	always := func(*slot) bool { return true }
	inline := func(s *slot) bool { return s.kind == reflect.Array }
	text := func(s *slot) bool { return s.kind == reflect.String || s.kind == reflect.Interface }

	p.needs[modeKey] = p.reaches(inline, text)
	p.needs[modeValue] = p.reaches(inline, func(s *slot) bool { return !inline(s) })
	p.needs[modeMutable] = p.reaches(inline, func(s *slot) bool { return !inline(s) && s.kind != reflect.String })
	p.needs[modeDetach] = p.reaches(always, func(s *slot) bool {
		return text(s) || s.isBytes() || (s.key != nil && s.key.reaches(inline, text))
	})
	p.cyclic = p.reaches(always, func(s *slot) bool {
		return s.kind == reflect.Interface || s.elem == p || (s.elem != nil && slices.ContainsFunc(s.elem.inner, p.is))
	})
}

func (p *plan) is(at part) bool { return at.typ == p.typ }

// reaches reports whether a slot matches, in p or in the elements of the slots it may follow.
func (p *plan) reaches(follow, match func(*slot) bool) bool {
	for queue, i := []*plan{p}, 0; i < len(queue); i++ {
		for j := range queue[i].slots {
			s := &queue[i].slots[j]
			if match(s) {
				return true
			}
			if s.elem != nil && follow(s) && !slices.Contains(queue, s.elem) {
				queue = append(queue, s.elem)
			}
		}
	}
	return false
}
