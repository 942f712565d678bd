package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/engine/raw"
)

// A piece is a count of rows, and then each row's fields in order. Parquet itself would cost too much
// to write and read back for every batch. Counts are unsigned varints, and numbers little-endian.
//
//	bool, number     its bytes
//	string           a count, and the bytes
//	time.Time        Unix seconds (8), nanoseconds (4)
//	pointer          a count of 0, or of 1 and the value
//	slice, map       a count that is 0 for nil and else the length plus 1; the elements, or keys and values
//	array, struct    the elements, or the fields that Parquet has
//
// The lake checks a piece's checksum and layout before it is read, so reading checks nothing.

type kind uint8

const (
	fixed kind = iota
	text
	instant
	pointer
	blob
	slice
	array
	mapping
)

// step moves one field.
type step struct {
	kind       kind
	name       string
	typ        reflect.Type
	offset     uintptr
	size       int
	key, elem  plan
	nanosecond bool // a time is written as 64 bits of nanoseconds
	optional   bool // the zero time is written as null
}

// plan is the steps of one type, with its structs flattened.
type plan []step

var timeType = reflect.TypeFor[time.Time]()

// planOf returns the plan of t. tag is the field's, and above are the types that contain it.
func planOf(t reflect.Type, name string, tag reflect.StructTag, above []reflect.Type) (_ plan, err error) {
	if slices.Contains(above, t) {
		return nil, fmt.Errorf("parquet: %s contains its own type, and so has no fixed columns", name)
	}
	above = append(above, t)
	s := step{name: name, typ: t, size: int(t.Size())}
	switch k := t.Kind(); {
	case t == timeType:
		_, options, _ := strings.Cut(tag.Get("parquet"), ",")
		coarse := strings.Contains(options, "timestamp") || strings.Contains(options, "date")
		s.kind, s.optional = instant, strings.Contains(options, "optional")
		s.nanosecond = !coarse || strings.Contains(options, "nanosecond")
	case k >= reflect.Bool && k <= reflect.Float64:
	case k == reflect.String:
		s.kind = text
	case k == reflect.Array && t.Elem().Kind() == reflect.Uint8:
	case k == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		s.kind = blob
	case k == reflect.Struct:
		return planFields(t, name, above)
	case k == reflect.Pointer:
		s.kind = pointer
		s.elem, err = planOf(t.Elem(), name, tag, above)
	case k == reflect.Slice, k == reflect.Array:
		s.kind = map[reflect.Kind]kind{reflect.Slice: slice, reflect.Array: array}[k]
		s.elem, err = planOf(t.Elem(), name, retag(tag, "parquet-element"), above)
	case k == reflect.Map:
		s.kind = mapping
		s.key, err = planOf(t.Key(), name, retag(tag, "parquet-key"), above)
		if err == nil {
			s.elem, err = planOf(t.Elem(), name, retag(tag, "parquet-value"), above)
		}
	default:
		err = fmt.Errorf("parquet: %s is a %v, which has no column type; use a concrete type, or tag it `parquet:\"-\"`", name, t)
	}
	return plan{s}, err
}

// retag returns the tag of a part of a field.
func retag(tag reflect.StructTag, key string) reflect.StructTag {
	if part, ok := tag.Lookup(key); ok {
		return reflect.StructTag(fmt.Sprintf("parquet:%q", part))
	}
	return tag
}

func planFields(t reflect.Type, name string, above []reflect.Type) (all plan, _ error) {
	for f := range t.Fields() {
		if !f.IsExported() && !f.Anonymous || f.Tag.Get("parquet") == "-" {
			continue
		}
		steps, err := planOf(f.Type, name+"."+f.Name, f.Tag, above)
		if err != nil {
			return nil, err
		}
		for _, s := range steps {
			s.offset += f.Offset
			all = append(all, s)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("parquet: %s has no exported fields, so nothing of it would be written", name)
	}
	return all, nil
}

// String describes the bytes of a row, without the names of types and packages.
func (p plan) String() string {
	var parts []string
	for _, s := range p {
		part := s.name[strings.LastIndexByte(s.name, '.')+1:] + " " + s.typ.Kind().String()
		if s.typ.Kind() == reflect.Array {
			part += fmt.Sprint(s.typ.Len())
		}
		if s.kind == fixed {
			part += fmt.Sprint("/", s.size)
		}
		if s.elem != nil {
			part += slices.Concat(s.key, s.elem).String()
		}
		parts = append(parts, part)
	}
	return "{" + strings.Join(parts, "; ") + "}"
}

func (p plan) appendPiece(dst []byte, first raw.Ref, n int, size uintptr) ([]byte, error) {
	return p.appendAll(appendCount(dst, n), first, n, size)
}

func appendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// appendAll appends n values that lie size bytes apart.
func (p plan) appendAll(dst []byte, first raw.Ref, n int, size uintptr) (_ []byte, err error) {
	for i := range n {
		value := first.Index(i, size)
		for j := range p {
			s := &p[j]
			switch field := value.Add(s.offset); {
			case s.kind == fixed && s.size == 8:
				dst = binary.LittleEndian.AppendUint64(dst, *raw.At[uint64](field))
			case s.kind == fixed:
				dst = append(dst, field.Bytes(s.size)...)
			case s.kind == text:
				dst = append(appendCount(dst, len(*raw.At[string](field))), *raw.At[string](field)...)
			case s.kind == instant:
				dst, err = s.appendTime(dst, raw.At[time.Time](field))
			default:
				dst, err = s.appendNested(dst, field)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return dst, nil
}

func (s *step) appendTime(dst []byte, t *time.Time) ([]byte, error) {
	const mostSeconds = math.MaxInt64/int64(time.Second) - 1
	seconds := t.Unix()
	if s.nanosecond && (seconds < -mostSeconds || seconds > mostSeconds) && (!s.optional || !t.IsZero()) {
		return nil, fmt.Errorf("parquet: %s is %v, and a column of nanoseconds holds only the years 1678 to 2261; "+
			"tag it timestamp(microsecond), or optional if it may be zero", s.name, t)
	}
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(dst, uint64(seconds)), uint32(t.Nanosecond())), nil
}

func (s *step) appendNested(dst []byte, field raw.Ref) (_ []byte, err error) {
	v := field.Value(s.typ)
	switch {
	case s.kind == array:
		return s.elem.appendAll(dst, field, v.Len(), s.typ.Elem().Size())
	case v.IsNil():
		return appendCount(dst, 0), nil
	case s.kind == pointer:
		return s.elem.appendAll(appendCount(dst, 1), raw.Target(v), 1, 0)
	}
	dst = appendCount(dst, v.Len()+1)
	switch s.kind {
	case blob:
		return append(dst, v.Bytes()...), nil
	case slice:
		return s.elem.appendAll(dst, raw.Target(v), v.Len(), s.typ.Elem().Size())
	}
	key, elem := reflect.New(s.typ.Key()), reflect.New(s.typ.Elem())
	for entries := v.MapRange(); err == nil && entries.Next(); {
		key.Elem().SetIterKey(entries)
		elem.Elem().SetIterValue(entries)
		dst, err = s.key.appendAll(dst, raw.Target(key), 1, 0)
		if err == nil {
			dst, err = s.elem.appendAll(dst, raw.Target(elem), 1, 0)
		}
	}
	return dst, err
}

// pieceReader hands out views of a piece.
type pieceReader struct {
	data []byte
	at   int
}

func (r *pieceReader) take(n int) []byte {
	r.at += n
	return r.data[r.at-n : r.at]
}

func (r *pieceReader) count() int {
	n, size := binary.Uvarint(r.data[r.at:])
	r.at += size
	return int(n)
}

// readAll overwrites n values that lie size bytes apart.
func (p plan) readAll(r *pieceReader, first raw.Ref, n int, size uintptr) {
	for i := range n {
		value := first.Index(i, size)
		for j := range p {
			s := &p[j]
			switch field := value.Add(s.offset); {
			case s.kind == fixed && s.size == 8:
				*raw.At[uint64](field) = binary.LittleEndian.Uint64(r.take(8))
			case s.kind == fixed:
				copy(field.Bytes(s.size), r.take(s.size))
			case s.kind == text:
				*raw.At[string](field) = raw.String(r.take(r.count()))
			case s.kind == instant:
				b := r.take(12)
				*raw.At[time.Time](field) = time.Unix(int64(binary.LittleEndian.Uint64(b)), int64(binary.LittleEndian.Uint32(b[8:]))).UTC()
			default:
				s.readNested(r, field)
			}
		}
	}
}

func (s *step) readNested(r *pieceReader, field raw.Ref) {
	v := field.Value(s.typ)
	if s.kind == array {
		s.elem.readAll(r, field, v.Len(), s.typ.Elem().Size())
		return
	}
	n := r.count() - 1
	switch {
	case n < 0:
		v.SetZero()
	case s.kind == pointer:
		v.Set(reflect.New(s.typ.Elem()))
		s.elem.readAll(r, raw.Target(v), 1, 0)
	case s.kind == blob:
		v.SetBytes(r.take(n))
	case s.kind == slice:
		v.Set(reflect.MakeSlice(s.typ, n, n))
		s.elem.readAll(r, raw.Target(v), n, s.typ.Elem().Size())
	default:
		v.Set(reflect.MakeMapWithSize(s.typ, n))
		key, elem := reflect.New(s.typ.Key()), reflect.New(s.typ.Elem())
		for range n {
			s.key.readAll(r, raw.Target(key), 1, 0)
			s.elem.readAll(r, raw.Target(elem), 1, 0)
			v.SetMapIndex(key.Elem(), elem.Elem())
		}
	}
}
