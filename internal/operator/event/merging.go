package event

import (
	"fmt"
	"reflect"

	"github.com/millrace/millrace/internal/engine/raw"
)

// selfMerging completes an aggregator whose accumulator is its result.
func (a Aggregator) selfMerging() Aggregator {
	a.merge, a.fault = mergerOf(a.acc.Go, a.acc.Go.String())
	acc := a.acc
	a.result = func(from, into raw.Ref) { acc.Move(into, from) }
	return a
}

// mergerOf returns the method Merge of a type or, for a struct without one, a function that merges each
// field. path names the type in an error.
func mergerOf(t reflect.Type, path string) (func(acc, other raw.Ref), error) {
	pointer := reflect.PointerTo(t)
	method, found := pointer.MethodByName("Merge")
	if found && method.Type == reflect.FuncOf([]reflect.Type{pointer, pointer}, nil, false) {
		held := reflect.New(method.Type)
		held.Elem().Set(method.Func)
		return *raw.At[func(acc, other raw.Ref)](raw.Target(held)), nil // a Ref has the layout of a pointer
	}
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s, of type %v, cannot be merged; use a type from package aggregate, or give it a method Merge(other *%[2]v)", path, t)
	}
	merges, offsets := make([]func(acc, other raw.Ref), t.NumField()), make([]uintptr, t.NumField())
	for i := range merges {
		field := t.Field(i)
		merge, err := mergerOf(field.Type, path+"."+field.Name)
		if err != nil {
			return nil, err
		}
		merges[i], offsets[i] = merge, field.Offset
	}
	return func(acc, other raw.Ref) {
		for i, merge := range merges {
			merge(acc.Add(offsets[i]), other.Add(offsets[i]))
		}
	}, nil
}
