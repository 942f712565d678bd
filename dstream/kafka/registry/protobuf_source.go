package registry

import (
	"fmt"
	"slices"
	"strings"

	syntax "github.com/emicklei/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// place is where a message is in its file, and in each message that encloses it. Some clients count only
// declared messages. Others go by descriptors, in which each map field has one too.
type place struct{ declared, described []int }

// findMessage returns nil if the file does not declare the message.
func findMessage(file *syntax.Proto, name protoreflect.FullName) (message *syntax.Message, at place) {
	path, elements := string(name), file.Elements
	for _, element := range elements {
		if pkg, ok := element.(*syntax.Package); ok {
			path, ok = strings.CutPrefix(path, pkg.Name+".")
			if !ok {
				return nil, at
			}
		}
	}
	for part := range strings.SplitSeq(path, ".") {
		var messages, maps int
		message, messages, maps = findAmong(elements, part)
		if message == nil {
			return nil, at
		}
		at = place{append(at.declared, messages), append(at.described, messages+maps)}
		elements = message.Elements
	}
	return message, at
}

// findAmong also counts the messages and map fields before the one that it finds.
func findAmong(elements []syntax.Visitee, name string) (found *syntax.Message, messages, maps int) {
	for _, element := range elements {
		switch e := element.(type) {
		case *syntax.MapField:
			maps++
		case *syntax.Message:
			if e.IsExtend {
				continue
			}
			if e.Name == name {
				return e, messages, maps
			}
			messages++
		}
	}
	return nil, 0, 0
}

// direction says whether the program reads or writes data of a file's schema.
type direction bool

const (
	reading direction = false
	writing direction = true
)

// wider has, for some types, another that reads all their values.
var wider = map[string]string{"int32": "int64", "uint32": "uint64", "sint32": "sint64", "string": "bytes"}

// keeps reports whether every value of a field survives the way between its type in the file and in the program.
func (d direction) keeps(declared, own string) bool {
	from, to := declared, own
	if d == writing {
		from, to = own, declared
	}
	element := strings.TrimPrefix(from, "repeated ")
	return from == to || repeatedIf(element != from, wider[element]) == to
}

// sameFields refuses what Protobuf's decoder lets pass: it reads a field of another type as absent, or as
// another number. It checks own and the messages within it, as far as the file declares them.
func sameFields(file *syntax.Proto, own protoreflect.MessageDescriptor, way direction, seen map[protoreflect.FullName]bool) error {
	message, _ := findMessage(file, own.FullName())
	if message == nil || seen[own.FullName()] {
		return nil
	}
	seen[own.FullName()] = true
	for _, declared := range declaredFields(message.Elements) {
		field := own.Fields().ByNumber(protoreflect.FieldNumber(declared.number))
		if field == nil {
			continue
		}
		want := typeOf(field)
		if !way.keeps(declared.kind, want) {
			return fmt.Errorf("field %d of %s is %s, and the program's is %s", declared.number, own.FullName(), declared.kind, want)
		}
		if field.IsMap() {
			field = field.MapValue()
		}
		if field.Message() == nil {
			continue
		}
		if err := sameFields(file, field.Message(), way, seen); err != nil {
			return err
		}
	}
	return nil
}

// declaredField has its type as the source spells it, less any package and enclosing messages.
type declaredField struct {
	number int
	kind   string
}

func declaredFields(elements []syntax.Visitee) (fields []declaredField) {
	for _, element := range elements {
		switch e := element.(type) {
		case *syntax.NormalField:
			fields = append(fields, declaredField{e.Sequence, repeatedIf(e.Repeated, shortName(e.Type))})
		case *syntax.MapField:
			fields = append(fields, declaredField{e.Sequence, mapOf(e.KeyType, shortName(e.Type))})
		case *syntax.OneOfField:
			fields = append(fields, declaredField{e.Sequence, shortName(e.Type)})
		case *syntax.Oneof:
			fields = slices.Concat(fields, declaredFields(e.Elements))
		}
	}
	return fields
}

// typeOf spells a field's type as declaredFields does.
func typeOf(field protoreflect.FieldDescriptor) string {
	switch {
	case field.IsMap():
		return mapOf(typeOf(field.MapKey()), typeOf(field.MapValue()))
	case field.Message() != nil:
		return repeatedIf(field.IsList(), string(field.Message().Name()))
	case field.Enum() != nil:
		return repeatedIf(field.IsList(), string(field.Enum().Name()))
	}
	return repeatedIf(field.IsList(), field.Kind().String())
}

func mapOf(key, value string) string { return "map<" + key + ", " + value + ">" }

func repeatedIf(repeated bool, kind string) string {
	if repeated {
		return "repeated " + kind
	}
	return kind
}
