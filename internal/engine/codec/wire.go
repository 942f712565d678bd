package codec

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/fxamacker/cbor/v2"
)

// An item starts with a head: three bits of major type, then a number or that number's size.
const (
	majorUint   = 0 << 5
	majorNegInt = 1 << 5
	majorBytes  = 2 << 5
	majorText   = 3 << 5
	majorArray  = 4 << 5
	majorMap    = 5 << 5
	majorTag    = 6 << 5
	majorMask   = 7 << 5

	follows1   = 24
	follows2   = 25
	follows4   = 26
	follows8   = 27
	indefinite = 31

	headTimeText  = majorTag
	headBignum    = majorTag | 2
	headNegBignum = majorTag | 3
	headFalse     = 0xf4
	headTrue      = 0xf5
	headNull      = 0xf6
	headFloat32   = 0xfa
	headFloat64   = 0xfb
	headBreak     = 0xff
)

// maxDepth bounds nesting, so that a cyclic value is an error and not a stack overflow.
const maxDepth = 10_000

var errTooDeep = fmt.Errorf("the value is cyclic or nested more than %d deep; keep long chains in a slice", maxDepth)

// library reads items whose shape we do not know, with its limits on size lifted.
var library = func() cbor.DecMode {
	mode, err := cbor.DecOptions{
		MaxNestedLevels:  math.MaxUint16,
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
		UTF8:             cbor.UTF8DecodeInvalid,
	}.DecMode()
	if err != nil {
		panic(err) // the options are constants
	}
	return mode
}()

func appendHead(dst []byte, major byte, n uint64) []byte {
	switch {
	case n < follows1:
		return append(dst, major|byte(n))
	case n <= math.MaxUint8:
		return append(dst, major|follows1, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, major|follows2), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(dst, major|follows4), uint32(n))
	default:
		return binary.BigEndian.AppendUint64(append(dst, major|follows8), n)
	}
}

func appendInt(dst []byte, n int64) []byte {
	if n < 0 {
		return appendHead(dst, majorNegInt, uint64(^n))
	}
	return appendHead(dst, majorUint, uint64(n))
}

func appendText(dst []byte, s string) []byte {
	return append(appendHead(dst, majorText, uint64(len(s))), s...)
}

func appendBytes(dst, b []byte) []byte {
	return append(appendHead(dst, majorBytes, uint64(len(b))), b...)
}

// decoder reads items from data. After the first error every read returns zero.
type decoder struct {
	data []byte
	pos  int
	err  error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = fmt.Errorf("at byte %d: %w", d.pos, err)
	}
	d.pos = len(d.data)
}

func (d *decoder) finish() error {
	if extra := len(d.data) - d.pos; extra > 0 {
		d.fail(fmt.Errorf("%d bytes follow the value", extra))
	}
	return d.err
}

// peek returns the first byte of the next item, or 0 at the end.
func (d *decoder) peek() byte {
	if d.pos < len(d.data) {
		return d.data[d.pos]
	}
	return 0
}

// accept consumes the next byte if it is head, which is not 0.
func (d *decoder) accept(head byte) bool {
	if d.peek() != head {
		return false
	}
	d.pos++
	return true
}

func (d *decoder) unexpected(want string) {
	if d.pos == len(d.data) {
		d.fail(io.ErrUnexpectedEOF)
		return
	}
	d.fail(fmt.Errorf("want %s, found an item that starts with 0x%02x", want, d.peek()))
}

var majorNames = [...]string{"an unsigned integer", "a negative integer", "bytes", "a string", "an array", "a map", "a tag"}

// head reads a head of the given major type and returns its number.
func (d *decoder) head(major byte) uint64 {
	info := d.peek() ^ major
	if info > follows8 || d.pos == len(d.data) {
		d.unexpected(majorNames[major>>5])
		return 0
	}
	d.pos++
	if info < follows1 {
		return uint64(info)
	}
	return d.bigEndian(1 << (info - follows1))
}

func (d *decoder) bigEndian(size int) (n uint64) {
	if size > len(d.data)-d.pos {
		d.fail(io.ErrUnexpectedEOF)
		return 0
	}
	for _, b := range d.data[d.pos : d.pos+size] {
		n = n<<8 | uint64(b)
	}
	d.pos += size
	return n
}

// length reads a head that counts bytes or items. Each takes a byte at least, so a damaged
// count fails here, before memory is set aside for it.
func (d *decoder) length(major byte) int {
	n := d.head(major)
	if n > uint64(len(d.data)-d.pos) {
		d.fail(io.ErrUnexpectedEOF)
		return 0
	}
	return int(n)
}

// view reads a text or byte string without copying it.
func (d *decoder) view(major byte) []byte {
	n := d.length(major)
	d.pos += n
	return d.data[d.pos-n : d.pos]
}

func (d *decoder) signed(bits uintptr) int64 {
	var n uint64
	var sign int64
	if d.peek()&majorMask == majorNegInt {
		n, sign = d.head(majorNegInt), -1
	} else {
		n = d.head(majorUint)
	}
	if n>>(bits-1) != 0 {
		d.fail(fmt.Errorf("the number does not fit in an int%d", bits))
	}
	return int64(n) ^ sign
}

func (d *decoder) unsigned(bits uintptr) uint64 {
	n := d.head(majorUint)
	if n>>bits != 0 {
		d.fail(fmt.Errorf("%d does not fit in a uint%d", n, bits))
	}
	return n
}

// item has the library read the next item into v.
func (d *decoder) item(v any) {
	rest, err := library.UnmarshalFirst(d.data[d.pos:], v)
	if err != nil {
		d.fail(err)
		return
	}
	d.pos = len(d.data) - len(rest)
}
