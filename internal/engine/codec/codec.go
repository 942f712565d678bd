// Package codec stores Go values as CBOR (RFC 8949), for the log, for state and for shuffles.
//
// Begin with [Of], which refuses a type whose values would not come back as they went in.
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
//	Protobuf message  its wire format as a byte string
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
	"sync"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Coder encodes and decodes the values of one type. It is safe for concurrent use.
type Coder struct {
	typ    *raw.Type
	root   *shape
	schema string
}

var coders sync.Map // *raw.Type to *Coder

// Of returns the coder of t, or an error that names the part of t that cannot be stored.
func Of(t *raw.Type) (*Coder, error) {
	cached, ok := coders.Load(t)
	if !ok {
		root, err := planner{}.plan(t.Go, rootPath(t.Go))
		if err != nil {
			return nil, fmt.Errorf("cannot store %v: %w", t.Go, err)
		}
		cached, _ = coders.LoadOrStore(t, &Coder{typ: t, root: root, schema: root.String()})
	}
	return cached.(*Coder), nil
}

// Schema describes the stored structure, without the names of types and packages, as in
// "{Count int64; Tags []string}". [Compatible] compares two schemas.
func (c *Coder) Schema() string { return c.schema }

// Append appends the encoding of each of values to dst. On an error it returns dst as it was.
func (c *Coder) Append(dst []byte, values raw.Column) ([]byte, error) {
	out := dst
	for i := range values.Len {
		var err error
		if out, err = c.root.encode(out, values.At(i), 0); err != nil {
			return dst, c.failed("encode", err)
		}
	}
	return out, nil
}

// AppendOne is Append for a single value.
func (c *Coder) AppendOne(dst []byte, v raw.Ref) ([]byte, error) {
	return c.Append(dst, raw.Column{First: v, Len: 1})
}

// AppendArrayHead appends what makes one array of the n values that follow it.
func AppendArrayHead(dst []byte, n int) []byte { return appendHead(dst, majorArray, uint64(n)) }

// Decode reads data, which is exactly one value, into v, which must be zero. Fields that
// data lacks stay zero, and a field that the type lacks is an error. The result never aliases data.
func (c *Coder) Decode(data []byte, v raw.Ref) error {
	return c.decode(&decoder{data: data}, raw.Column{First: v, Len: 1})
}

// Check is Decode that keeps no result.
func (c *Coder) Check(data []byte) error { return c.Decode(data, c.typ.New()) }

// DecodeArray reads an array into a new slice.
func (c *Coder) DecodeArray(data []byte) (all raw.Slice, err error) {
	err = c.DecodeColumn(data, func(n int) raw.Column {
		all = c.typ.Make(n)
		return c.typ.Column(all, 0)
	})
	return all, err
}

// DecodeColumn reads an array into the zero values that into returns for its length.
func (c *Coder) DecodeColumn(data []byte, into func(n int) raw.Column) error {
	d := &decoder{data: data}
	n := d.length(majorArray)
	values := into(n)
	d.sameLength(n, values.Len)
	return c.decode(d, values)
}

func (c *Coder) decode(d *decoder, values raw.Column) error {
	for i := 0; i < values.Len && d.err == nil; i++ {
		d.value(c.root, values.At(i), 0)
	}
	if err := d.finish(); err != nil {
		return c.failed("decode", err)
	}
	return nil
}

func (c *Coder) failed(verb string, err error) error {
	return fmt.Errorf("cannot %s %v: %w", verb, c.typ.Go, err)
}
