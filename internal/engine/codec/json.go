package codec

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
)

// ToJSON renders one stored value as JSON, for people to read. Bytes become base64, NaN and
// the infinities become strings, a map key that is no string becomes the text of its JSON,
// and bytes of a string that are not UTF-8 become U+FFFD.
func ToJSON(data []byte) ([]byte, error) {
	d := decoder{data: data}
	if err := library.Wellformed(data); err != nil {
		return nil, fmt.Errorf("not a stored value: %w", err)
	}
	out := d.json(nil)
	if err := d.finish(); err != nil {
		return nil, fmt.Errorf("not a stored value: %w", err)
	}
	return out, nil
}

// json walks containers itself: the library's would lose field order and refuse struct keys.
func (d *decoder) json(dst []byte) []byte {
	switch head := d.peek(); {
	case head&majorMask == majorArray:
		return append(d.jsonItems(append(dst, '['), majorArray), ']')
	case head&majorMask == majorMap:
		return append(d.jsonItems(append(dst, '{'), majorMap), '}')
	case head&majorMask == majorTag && head != headBignum && head != headNegBignum:
		d.head(majorTag)
		return d.json(dst)
	default:
		var v any
		d.item(&v)
		return d.jsonScalar(dst, v)
	}
}

func (d *decoder) jsonItems(dst []byte, major byte) []byte {
	n := math.MaxInt
	open := d.accept(major | indefinite) // only a type's own MarshalCBOR writes these
	if !open {
		n = d.length(major)
	}
	for i := 0; i < n && d.err == nil; i++ {
		if open && d.accept(headBreak) {
			break
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		if major == majorMap {
			dst = append(d.jsonKey(dst), ':')
		}
		dst = d.json(dst)
	}
	return dst
}

func (d *decoder) jsonKey(dst []byte) []byte {
	key := d.json(nil)
	if len(key) > 0 && key[0] == '"' {
		return append(dst, key...)
	}
	return d.jsonScalar(dst, string(key))
}

func (d *decoder) jsonScalar(dst []byte, v any) []byte {
	switch n := v.(type) {
	case float64:
		if math.IsNaN(n) || math.IsInf(n, 0) {
			v = fmt.Sprint(n)
		}
	case big.Int:
		v = &n
	}
	text, err := json.Marshal(v)
	if err != nil {
		d.fail(err)
	}
	return append(dst, text...)
}
