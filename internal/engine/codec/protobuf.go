package codec

import (
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"

	"github.com/millrace/millrace/internal/engine/raw"
)

// A generated Protobuf message is stored as a byte string in Protobuf's own wire format. Its schema is only its
// full name, so it may gain and lose fields by Protobuf's rules, and it keeps those that a program does not know.

var messageType = reflect.TypeFor[proto.Message]()

func messageName(t reflect.Type) string {
	return "protobuf:" + string(reflect.New(t).Interface().(proto.Message).ProtoReflect().Descriptor().FullName())
}

// isGenerated reports whether t is a message's struct. A message that is built at run time has no descriptor
// while it is zero, and so could not be read back.
func isGenerated(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Type.Name() == "MessageState" && reflect.PointerTo(t).Implements(messageType)
}

func (s *shape) messageAt(p raw.Ref) proto.Message {
	return p.Value(s.typ).Addr().Interface().(proto.Message)
}

func (s *shape) encodeMessage(dst []byte, p raw.Ref) ([]byte, error) {
	data, err := proto.MarshalOptions{AllowPartial: true, Deterministic: true}.Marshal(s.messageAt(p))
	if err != nil {
		return nil, fmt.Errorf("%v: %w", s.typ, err)
	}
	return appendBytes(dst, data), nil
}

func (d *decoder) message(s *shape, p raw.Ref) {
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(d.view(majorBytes), s.messageAt(p)); err != nil {
		d.fail(fmt.Errorf("%v: %w", s.typ, err))
	}
}
