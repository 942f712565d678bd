package codec

import (
	"encoding"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
)

type kind uint8

const (
	kindBool kind = iota
	kindInt
	kindUint
	kindFloat
	kindString
	kindBytes
	kindByteArray
	kindTime
	kindSelfCBOR // MarshalCBOR, or big.Int, which the library knows
	kindSelfBinary
	kindMessage // generated for Protobuf
	kindPointer
	kindSlice
	kindArray
	kindMap
	kindStruct
	kindTuple // a struct tagged toarray
)

// shape is the stored structure of a type. The shape of a recursive type is a cyclic graph.
type shape struct {
	kind      kind
	name      string // of a shape without parts
	length    int    // of an array
	key, elem *shape
	fields    []field

	// A shape parsed from a schema has no Go type.
	typ  reflect.Type
	size uintptr
}

type field struct {
	name   string // as in a schema: Count, "odd name" or #1
	shape  *shape
	key    string // the encoded map key
	offset uintptr
}

const ownEncoding = "MarshalBinary and UnmarshalBinary methods"

// planner works out shapes, and remembers them so that recursive types end.
type planner map[reflect.Type]*shape

func rootPath(t reflect.Type) string {
	if t.Name() == "" {
		return "value"
	}
	return bareName(t)
}

func bareName(t reflect.Type) string {
	name, _, _ := strings.Cut(t.Name(), "[") // type arguments carry package paths
	return name
}

func (p planner) plan(t reflect.Type, path string) (*shape, error) {
	if s, ok := p[t]; ok {
		return s, nil
	}
	s := &shape{typ: t, size: t.Size()}
	p[t] = s
	if k, ok := ownKind(t); ok {
		s.kind, s.name = k, bareName(t)
		if k == kindTime {
			s.name = "time.Time"
		}
		if k == kindMessage {
			s.name = messageName(t)
		}
		return s, nil
	}
	if k, ok := scalarKind(t); ok {
		s.kind, s.name = k, t.Kind().String()
		return s, nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s, p.planPointer(s, path)
	case reflect.Slice, reflect.Array:
		return s, p.planSequence(s, path)
	case reflect.Map:
		return s, p.planMap(s, path)
	case reflect.Struct:
		s.kind = kindStruct
		if blank, ok := t.FieldByName("_"); ok && hasOption(blank, "toarray") {
			s.kind = kindTuple
		}
		return s, p.planFields(s, t, 0, path)
	case reflect.Interface:
		return nil, fmt.Errorf("%s is an interface (%v), whose concrete type would be lost; use a concrete type, or wrap it in a type with %s",
			path, t, ownEncoding)
	case reflect.Complex64, reflect.Complex128:
		return nil, fmt.Errorf("%s is a %v, which CBOR lacks; use a struct of two floats", path, t)
	default:
		return nil, fmt.Errorf("%s is a %v, which is not data; remove it, or tag its field `cbor:\"-\"` to leave it out", path, t)
	}
}

func scalarKind(t reflect.Type) (kind, bool) {
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		return kindInt, true
	case zero.CanUint():
		return kindUint, true
	case zero.CanFloat():
		return kindFloat, true
	case t.Kind() == reflect.Bool:
		return kindBool, true
	default:
		return kindString, t.Kind() == reflect.String
	}
}

type selfCBOR interface {
	cbor.Marshaler
	cbor.Unmarshaler
}

type selfBinary interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// ownKind reports whether t has an encoding of its own. Methods that a struct may have got
// from an embedded field do not count: they would store that field and lose the others.
func ownKind(t reflect.Type) (kind, bool) {
	owns := func(methods reflect.Type) bool {
		return reflect.PointerTo(t).Implements(methods) && !embeds(t, methods)
	}
	switch {
	case t == reflect.TypeFor[time.Time]():
		return kindTime, true
	case t == reflect.TypeFor[big.Int](), owns(reflect.TypeFor[selfCBOR]()):
		return kindSelfCBOR, true
	case owns(reflect.TypeFor[selfBinary]()):
		return kindSelfBinary, true
	default:
		return kindMessage, isGenerated(t)
	}
}

func embeds(t, methods reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(methods) || reflect.PointerTo(f.Type).Implements(methods)) {
			return true
		}
	}
	return false
}

func (p planner) planPointer(s *shape, path string) (err error) {
	s.kind = kindPointer
	elem := s.typ.Elem()
	_, own := ownKind(elem)
	if k := elem.Kind(); !own && (k == reflect.Pointer || k == reflect.Slice || k == reflect.Map) {
		return fmt.Errorf("%s is a %v, and a pointer to nil would come back as a nil pointer; use %v", path, s.typ, elem)
	}
	s.elem, err = p.plan(elem, path)
	return err
}

func (p planner) planSequence(s *shape, path string) (err error) {
	s.elem, err = p.plan(s.typ.Elem(), path+"[]")
	if err != nil {
		return err
	}
	ofBytes := s.elem.kind == kindUint && s.elem.size == 1
	switch isSlice := s.typ.Kind() == reflect.Slice; {
	case isSlice && ofBytes:
		s.kind = kindBytes
	case isSlice:
		s.kind = kindSlice
	case ofBytes:
		s.kind, s.length = kindByteArray, s.typ.Len()
	default:
		s.kind, s.length = kindArray, s.typ.Len()
	}
	return nil
}

func (p planner) planMap(s *shape, path string) (err error) {
	s.kind = kindMap
	if part := unstablePart(s.typ.Key()); part != nil {
		return fmt.Errorf("%s has keys that hold a %v, which would not equal itself once read back; key it by a string or a number, such as UnixNano",
			path, part)
	}
	s.key, err = p.plan(s.typ.Key(), path+"[key]")
	if err != nil {
		return err
	}
	s.elem, err = p.plan(s.typ.Elem(), path+"[]")
	return err
}

// unstablePart returns a part of the key type t that == compares by address, or nil.
func unstablePart(t reflect.Type) reflect.Type {
	k, own := ownKind(t)
	switch {
	case k == kindTime, t.Kind() == reflect.Pointer:
		return t
	case own:
		return nil
	case t.Kind() == reflect.Array:
		return unstablePart(t.Elem())
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if part := unstablePart(f.Type); part != nil {
				return part
			}
		}
	}
	return nil
}

// planFields adds to s the fields of t, which is s.typ or a struct embedded in it at base.
func (p planner) planFields(s *shape, t reflect.Type, base uintptr, path string) error {
	for f := range t.Fields() {
		var err error
		switch at := path + "." + f.Name; {
		case f.Name == "_", f.Tag.Get("cbor") == "-":
		case isLifted(f):
			err = p.planFields(s, f.Type, base+f.Offset, at)
		case f.IsExported():
			err = p.planField(s, f, base, at)
		default:
			err = unexported(t, at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func unexported(owner reflect.Type, path string) error {
	if embeds(owner, reflect.TypeFor[selfCBOR]()) || embeds(owner, reflect.TypeFor[selfBinary]()) {
		return fmt.Errorf("%s is unexported, and the encoding methods of %v may be those of a field that it embeds; export the former or name the latter",
			path, owner)
	}
	return fmt.Errorf("%s is unexported and would be lost; export it, tag it `cbor:\"-\"` to leave it out, or give %v %s",
		path, owner, ownEncoding)
}

func isLifted(f reflect.StructField) bool {
	_, own := ownKind(f.Type)
	return f.Anonymous && f.Type.Kind() == reflect.Struct && !own && tagName(f) == ""
}

func (p planner) planField(s *shape, f reflect.StructField, base uintptr, path string) (err error) {
	name := tagName(f)
	if name == "" {
		name = f.Name
	}
	next := field{name: schemaName(name), key: string(appendText(nil, name)), offset: base + f.Offset}
	if hasOption(f, "keyasint") {
		number, err := strconv.ParseInt(name, 10, 64)
		if err != nil {
			return fmt.Errorf("%s is tagged keyasint but named %q; give it a number, as in `cbor:\"1,keyasint\"`", path, name)
		}
		next.name, next.key = fmt.Sprint("#", number), string(appendInt(nil, number))
	}
	if slices.ContainsFunc(s.fields, func(other field) bool { return other.key == next.key }) {
		return fmt.Errorf("%s is a second field stored as %s; give it another name with a `cbor` tag", path, next.name)
	}
	next.shape, err = p.plan(f.Type, path)
	if err != nil {
		return err
	}
	s.fields = append(s.fields, next)
	return nil
}

func tagName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("cbor"), ",")
	return name
}

func hasOption(f reflect.StructField, option string) bool {
	return slices.Contains(strings.Split(f.Tag.Get("cbor"), ",")[1:], option)
}
