package record

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Lines returns a function that appends each record as fmt's %v would, and a newline after it.
// It does not allocate for strings, integers and pairs of those.
func Lines(t *raw.Type) func(dst []byte, records raw.Slice) []byte {
	appendText := textOf(t)
	return func(dst []byte, records raw.Slice) []byte {
		for i := range records.Len {
			dst = append(appendText(dst, t.At(records, i)), '\n')
		}
		return dst
	}
}

func textOf(t *raw.Type) func(dst []byte, v raw.Ref) []byte {
	switch {
	case t == raw.TypeFor[string]():
		return func(dst []byte, v raw.Ref) []byte { return append(dst, *raw.At[string](v)...) }
	case t == raw.TypeFor[int]():
		return func(dst []byte, v raw.Ref) []byte { return strconv.AppendInt(dst, int64(*raw.At[int](v)), 10) }
	case t == raw.TypeFor[int64]():
		return func(dst []byte, v raw.Ref) []byte { return strconv.AppendInt(dst, *raw.At[int64](v), 10) }
	case t.Go.PkgPath() == reflect.TypeFor[Pair[int, int]]().PkgPath() && strings.HasPrefix(t.Go.Name(), "Pair["):
		value := t.Field("Value")
		appendKey, appendValue := textOf(t.Field("Key").Type), textOf(value.Type)
		return func(dst []byte, v raw.Ref) []byte {
			dst = appendKey(append(dst, '('), v)
			return append(appendValue(append(dst, ','), value.In(v)), ')')
		}
	}
	return func(dst []byte, v raw.Ref) []byte { return fmt.Append(dst, t.Any(v)) }
}
