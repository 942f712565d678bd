package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// The names that schemas have for a netip.Addr and a big.Int.
const (
	addressName = "Addr"
	bigIntName  = "Int"
)

var errWrongType = errors.New("the JSON is of another type")

// appendLeaf appends the stored form of the JSON of a value that has no parts.
func appendLeaf(dst []byte, s *shape, text []byte) ([]byte, error) {
	integer, isInteger := integers[s.name]
	switch {
	case bytes.HasPrefix(text, []byte("{")):
		return appendUnescaped(dst, text)
	case string(text) == "null" && s.kind == kindSlice:
		return append(dst, headNull), nil
	case string(text) == "null":
		return nil, errWrongType
	case isInteger && integer.signed:
		n, err := strconv.ParseInt(string(text), 10, integer.bits+1)
		return appendInt(dst, n), err
	case isInteger:
		n, err := strconv.ParseUint(string(text), 10, integer.bits)
		return appendHead(dst, majorUint, n), err
	case s.isByteString():
		var data []byte
		err := json.Unmarshal(text, &data)
		if s.kind == kindArray && len(data) != s.length {
			return nil, errWrongType
		}
		return appendBytes(dst, data), err
	}
	return appendNamed(dst, s.name, text)
}

func appendUnescaped(dst, text []byte) ([]byte, error) {
	var item escaped
	if err := json.Unmarshal(text, &item); err != nil {
		return nil, err
	}
	return append(dst, item.CBOR...), library.Wellformed(item.CBOR)
}

func appendNamed(dst []byte, name string, text []byte) ([]byte, error) {
	switch name {
	case "bool":
		var b bool
		err := json.Unmarshal(text, &b)
		return append(dst, map[bool]byte{false: headFalse, true: headTrue}[b]), err
	case "string":
		var s string
		err := json.Unmarshal(text, &s)
		return appendText(dst, s), err
	case "float32":
		f, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 32)
		return binary.BigEndian.AppendUint32(append(dst, headFloat32), math.Float32bits(float32(f))), err
	case "float64":
		f, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
		return binary.BigEndian.AppendUint64(append(dst, headFloat64), math.Float64bits(f)), err
	case "time.Time":
		return appendTimeJSON(dst, text)
	case addressName:
		var address netip.Addr
		err := json.Unmarshal(text, &address)
		data, _ := address.MarshalBinary() // it never fails
		return appendBytes(dst, data), err
	case bigIntName:
		var n big.Int
		err := json.Unmarshal(text, &n)
		data, _ := cbor.Marshal(&n) // any integer can be written
		return append(dst, data...), err
	}
	return nil, errWrongType
}

// appendTimeJSON takes an instant, or an array of that and the name of its zone.
func appendTimeJSON(dst, text []byte) ([]byte, error) {
	var t time.Time
	var zoned []json.RawMessage
	if json.Unmarshal(text, &zoned) != nil || len(zoned) != 2 {
		err := json.Unmarshal(text, &t)
		return appendTime(dst, t), err
	}
	var zone string
	if err := errors.Join(json.Unmarshal(zoned[0], &t), json.Unmarshal(zoned[1], &zone)); err != nil {
		return nil, err
	}
	_, err := time.LoadLocation(zone)
	return appendText(appendInstant(append(dst, headZonedTime), t), zone), err
}
