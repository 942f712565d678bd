package codec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Rewrite turns stored values into those of another schema, part by part.
type Rewrite struct {
	// Schema describes the results, and Paths names the parts that change, as the errors of [Compatible] do.
	Schema string
	Paths  []string

	root     *shape
	replaced map[*shape]func(dst, item []byte) ([]byte, error)
	dropped  map[*shape]bool // the shapes of the fields that go
}

// DropField returns the rewrite that takes a struct's field out of a schema's values, or nil if they have no
// such field. path is the end of the field's path, such as "Extra" or "State.Extra".
func DropField(schema, path string) (*Rewrite, error) {
	root, err := parseSchema(schema)
	if err != nil {
		return nil, err
	}
	r := &Rewrite{root: root, dropped: map[*shape]bool{}}
	var owner *shape
	var index int
	walkShapes(root, "value", map[*shape]bool{}, func(s *shape, at string) {
		for i, f := range s.fields {
			if whole := at + "." + f.name; whole == path || strings.HasSuffix(whole, "."+path) {
				r.Paths, owner, index = append(r.Paths, whole), s, i
			}
		}
	})
	switch {
	case len(r.Paths) == 0:
		return nil, nil
	case len(r.Paths) > 1:
		return nil, fmt.Errorf("%s could be any of %s; give the whole path", path, strings.Join(r.Paths, " and "))
	case owner.kind == kindTuple && index != len(owner.fields)-1:
		return nil, fmt.Errorf("%s is stored by position (toarray), so only the last field can go", r.Paths[0])
	}
	all := owner.fields
	owner.fields = slices.Delete(slices.Clone(all), index, index+1)
	r.Schema = root.String()
	// A recursive field shares its shape with others, so it gets one of its own to be known by.
	all[index].shape = &shape{name: "dropped"}
	owner.fields, r.dropped[all[index].shape] = all, true
	return r, nil
}

func walkShapes(s *shape, path string, seen map[*shape]bool, visit func(*shape, string)) {
	if s == nil || seen[s] {
		return
	}
	seen[s] = true
	visit(s, path)
	for _, f := range s.fields {
		walkShapes(f.shape, path+"."+f.name, seen, visit)
	}
	if s.kind != kindPointer {
		path += "[]"
	}
	walkShapes(s.elem, path, seen, visit)
}

// Migration is a function from one type to another.
type Migration struct {
	From, To *Coder
	Convert  func(from, to raw.Ref) error
}

// Idle reports whether the two types are stored alike, so that nothing could tell a converted value from another.
func (m Migration) Idle() bool {
	return Compatible(m.From.schema, m.To.schema) == nil && Compatible(m.To.schema, m.From.schema) == nil
}

// Plan returns the rewrite that converts each part of the stored schema that holds the old type where the current
// schema has the new one. It returns nil if there is no such part.
func (m Migration) Plan(stored, current string) (*Rewrite, error) {
	var shapes [4]*shape
	for i, schema := range []string{stored, current, m.From.schema, m.To.schema} {
		var err error
		shapes[i], err = parseSchema(schema)
		if err != nil {
			return nil, err
		}
	}
	root, from, to := shapes[0], shapes[2], shapes[3]
	r := &Rewrite{root: root, replaced: map[*shape]func(dst, item []byte) ([]byte, error){}}
	fits := func(was, now *shape) bool { return comparison{}.compare(was, now, "") == nil }
	seen := map[*shape]bool{}
	var find func(was, now *shape, path string)
	find = func(was, now *shape, path string) {
		if seen[was] {
			return
		}
		seen[was] = true
		switch {
		case fits(now, to) && fits(to, now) && fits(was, from) && (fits(from, was) || !fits(was, now)):
			r.replaced[was], r.Paths = m.apply, append(r.Paths, path)
		case was.kind != now.kind:
		case was.kind == kindPointer:
			find(was.elem, now.elem, path)
		case was.elem != nil:
			find(was.elem, now.elem, path+"[]")
		default:
			for _, f := range was.fields {
				if i := slices.IndexFunc(now.fields, func(other field) bool { return other.name == f.name }); i >= 0 {
					find(f.shape, now.fields[i].shape, path+"."+f.name)
				}
			}
		}
	}
	find(root, shapes[1], "value")
	if len(r.Paths) == 0 {
		return nil, nil
	}
	for part := range r.replaced {
		*part = *to
	}
	r.Schema = root.String()
	return r, nil
}

func (m Migration) apply(dst, item []byte) ([]byte, error) {
	from, to := m.From.typ.New(), m.To.typ.New()
	if err := m.From.Decode(item, from); err != nil {
		return nil, err
	}
	if err := m.Convert(from, to); err != nil {
		return nil, err
	}
	return m.To.AppendOne(dst, to)
}

// Apply returns the new form of a stored value.
func (r *Rewrite) Apply(data []byte) ([]byte, error) {
	d := &decoder{data: data}
	out := r.rewrite(d, r.root, nil)
	return out, d.finish()
}

func (r *Rewrite) rewrite(d *decoder, s *shape, dst []byte) []byte {
	switch replace := r.replaced[s]; {
	case d.err != nil:
		return nil
	case replace != nil:
		out, err := replace(dst, d.skip())
		if err != nil {
			d.fail(err)
		}
		return out
	case s.isLeaf(), d.peek() == headNull:
		return append(dst, d.skip()...)
	case s.kind == kindPointer:
		return r.rewrite(d, s.elem, dst)
	case s.kind == kindStruct, s.kind == kindTuple:
		return r.rewriteFields(d, s, dst)
	}
	major := byte(majorArray)
	if s.kind == kindMap {
		major = majorMap
	}
	n := d.length(major)
	dst = appendHead(dst, major, uint64(n))
	for range n {
		if s.kind == kindMap {
			dst = append(dst, d.skip()...)
		}
		dst = r.rewrite(d, s.elem, dst)
	}
	return dst
}

func (r *Rewrite) rewriteFields(d *decoder, s *shape, dst []byte) []byte {
	var body []byte
	var kept uint64
	d.eachField(s, func(f field) {
		if r.dropped[f.shape] {
			d.skip()
			return
		}
		if s.kind == kindStruct {
			body = append(body, f.storedKey()...)
		}
		body = r.rewrite(d, f.shape, body)
		kept++
	})
	if s.kind == kindTuple {
		return append(appendHead(dst, majorArray, kept), body...)
	}
	return append(appendHead(dst, majorMap, kept), body...)
}
