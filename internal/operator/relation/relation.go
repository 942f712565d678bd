// Package relation holds the operators on tables. Package dstream/table gives them their types, and
// documents what they do.
//
// A table's vertex puts out deltas: one for each key whose row a batch has changed, with the row before and
// after, in the partition of that key. Its operator is a [reader] too, so a later operator looks rows up
// there and keeps no copy of them. A row that is stored is replaced, and never changed in place.
package relation

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/engine/table"
	"github.com/millrace/millrace/internal/graph"
)

// Table is a table's place in the graph.
type Table struct {
	vertex *graph.Vertex
	filed  *graph.Vertex // the vertex that takes the user's name
	shape
}

// Rename names the table's operator.
func (t *Table) Rename(name string) { t.filed.Rename(name) }

// Operator returns the vertex that takes the table's policy.
func (t *Table) Operator() *graph.Vertex { return t.filed }

func addTable(spec graph.Spec, s shape) *Table {
	spec.Type = s.delta
	v := graph.Add(spec)
	return &Table{vertex: v, filed: v, shape: s}
}

// reader is the operator of a table. Its methods show the rows after the running batch, once that batch's
// deltas are prepared. One goroutine may use a partition at a time.
type reader interface {
	// find fills in rows, which are zero optionals, for keys that belong to partition p.
	find(p int, keys raw.Column, rows raw.Slice)
	// keys returns the keys of partition p that may have a row, in an order that a replay repeats.
	keys(p int) raw.Slice
	// pages returns a function that gives some more keys of partition p with their optional rows, in any order, and
	// says whether any may be left. The table must not change until none is.
	pages(p int) func() (keys, rows raw.Slice, more bool)
	// born returns the time of the batch in which the youngest state behind the table began.
	born() graph.Time
}

// optional describes a type with the layout of a record.Optional.
type optional struct {
	*raw.Type
	value   *raw.Type
	validAt uintptr
}

func optionalOf(value *raw.Type) optional {
	typ := raw.TupleOf(raw.Field{Name: "Value", Type: value}, raw.Field{Name: "Valid", Type: raw.TypeFor[bool]()})
	return optional{typ, value, typ.Field("Valid").Offset}
}

func (o optional) valid(r raw.Ref) *bool { return raw.At[bool](r.Add(o.validAt)) }

// get returns the value in r, or nil.
func (o optional) get(r raw.Ref) raw.Ref {
	if !*o.valid(r) {
		return raw.Ref{}
	}
	return r
}

// set puts a value into r, which is zero, unless the value is nil.
func (o optional) set(r, value raw.Ref) {
	if !value.IsNil() {
		o.value.Move(r, value)
		*o.valid(r) = true
	}
}

// shape describes the keys, rows and deltas of a table.
type shape struct {
	key      *table.Key
	row      optional
	delta    *raw.Type // it begins with the key
	old, new raw.Field // optional rows in a delta
	equal    equality  // of rows
}

func shapeOf(key *table.Key, row *raw.Type) shape {
	s := shape{key: key, row: optionalOf(row), equal: equalityOf(row.Go)}
	s.delta = raw.StructOf(raw.Field{Name: "Key", Type: key.Type}, raw.Field{Name: "Old", Type: s.row.Type}, raw.Field{Name: "New", Type: s.row.Type})
	s.old, s.new = s.delta.Field("Old"), s.delta.Field("New")
	return s
}

// rowsOf returns the rows of a delta. One that does not exist is nil.
func (s *shape) rowsOf(delta raw.Ref) (before, after raw.Ref) {
	return s.row.get(s.old.In(delta)), s.row.get(s.new.In(delta))
}

// differ reports whether two rows, of which either may be nil, are not the same.
func (s *shape) differ(a, b raw.Ref) bool {
	if a.IsNil() || b.IsNil() {
		return a.IsNil() != b.IsNil()
	}
	return !s.equal(a, b)
}

// emit puts out the delta of a key, if its row has changed.
func (s *shape) emit(out *engine.Emitter, key, before, after raw.Ref) {
	if !s.differ(before, after) {
		return
	}
	out.About(key)
	delta := out.Add()
	s.key.Move(delta, key)
	s.row.set(s.old.In(delta), before)
	s.row.set(s.new.In(delta), after)
}

// whole returns all rows of a table as the deltas of their insertion. ready brings the table up to date.
func (s *shape) whole(c *graph.Context, of reader, ready func(context.Context) error) *engine.Data {
	return engine.KeyedStage(c.Op, c.Env, s.key, s.delta, func(ctx context.Context, parts []engine.Buffer) error {
		if err := ready(ctx); err != nil {
			return err
		}
		return c.EachPart(ctx, func(p int) {
			keys := of.keys(p)
			rows := s.row.Make(keys.Len)
			of.find(p, s.key.Column(keys, 0), rows)
			for i := range keys.Len {
				if row := s.row.get(s.row.At(rows, i)); !row.IsNil() {
					delta := parts[p].Add()
					s.key.Move(delta, s.key.At(keys, i))
					s.row.set(s.new.In(delta), row)
				}
			}
		})
	})
}

// Keyer is a user's function that gives a key to a record of a stream, or to a row of a table.
type Keyer struct {
	Key *table.Key
	// Of sets the key at to. For a record of a stream, rowKey is nil.
	Of func(to, rowKey, row raw.Ref)
	F  any
}

// try calls the function, and drops the key.
func (k Keyer) try(rowKey, row raw.Ref) { k.Of(k.Key.New(), rowKey, row) }
