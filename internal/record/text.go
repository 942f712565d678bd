package record

import (
	"fmt"
	"strconv"
)

// AppendText appends *v as fmt's %v would, without allocating for the common types.
func AppendText[T any](dst []byte, v *T) []byte {
	switch p := any(v).(type) {
	case *string:
		return append(dst, *p...)
	case *int:
		return strconv.AppendInt(dst, int64(*p), 10)
	case *int64:
		return strconv.AppendInt(dst, *p, 10)
	}
	return fmt.Append(dst, *v)
}

// AppendLines appends each record as [AppendText] does, and a newline after it.
func AppendLines[T any](dst []byte, records []T) []byte {
	if p, ok := any(*new(T)).(interface{ appendLines([]byte, []T) []byte }); ok {
		return p.appendLines(dst, records)
	}
	for i := range records {
		dst = append(AppendText(dst, &records[i]), '\n')
	}
	return dst
}

//nolint:unused // AppendLines calls it through an interface
func (Pair[K, V]) appendLines(dst []byte, pairs []Pair[K, V]) []byte {
	for i := range pairs {
		dst = AppendText(append(dst, '('), &pairs[i].Key)
		dst = AppendText(append(dst, ','), &pairs[i].Value)
		dst = append(dst, ')', '\n')
	}
	return dst
}
