package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	syntax "github.com/emicklei/proto"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Protobuf returns a codec for T, which is a pointer to a generated message. It reads only data whose
// schema gives the message the same full name, and its fields the same types or narrower ones.
//
// source is the text of the .proto file, to write with. If it is empty, each subject's latest schema is
// used and none is registered, which also suits a file that imports others of your own.
func Protobuf[T proto.Message](r *Registry, source string) (*Codec[T], error) {
	var none T
	if any(none) == nil {
		return nil, errors.New("registry: the type is an interface; give a pointer to a generated message")
	}
	f := protobufFormat{
		message: none.ProtoReflect().Type(),
		get:     func(value any) proto.Message { return *value.(*T) },
		set:     func(value any, m proto.Message) { *value.(*T) = m.(T) },
	}
	schema := sr.Schema{Type: sr.TypeProtobuf, Schema: source}
	if source != "" {
		if _, err := f.index(schema); err != nil {
			return nil, fmt.Errorf("registry: the Protobuf source: %w", err)
		}
	}
	return &Codec[T]{&codec{registry: r, schema: schema, format: f}}, nil
}

type protobufFormat struct {
	message protoreflect.MessageType
	get     func(value any) proto.Message
	set     func(value any, m proto.Message)
}

// locate returns the places of the codec's message in a .proto file, if the two agree on their fields.
func (f protobufFormat) locate(source string, way direction) (place, error) {
	file, err := syntax.NewParser(strings.NewReader(source)).Parse()
	if err != nil {
		return place{}, err
	}
	own := f.message.Descriptor()
	message, at := findMessage(file, own.FullName())
	if message == nil {
		return place{}, fmt.Errorf("it has no message %s", own.FullName())
	}
	return at, sameFields(file, own, way, map[protoreflect.FullName]bool{})
}

func (f protobufFormat) reader(w writer) (func([]byte, any) error, error) {
	at, err := f.locate(w.Schema.Schema, reading)
	if err != nil {
		return nil, err
	}
	return func(data []byte, value any) error {
		index, rest, err := wire.DecodeIndex(data, 0)
		if err != nil {
			return fmt.Errorf("its message index: %w", err)
		}
		if !slices.Equal(index, at.declared) && !slices.Equal(index, at.described) {
			return fmt.Errorf("it is message %v of the schema, and %s is message %v", index, f.message.Descriptor().FullName(), at.declared)
		}
		m := f.message.New().Interface()
		if err := proto.Unmarshal(rest, m); err != nil {
			return err
		}
		f.set(value, m)
		return nil
	}, nil
}

func (f protobufFormat) index(schema sr.Schema) ([]int, error) {
	at, err := f.locate(schema.Schema, writing)
	return at.declared, err
}

func (f protobufFormat) append(dst []byte, value any) ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, f.get(value)) // equal keys must go to one partition
}
