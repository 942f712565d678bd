package keygroup

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"reflect"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
)

// part is an integer, bool, string or address inside a key.
type part struct {
	kind   reflect.Kind // reflect.Struct stands for netip.Addr
	offset uintptr
}

// partsOf lists the parts of a key type in the order in which they are hashed.
func partsOf(key reflect.Type) ([]part, error) {
	parts, err := appendParts(nil, key, 0, "key")
	if err != nil {
		return nil, fmt.Errorf("keys of type %v cannot be stored or sent to another machine: %w", key, err)
	}
	return parts, nil
}

func appendParts(parts []part, t reflect.Type, offset uintptr, path string) (_ []part, err error) {
	if fault := instability(t); fault != "" {
		return nil, fmt.Errorf("%s has type %v, %s", path, t, fault)
	}
	switch {
	case t.Kind() == reflect.Array:
		for i := 0; i < t.Len() && err == nil; i++ {
			parts, err = appendParts(parts, t.Elem(), offset+uintptr(i)*t.Elem().Size(), fmt.Sprintf("%s[%d]", path, i))
		}
	case t.Kind() == reflect.Struct && !t.ConvertibleTo(reflect.TypeFor[netip.Addr]()):
		for i := 0; i < t.NumField() && err == nil; i++ {
			if field := t.Field(i); field.Name != "_" {
				parts, err = appendParts(parts, field.Type, offset+field.Offset, path+"."+field.Name)
			}
		}
	default:
		parts = append(parts, part{t.Kind(), offset})
	}
	return parts, err
}

// instability says why values of t do not compare stably and what to use, or returns "".
func instability(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer, reflect.UnsafePointer, reflect.Chan:
		return "which compares by address; use a value that identifies it, such as an id or a name"
	case reflect.Interface:
		return "which may hold a value of any type; use a concrete type, such as a string"
	case reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128:
		return "in which NaN is not equal to itself; use a scaled integer or math.Float64bits"
	default:
		if t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
			return "in which one instant has many unequal forms; use an integer, such as UnixMilli()"
		}
		return ""
	}
}

func absorbParts(key raw.Ref, parts []part) (h uint64) {
	for _, p := range parts {
		var word uint64
		at := key.Add(p.offset)
		switch p.kind {
		case reflect.String:
			h = absorbString(h, *raw.At[string](at))
			continue
		case reflect.Struct:
			h = absorbAddr(h, *raw.At[netip.Addr](at))
			continue
		case reflect.Int:
			word = uint64(*raw.At[int](at))
		case reflect.Int8:
			word = uint64(*raw.At[int8](at))
		case reflect.Int16:
			word = uint64(*raw.At[int16](at))
		case reflect.Int32:
			word = uint64(*raw.At[int32](at))
		case reflect.Uint, reflect.Uintptr:
			word = uint64(*raw.At[uint](at))
		case reflect.Bool, reflect.Uint8:
			word = uint64(*raw.At[uint8](at))
		case reflect.Uint16:
			word = uint64(*raw.At[uint16](at))
		case reflect.Uint32:
			word = uint64(*raw.At[uint32](at))
		default: // Int64 or Uint64
			word = *raw.At[uint64](at)
		}
		h = absorb(h, word)
	}
	return h
}

func absorbAddr(h uint64, addr netip.Addr) uint64 {
	b := addr.As16()
	h = absorb(absorb(h, binary.BigEndian.Uint64(b[:8])), binary.BigEndian.Uint64(b[8:]))
	return absorbString(absorb(h, uint64(addr.BitLen())), addr.Zone())
}
