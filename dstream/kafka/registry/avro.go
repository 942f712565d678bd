package registry

import (
	"fmt"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
)

// Avro returns a codec that writes with a schema, and reads whatever Avro's rules resolve to it: fields
// that it lacks are passed over, and those that the data lacks get their defaults. The schema is JSON
// that refers to no other. If it is empty, it is derived from T, which must then be a struct
// with the name of the data's record.
//
// Fields are matched by their `avro` tag or their name, as github.com/twmb/avro describes.
func Avro[T any](r *Registry, schema string) (*Codec[T], error) {
	var own *avro.Schema
	var err error
	if schema == "" {
		own, err = avro.SchemaFor[T]()
	} else {
		own, err = avro.Parse(schema)
	}
	if err != nil {
		return nil, fmt.Errorf("registry: the Avro schema: %w", err)
	}
	f := avroFormat{own: own, derived: schema == ""}
	return &Codec[T]{&codec{registry: r, schema: sr.Schema{Type: sr.TypeAvro, Schema: own.String()}, format: f}}, nil
}

type avroFormat struct {
	own     *avro.Schema
	derived bool // from the Go type
}

func (f avroFormat) reader(w writer) (func([]byte, any) error, error) {
	var named avro.SchemaCache
	for _, needed := range w.needs {
		if _, err := named.Parse(needed); err != nil {
			return nil, fmt.Errorf("a schema that it refers to: %w", err)
		}
	}
	written, err := named.Parse(w.Schema.Schema)
	if err != nil {
		return nil, err
	}
	resolved, err := avro.Resolve(written, f.own)
	if err != nil {
		return nil, fmt.Errorf("the codec's schema cannot read it: %w", err)
	}
	if err := f.sameUnits(written.Root().ExpandReferences(), f.own.Root().ExpandReferences(), "the value"); err != nil {
		return nil, err
	}
	return func(data []byte, value any) error {
		rest, err := resolved.Decode(data, value)
		if err == nil && len(rest) > 0 {
			return fmt.Errorf("%d bytes are left over", len(rest))
		}
		return err
	}, nil
}

func (avroFormat) index(sr.Schema) ([]int, error) { return nil, nil }

func (f avroFormat) append(dst []byte, value any) ([]byte, error) {
	return f.own.AppendEncode(dst, value)
}
