package engine

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/millrace/millrace/internal/engine/raw"
)

// Position says where a record came from. Its text is worked out only when someone asks, which may be slow.
type Position struct {
	Name  func(index int) string // nil if the position is not known
	Index int
}

func (p Position) String() string {
	if p.Name == nil {
		return ""
	}
	return p.Name(p.Index)
}

// Trace leads from the records of the chunk that a task is handing on back to their source.
//
// It costs a few stores for each chunk, and nothing for each record: an operator only notes how to work a
// position out while its input chunk is still there. A trace knows its records by their addresses, so it
// says nothing about those that an operator without a trace has made.
type Trace struct {
	records  raw.Column
	position func(i int) Position
}

// Trace returns the trace of the chunk that t is handing on.
func (t *Task) Trace() Trace { return t.trace }

// SetTrace says how to find the position of each record of a chunk that t is about to hand on.
func (t *Task) SetTrace(typ *raw.Type, chunk raw.Slice, position func(i int) Position) {
	t.trace = Trace{typ.Column(chunk, 0), position}
}

// Of returns the position of a record in its source, or else its key if it has one.
func (tr Trace) Of(typ *raw.Type, record raw.Ref) Position {
	if i, traced := tr.records.IndexOf(record); traced {
		if found := tr.position(i); found.Name != nil {
			return found
		}
	}
	if hasFields(typ.Go, "Key", "Value") {
		return keyPosition(typ.Field("Key").Type, record)
	}
	return Position{}
}

func hasFields(t reflect.Type, names ...string) bool {
	if t.Kind() != reflect.Struct || t.NumField() != len(names) {
		return false
	}
	for i, name := range names {
		if t.Field(i).Name != name {
			return false
		}
	}
	return true
}

func keyPosition(typ *raw.Type, key raw.Ref) Position {
	value := typ.Any(key)
	return Position{Name: func(int) string { return "key " + Quote(value) }}
}

// Without returns the positions of what is left of a chunk once the records at some indexes, which are in
// order, have been taken out.
func (tr Trace) Without(typ *raw.Type, chunk raw.Slice, removed []int) func(i int) Position {
	return func(i int) Position {
		for _, gone := range removed {
			if gone <= i {
				i++
			}
		}
		return tr.Of(typ, typ.At(chunk, i))
	}
}

// Quote returns a value as an error shows it: on one line, and cut short if it is long.
func Quote(value any) string {
	const longest = 200
	text := fmt.Sprintf("%+v", value)
	if len(text) > longest {
		return fmt.Sprintf("%q...", text[:longest])
	}
	return fmt.Sprintf("%q", text)
}

// Describe names a record in an error.
func Describe(typ *raw.Type, record raw.Ref, at Position) string {
	// A record in event time lies in a struct with its time, and that perhaps in a pair.
	for inner, value := typ, record; hasFields(inner.Go, "Key", "Value") || hasFields(inner.Go, "_", "At", "Value"); {
		timed := inner.Go.Field(1).Name == "At"
		field := inner.Field("Value")
		inner, value = field.Type, field.In(value)
		if timed {
			typ, record = inner, value
			break
		}
	}
	text := "the record " + Quote(typ.Any(record))
	if where := at.String(); where != "" {
		return where + ", " + text
	}
	return text
}

// Retraceable says that d can be scanned again with no effect, to learn where its records came from.
func Retraceable(d *Data, can bool) *Data {
	d.retraceable = can
	return d
}

// IsRetraceable reports whether d is such a collection.
func (d *Data) IsRetraceable() bool { return d.retraceable }

// Retracing reports whether t scans records a second time, and so must leave no mark.
func (t *Task) Retracing() bool { return t.retracing }

// positions scans a partition again, and returns the position of each record, or of as many as it could reach.
func (d *Data) positions(ctx context.Context, op *Op, p int) (all []Position) {
	d.env.run(ctx, op, func(error) {}, func(t *Task) error {
		t.retracing = true
		return d.scan(t, p, func(chunk raw.Slice) error {
			for i := range chunk.Len {
				all = append(all, t.trace.Of(d.Type, d.Type.At(chunk, i)))
			}
			return nil
		})
	})
	return all
}

// Positions returns where each of rows came from. They are what [CollectHere] has returned for d.
func Positions(ctx context.Context, op *Op, d *Data, rows raw.Slice) func(i int) Position {
	var all []Position
	for p, home := range d.homes {
		if d.retraceable && d.env.Here(home) {
			all = append(all, d.positions(ctx, op, p)...)
		}
	}
	return func(i int) Position {
		if len(all) == rows.Len && all[i].Name != nil {
			return all[i]
		}
		return Trace{}.Of(d.Type, d.Type.At(rows, i))
	}
}

// traceCache has the stored copy of d lead back to d's source, by way of a second scan of d.
func traceCache(op *Op, stored, d *Data) {
	known, scan := make([]struct {
		sync.Once
		positions []Position
	}, len(d.homes)), stored.scan
	stored.retraceable = true
	stored.scan = func(t *Task, p int, emit Emit) error {
		own, first, next := &known[p], 0, 0
		position := func(i int) Position {
			own.Do(func() { own.positions = d.positions(t.Context, op, p) })
			if first+i >= len(own.positions) {
				return Position{}
			}
			return own.positions[first+i]
		}
		return scan(t, p, func(chunk raw.Slice) error {
			first, next = next, next+chunk.Len
			t.SetTrace(d.Type, chunk, position)
			return emit(chunk)
		})
	}
}
