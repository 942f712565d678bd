package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"
)

// Exact JSON is what [ToJSON] gives, but that nothing is lost: a part that would not come back as it is, such as a
// string that is not UTF-8, is written as an object that has its stored bytes in base64.
type escaped struct {
	CBOR []byte `json:"$cbor"`
}

const escapePrefix = `{"$cbor"`

func appendEscaped(dst, item []byte) []byte {
	text, _ := json.Marshal(escaped{item}) // bytes can always be written
	return append(dst, text...)
}

// ToJSON returns a stored value as JSON from which [Stored.FromJSON] makes the same value.
func (s Stored) ToJSON(data []byte) ([]byte, error) {
	d := &decoder{data: data}
	out := d.exactJSON(s.root, nil)
	if err := d.finish(); err != nil {
		return nil, fmt.Errorf("not a stored %v: %w", s.root, err)
	}
	return out, nil
}

func (d *decoder) exactJSON(s *shape, dst []byte) []byte {
	switch {
	case d.err != nil:
		return nil
	case s.isLeaf():
		return appendLeafJSON(dst, s, d.skip())
	case d.accept(headNull):
		return append(dst, "null"...)
	case s.kind == kindPointer:
		return d.exactJSON(s.elem, dst)
	}
	var items []string
	add := func(label []byte, of *shape) { items = append(items, string(d.exactJSON(of, label))) }
	switch s.kind {
	case kindStruct:
		d.eachField(s, func(f field) { add(append(d.jsonScalar(nil, f.label()), ':'), f.shape) })
	case kindTuple:
		d.eachField(s, func(f field) { add(nil, f.shape) })
	case kindMap:
		for range d.length(majorMap) {
			add(append(d.exactKey(s.key), ':'), s.elem)
		}
		slices.Sort(items)
	default:
		for range d.length(majorArray) {
			add(nil, s.elem)
		}
	}
	if s.kind == kindStruct || s.kind == kindMap {
		return fmt.Appendf(dst, "{%s}", strings.Join(items, ","))
	}
	return fmt.Appendf(dst, "[%s]", strings.Join(items, ","))
}

// exactKey returns a map's key: a plain string as it is, and any other as the text of its JSON.
func (d *decoder) exactKey(s *shape) []byte {
	if s.name != "string" {
		return d.jsonScalar(nil, string(d.exactJSON(s, nil)))
	}
	key := string(d.view(majorText))
	if !utf8.ValidString(key) || strings.HasPrefix(key, escapePrefix) {
		key = string(appendEscaped(nil, appendText(nil, key)))
	}
	return d.jsonScalar(nil, key)
}

func appendLeafJSON(dst []byte, s *shape, item []byte) []byte {
	text, err := ToJSON(item)
	if s.name == addressName {
		var address netip.Addr
		err = address.UnmarshalBinary((&decoder{data: item}).view(majorBytes))
		text, _ = json.Marshal(address) // the way back shows whether it was one
	}
	if err == nil {
		back, err := appendLeaf(nil, s, text)
		if err == nil && bytes.Equal(back, item) {
			return append(dst, text...)
		}
	}
	return appendEscaped(dst, item)
}

// FromJSON returns the stored form of a value. A struct's field that the JSON lacks reads as zero, unless whole is
// set, which makes that an error. The same whole value always has the same bytes if it holds no map.
func (s Stored) FromJSON(text []byte, whole bool) ([]byte, error) {
	var value json.RawMessage
	if err := json.Unmarshal(text, &value); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if !utf8.Valid(value) {
		return nil, errors.New("it is not UTF-8")
	}
	return fromJSON{whole}.value(nil, s.root, value, "value")
}

type fromJSON struct{ whole bool }

func (c fromJSON) value(dst []byte, s *shape, text json.RawMessage, path string) (_ []byte, err error) {
	var items []json.RawMessage
	var members map[string]json.RawMessage
	mayBeNil := s.kind == kindPointer || s.kind == kindSlice || s.kind == kindMap
	switch {
	case string(text) == "null" && mayBeNil:
		return append(dst, headNull), nil
	case s.isLeaf():
		dst, err = appendLeaf(dst, s, text)
	case s.kind == kindPointer:
		return c.value(dst, s.elem, text, path)
	case s.kind == kindStruct && json.Unmarshal(text, &members) == nil && members != nil:
		return c.fields(dst, s, members, path)
	case s.kind == kindMap && json.Unmarshal(text, &members) == nil:
		return c.entries(dst, s, members, path)
	case s.kind != kindStruct && s.kind != kindMap && json.Unmarshal(text, &items) == nil && items != nil:
		return c.elements(dst, s, items, path)
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return nil, fmt.Errorf("%s has the type %v, which %.80s is not", path, s, text)
	}
	return dst, nil
}

func (c fromJSON) fields(dst []byte, s *shape, members map[string]json.RawMessage, path string) (_ []byte, err error) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !(Stored{s}).HasField(name) {
			return nil, fmt.Errorf("%s has no field %q; its type is %v", path, name, s)
		}
	}
	dst = appendHead(dst, majorMap, uint64(len(members)))
	for _, f := range s.fields {
		text, given := members[f.label()]
		switch {
		case given:
			dst, err = c.value(append(dst, f.storedKey()...), f.shape, text, path+"."+f.name)
		case c.whole:
			err = fmt.Errorf("%s lacks its field %s; its type is %v", path, f.name, s)
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (c fromJSON) entries(dst []byte, s *shape, members map[string]json.RawMessage, path string) (_ []byte, err error) {
	dst = appendHead(dst, majorMap, uint64(len(members)))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if s.key.name == "string" && !strings.HasPrefix(key, escapePrefix) {
			dst = appendText(dst, key)
		} else {
			dst, err = fromJSON{whole: true}.value(dst, s.key, []byte(key), path+"[key]")
		}
		if err == nil {
			dst, err = c.value(dst, s.elem, members[key], path+"[]")
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (c fromJSON) elements(dst []byte, s *shape, items []json.RawMessage, path string) (_ []byte, err error) {
	n := len(items)
	if s.kind == kindArray && n != s.length || s.kind == kindTuple && (n > len(s.fields) || c.whole && n < len(s.fields)) {
		return nil, fmt.Errorf("%s has the type %v, and was given %d elements", path, s, n)
	}
	dst = appendHead(dst, majorArray, uint64(n))
	for i := 0; i < n && err == nil; i++ {
		if s.kind == kindTuple {
			dst, err = c.value(dst, s.fields[i].shape, items[i], path+"."+s.fields[i].name)
		} else {
			dst, err = c.value(dst, s.elem, items[i], path+"[]")
		}
	}
	return dst, err
}
