// Package codec stores Go values as CBOR (RFC 8949), for the log, for state and for shuffles.
//
// Begin with [For], which refuses a type whose values would not come back as they went in.
//
//	bool, numbers     as themselves; integers in their shortest form, floats at their own width
//	string            a text string, its bytes as they are even if they are not UTF-8
//	[]byte, [N]byte   a byte string
//	slice, array, map an array or a map of definite length, the map in no fixed order
//	pointer           what it points to; a nil pointer, slice or map is null
//	struct            a map by Go field name, with the fields of embedded structs lifted into it
//	time.Time         in UTC, tag 0 and RFC 3339 text; otherwise an array of that and its zone
//	                  (time.go has the details)
//	big.Int           an integer or a bignum
//	own encoding      what MarshalCBOR returns, or else what MarshalBinary does as a byte string
//
// A field's `cbor` tag may rename it, number it (keyasint) or leave it out ("-"), and toarray
// on a blank field makes the struct an array. Omitempty and omitzero have no effect, since they
// would lose the difference between nil and empty.
//
// The bytes are those of github.com/fxamacker/cbor, which tests hold us to. Values are walked
// here because that library cannot be told to ignore `json` tags, and a tag that shapes a
// program's output must not hide or rename its stored state.
package codec

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Codec encodes and decodes values of type T. It is safe for concurrent use.
type Codec[T any] struct {
	root   *shape
	schema string
}

var codecs sync.Map // reflect.Type of T to *Codec[T]

// For returns the codec of T, or an error that names the part of T that cannot be stored.
func For[T any]() (*Codec[T], error) {
	t := reflect.TypeFor[T]()
	cached, ok := codecs.Load(t)
	if !ok {
		root, err := planner{}.plan(t, rootPath(t))
		if err != nil {
			return nil, fmt.Errorf("cannot store %v: %w", t, err)
		}
		cached, _ = codecs.LoadOrStore(t, &Codec[T]{root: root, schema: root.String()})
	}
	c, _ := cached.(*Codec[T])
	return c, nil
}

// Schema describes the stored structure of T, without the names of types and packages, as in
// "{Count int64; Tags []string}". [Compatible] compares two schemas.
func (c *Codec[T]) Schema() string { return c.schema }

// Append appends the encoding of *v to dst. On an error it returns dst as it was.
func (c *Codec[T]) Append(dst []byte, v *T) ([]byte, error) {
	out, err := c.root.encode(dst, raw.RefOf(v), 0)
	if err != nil {
		return dst, c.failed("encode", err)
	}
	return out, nil
}

// AppendSlice appends vs to dst as one CBOR array. On an error it returns dst as it was.
func (c *Codec[T]) AppendSlice(dst []byte, vs []T) ([]byte, error) {
	out := appendHead(dst, majorArray, uint64(len(vs)))
	for i := range vs {
		var err error
		if out, err = c.root.encode(out, raw.RefOf(&vs[i]), 0); err != nil {
			return dst, c.failed("encode", err)
		}
	}
	return out, nil
}

// Decode reads data, which is exactly one value, into *v, which must be zero. Fields that
// data lacks stay zero, and a field that T lacks is an error. The result never aliases data.
func (c *Codec[T]) Decode(data []byte, v *T) error {
	d := decoder{data: data}
	d.value(c.root, raw.RefOf(v), 0)
	if err := d.finish(); err != nil {
		return c.failed("decode", err)
	}
	return nil
}

// DecodeSlice reads what AppendSlice wrote. The result never aliases data.
func (c *Codec[T]) DecodeSlice(data []byte) ([]T, error) {
	d := decoder{data: data}
	vs := make([]T, d.length(majorArray))
	for i := 0; i < len(vs) && d.err == nil; i++ {
		d.value(c.root, raw.RefOf(&vs[i]), 0)
	}
	if err := d.finish(); err != nil {
		return nil, c.failed("decode", err)
	}
	return vs, nil
}

func (c *Codec[T]) failed(verb string, err error) error {
	return fmt.Errorf("cannot %s %v: %w", verb, c.root.typ, err)
}
