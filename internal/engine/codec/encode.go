package codec

import (
	"encoding"
	"encoding/binary"
	"fmt"
	"reflect"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/millrace/millrace/internal/engine/raw"
)

// encode appends the value at p, which is of type s.typ.
func (s *shape) encode(dst []byte, p raw.Ref, depth int) ([]byte, error) {
	switch s.kind {
	case kindBool:
		if *raw.At[bool](p) {
			return append(dst, headTrue), nil
		}
		return append(dst, headFalse), nil
	case kindInt:
		unused := 64 - 8*s.size
		return appendInt(dst, int64(loadBits(p, s.size))<<unused>>unused), nil
	case kindUint:
		return appendHead(dst, majorUint, loadBits(p, s.size)), nil
	case kindFloat:
		if s.size == 4 {
			return binary.BigEndian.AppendUint32(append(dst, headFloat32), *raw.At[uint32](p)), nil
		}
		return binary.BigEndian.AppendUint64(append(dst, headFloat64), *raw.At[uint64](p)), nil
	case kindString:
		return appendText(dst, *raw.At[string](p)), nil
	case kindBytes:
		if b := *raw.At[[]byte](p); b != nil {
			return appendBytes(dst, b), nil
		}
		return append(dst, headNull), nil
	case kindByteArray:
		return appendBytes(dst, p.Bytes(s.length)), nil
	case kindTime:
		return appendTime(dst, *raw.At[time.Time](p)), nil
	case kindSelfCBOR, kindSelfBinary:
		return s.encodeSelf(dst, p)
	case kindMessage:
		return s.encodeMessage(dst, p)
	default:
		return s.encodeParts(dst, p, depth+1)
	}
}

func loadBits(p raw.Ref, size uintptr) uint64 {
	switch size {
	case 8:
		return *raw.At[uint64](p)
	case 4:
		return uint64(*raw.At[uint32](p))
	case 2:
		return uint64(*raw.At[uint16](p))
	default:
		return uint64(*raw.At[uint8](p))
	}
}

func (s *shape) encodeParts(dst []byte, p raw.Ref, depth int) ([]byte, error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	switch s.kind {
	case kindPointer:
		if target := *raw.At[raw.Ref](p); !target.IsNil() {
			return s.elem.encode(dst, target, depth)
		}
	case kindSlice:
		if slice := raw.At[raw.Slice](p); !slice.Data.IsNil() {
			return s.elem.encodeArray(dst, slice.Data, slice.Len, depth)
		}
	case kindMap:
		if m := p.Value(s.typ); !m.IsNil() {
			return s.encodeMap(dst, m, depth)
		}
	case kindArray:
		return s.elem.encodeArray(dst, p, s.length, depth)
	default:
		return s.encodeFields(dst, p, depth)
	}
	return append(dst, headNull), nil
}

func (s *shape) encodeArray(dst []byte, first raw.Ref, n, depth int) (_ []byte, err error) {
	dst = appendHead(dst, majorArray, uint64(n))
	for i := 0; i < n && err == nil; i++ {
		dst, err = s.encode(dst, first.Index(i, s.size), depth)
	}
	return dst, err
}

func (s *shape) encodeFields(dst []byte, p raw.Ref, depth int) (_ []byte, err error) {
	major := byte(majorMap)
	if s.kind == kindTuple {
		major = majorArray
	}
	dst = appendHead(dst, major, uint64(len(s.fields)))
	for i := 0; i < len(s.fields) && err == nil; i++ {
		f := &s.fields[i]
		if major == majorMap {
			dst = append(dst, f.key...)
		}
		dst, err = f.shape.encode(dst, p.Add(f.offset), depth)
	}
	return dst, err
}

func (s *shape) encodeMap(dst []byte, m reflect.Value, depth int) (_ []byte, err error) {
	dst = appendHead(dst, majorMap, uint64(m.Len()))
	key, elem := reflect.New(s.key.typ), reflect.New(s.elem.typ)
	for entry := m.MapRange(); err == nil && entry.Next(); {
		key.Elem().SetIterKey(entry)
		elem.Elem().SetIterValue(entry)
		dst, err = s.key.encode(dst, raw.Target(key), depth)
		if err == nil {
			dst, err = s.elem.encode(dst, raw.Target(elem), depth)
		}
	}
	return dst, err
}

func (s *shape) encodeSelf(dst []byte, p raw.Ref) ([]byte, error) {
	v := p.Value(s.typ).Addr().Interface()
	if m, ok := v.(encoding.BinaryMarshaler); ok && s.kind == kindSelfBinary {
		data, err := m.MarshalBinary()
		if err != nil {
			return nil, fmt.Errorf("%v.MarshalBinary: %w", s.typ, err)
		}
		return appendBytes(dst, data), nil
	}
	var data []byte
	var err error
	if m, ok := v.(cbor.Marshaler); !ok {
		data, err = cbor.Marshal(v)
	} else {
		data, err = m.MarshalCBOR()
		if err == nil {
			err = library.Wellformed(data) // a bad item would take its neighbours with it
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%v.MarshalCBOR: %w", s.typ, err)
	}
	return append(dst, data...), nil
}
