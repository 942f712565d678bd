package codec

import (
	"fmt"
	"slices"
)

// Compatible returns nil if data written under the schema stored decodes whole into a type
// whose schema is current. Struct fields may have been added or reordered (under toarray, only
// added at the end) and integers widened. Otherwise the error names the first difference.
func Compatible(stored, current string) error {
	was, err := parseSchema(stored)
	if err != nil {
		return err
	}
	now, err := parseSchema(current)
	if err != nil {
		return err
	}
	return comparison{}.compare(was, now, "value")
}

// comparison holds the pairs already met, so that recursive shapes end.
type comparison map[[2]*shape]bool

func (c comparison) compare(was, now *shape, path string) error {
	if c[[2]*shape{was, now}] {
		return nil
	}
	c[[2]*shape{was, now}] = true
	if was.kind != now.kind || was.length != now.length || !holds(was.name, now.name) {
		return fmt.Errorf("%s was stored as %v and is now %v", path, was, now)
	}
	if was.key != nil {
		if err := c.compare(was.key, now.key, path+"[key]"); err != nil {
			return err
		}
	}
	switch {
	case was.kind == kindPointer:
		return c.compare(was.elem, now.elem, path)
	case was.elem != nil:
		return c.compare(was.elem, now.elem, path+"[]")
	default:
		return c.compareFields(was, now, path)
	}
}

func (c comparison) compareFields(was, now *shape, path string) error {
	for i, f := range was.fields {
		at := path + "." + f.name
		j := slices.IndexFunc(now.fields, func(other field) bool { return other.name == f.name })
		if j < 0 {
			return fmt.Errorf("%s was stored as %v and is missing from %v", at, f.shape, now)
		}
		if was.kind == kindTuple && i != j {
			return fmt.Errorf("%s is stored by position (toarray) and has moved: %v is now %v", at, was, now)
		}
		if err := c.compare(f.shape, now.fields[j].shape, at); err != nil {
			return err
		}
	}
	return nil
}

// integers gives the value bits of each integer type. An int counts as 64 bits wide; on a
// 32-bit machine, decoding refuses a number that does not fit.
var integers = map[string]struct {
	bits   int
	signed bool
}{
	"int8": {7, true}, "int16": {15, true}, "int32": {31, true}, "int64": {63, true}, "int": {63, true},
	"uint8": {8, false}, "uint16": {16, false}, "uint32": {32, false},
	"uint64": {64, false}, "uint": {64, false}, "uintptr": {64, false},
}

// holds reports whether every value of the type named was is also one of now.
func holds(was, now string) bool {
	from, wasInteger := integers[was]
	to, isInteger := integers[now]
	if !wasInteger || !isInteger {
		return was == now
	}
	return from.bits <= to.bits && (to.signed || !from.signed)
}
