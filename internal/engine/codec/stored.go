package codec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"
)

// Stored is a type that is known only by its schema, for tools that work on data without the program that wrote it.
type Stored struct{ root *shape }

// ParseStored returns the type that a schema describes.
func ParseStored(schema string) (Stored, error) {
	root, err := parseSchema(schema)
	return Stored{root}, err
}

// Schema returns the type's schema.
func (s Stored) Schema() string { return s.root.String() }

// Head returns the first field of a struct that is stored by position, if that has the given name.
func (s Stored) Head(name string) (Stored, bool) {
	if s.root.kind != kindTuple || len(s.root.fields) == 0 || s.root.fields[0].name != name {
		return Stored{}, false
	}
	return Stored{s.root.fields[0].shape}, true
}

// HeadOf returns that field of such a value.
func HeadOf(data []byte) ([]byte, error) {
	d := &decoder{data: data}
	d.length(majorArray)
	head := d.skip()
	return head, d.err
}

// HasField reports whether the type is a struct with a field of that name.
func (s Stored) HasField(name string) bool {
	return s.root.kind == kindStruct && slices.ContainsFunc(s.root.fields, func(f field) bool { return f.label() == name })
}

// isLeaf reports whether a parsed shape has no parts to walk.
func (s *shape) isLeaf() bool { return s.name != "" || s.isByteString() }

func (s *shape) isByteString() bool {
	return s.kind != kindPointer && s.kind != kindMap && s.elem != nil && s.elem.name == "byte"
}

// label returns a field's name as JSON has it.
func (f field) label() string {
	if name, err := strconv.Unquote(f.name); err == nil {
		return name
	}
	return strings.TrimPrefix(f.name, "#")
}

// storedKey returns the map key of a parsed field.
func (f field) storedKey() []byte {
	if number, err := strconv.ParseInt(f.label(), 10, 64); err == nil && f.name[0] == '#' {
		return appendInt(nil, number)
	}
	return appendText(nil, f.label())
}

// skip passes over the next item, and returns it.
func (d *decoder) skip() []byte {
	if d.err != nil {
		return nil
	}
	start := d.pos
	d.item(new(cbor.RawMessage))
	return d.data[start:max(d.pos, start)]
}

// eachField calls f for each field of the parsed struct s that is stored next. f must read its value.
func (d *decoder) eachField(s *shape, f func(field)) {
	major := byte(majorMap)
	if s.kind == kindTuple {
		major = majorArray
	}
	for i, n := 0, d.length(major); i < n && d.err == nil; i++ {
		at := i
		if s.kind == kindStruct {
			key := string(d.skip())
			at = slices.IndexFunc(s.fields, func(f field) bool { return string(f.storedKey()) == key })
		}
		if at < 0 || at >= len(s.fields) {
			d.unexpected("a field of " + s.String())
			return
		}
		f(s.fields[at])
	}
}
