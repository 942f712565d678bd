package codec

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/millrace/millrace/internal/engine/raw"
)

// value reads the next item into the zero value at p, which is of type s.typ.
func (d *decoder) value(s *shape, p raw.Ref, depth int) {
	switch s.kind {
	case kindBool:
		if d.accept(headTrue) {
			*raw.At[bool](p) = true
		} else if !d.accept(headFalse) {
			d.unexpected("a bool")
		}
	case kindInt:
		storeBits(p, s.size, uint64(d.signed(8*s.size)))
	case kindUint:
		storeBits(p, s.size, d.unsigned(8*s.size))
	case kindFloat:
		if (s.size == 8 && d.accept(headFloat64)) || (s.size == 4 && d.accept(headFloat32)) {
			storeBits(p, s.size, d.bigEndian(int(s.size)))
		} else {
			d.unexpected("a " + s.name)
		}
	case kindString:
		*raw.At[string](p) = string(d.view(majorText))
	case kindBytes:
		if !d.accept(headNull) {
			*raw.At[[]byte](p) = append([]byte{}, d.view(majorBytes)...)
		}
	case kindByteArray:
		b := d.view(majorBytes)
		if d.sameLength(len(b), s.length) {
			copy(p.Bytes(s.length), b)
		}
	case kindTime:
		*raw.At[time.Time](p) = d.time()
	case kindSelfCBOR, kindSelfBinary:
		d.self(s, p)
	case kindMessage:
		d.message(s, p)
	default:
		d.parts(s, p, depth+1)
	}
}

func storeBits(p raw.Ref, size uintptr, bits uint64) {
	switch size {
	case 8:
		*raw.At[uint64](p) = bits
	case 4:
		*raw.At[uint32](p) = uint32(bits)
	case 2:
		*raw.At[uint16](p) = uint16(bits)
	default:
		*raw.At[uint8](p) = uint8(bits)
	}
}

func (d *decoder) sameLength(found, want int) bool {
	if found != want {
		d.fail(fmt.Errorf("want %d elements, found %d", want, found))
	}
	return d.err == nil
}

func (d *decoder) parts(s *shape, p raw.Ref, depth int) {
	switch {
	case depth > maxDepth:
		d.fail(errTooDeep)
	case s.kind == kindStruct:
		d.fields(s, p, depth)
	case s.kind == kindTuple:
		d.tuple(s, p, depth)
	case s.kind == kindArray:
		if d.sameLength(d.length(majorArray), s.length) {
			d.elements(s.elem, p, s.length, depth)
		}
	case d.accept(headNull): // the remaining kinds can be nil
	case s.kind == kindSlice:
		slice := raw.MakeSlice(s.typ, d.length(majorArray))
		*raw.At[raw.Slice](p) = slice
		d.elements(s.elem, slice.Data, slice.Len, depth)
	case s.kind == kindMap:
		d.entries(s, p, depth)
	default:
		target := raw.Target(reflect.New(s.elem.typ))
		*raw.At[raw.Ref](p) = target
		d.value(s.elem, target, depth)
	}
}

func (d *decoder) elements(s *shape, first raw.Ref, n, depth int) {
	for i := 0; i < n && d.err == nil; i++ {
		d.value(s, first.Index(i, s.size), depth)
	}
}

func (d *decoder) fields(s *shape, p raw.Ref, depth int) {
	for i, n := 0, d.length(majorMap); i < n && d.err == nil; i++ {
		if f := d.field(s, i); f != nil {
			d.value(f.shape, p.Add(f.offset), depth)
		}
	}
}

// field reads a key of the struct s. Unless the type has changed, it is that of field likely.
func (d *decoder) field(s *shape, likely int) *field {
	rest := d.data[d.pos:]
	for i := range s.fields {
		i += likely
		if i >= len(s.fields) {
			i %= len(s.fields)
		}
		if f := &s.fields[i]; len(rest) >= len(f.key) && string(rest[:len(f.key)]) == f.key {
			d.pos += len(f.key)
			return f
		}
	}
	key, _, err := cbor.DiagnoseFirst(rest)
	if err == nil {
		err = fmt.Errorf("the stored field %s is not in %v", key, s.typ)
	}
	d.fail(err)
	return nil
}

func (d *decoder) tuple(s *shape, p raw.Ref, depth int) {
	n := d.length(majorArray)
	if n > len(s.fields) {
		d.fail(fmt.Errorf("%d fields are stored, and %v has %d", n, s.typ, len(s.fields)))
	}
	for i := 0; i < n && d.err == nil; i++ {
		d.value(s.fields[i].shape, p.Add(s.fields[i].offset), depth)
	}
}

func (d *decoder) entries(s *shape, p raw.Ref, depth int) {
	n := d.length(majorMap)
	m := reflect.MakeMapWithSize(s.typ, n)
	p.Value(s.typ).Set(m)
	key, elem := reflect.New(s.key.typ), reflect.New(s.elem.typ)
	for i := 0; i < n && d.err == nil; i++ {
		key.Elem().SetZero()
		elem.Elem().SetZero()
		d.value(s.key, raw.Target(key), depth)
		d.value(s.elem, raw.Target(elem), depth)
		m.SetMapIndex(key.Elem(), elem.Elem())
	}
}

// self hands a type its own bytes as a copy, in case it keeps them.
func (d *decoder) self(s *shape, p raw.Ref) {
	v := p.Value(s.typ).Addr().Interface()
	var err error
	if u, ok := v.(encoding.BinaryUnmarshaler); ok && s.kind == kindSelfBinary {
		data := d.view(majorBytes)
		if d.err == nil {
			err = u.UnmarshalBinary(bytes.Clone(data))
		}
	} else if u, ok := v.(cbor.Unmarshaler); ok {
		var data cbor.RawMessage
		d.item(&data)
		if d.err == nil {
			err = u.UnmarshalCBOR(data)
		}
	} else {
		d.item(v)
	}
	if err != nil {
		d.fail(fmt.Errorf("%v: %w", s.typ, err))
	}
}
