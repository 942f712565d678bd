package codec

import "github.com/millrace/millrace/internal/engine/raw"

// Codec is a [Coder] for a caller that knows the type.
type Codec[T any] struct{ coder *Coder }

// For is [Of] for the type T.
func For[T any]() (*Codec[T], error) {
	coder, err := Of(raw.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return &Codec[T]{coder}, nil
}

// Schema is [Coder.Schema].
func (c *Codec[T]) Schema() string { return c.coder.schema }

// Append appends the encoding of *v to dst. On an error it returns dst as it was.
func (c *Codec[T]) Append(dst []byte, v *T) ([]byte, error) {
	return c.coder.AppendOne(dst, raw.RefOf(v))
}

// AppendSlice is Append for values as one array.
func (c *Codec[T]) AppendSlice(dst []byte, values []T) ([]byte, error) {
	out, err := c.coder.Append(AppendArrayHead(dst, len(values)), c.coder.typ.Column(raw.Erase(values), 0))
	if err != nil {
		return dst, err
	}
	return out, nil
}

// Decode is [Coder.Decode].
func (c *Codec[T]) Decode(data []byte, v *T) error { return c.coder.Decode(data, raw.RefOf(v)) }

// DecodeSlice reads what AppendSlice wrote.
func (c *Codec[T]) DecodeSlice(data []byte) ([]T, error) {
	values, err := c.coder.DecodeArray(data)
	if err != nil {
		return nil, err
	}
	return raw.As[T](values), nil
}
