package cdc

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/millrace/millrace/dstream"
)

// Table returns the changes to a table, in the order in which they committed. Call it once for each table,
// before the job starts. The name is written as in SQL, such as orders or shop."Orders".
//
// R is a struct. Each exported field takes the column that its db tag names, or else the one with the
// field's name, apart from letter case and underscores. The tag db:"-" leaves a field out. A field has any
// type that pgx can scan the column into, such as a pointer for a column with nulls. Columns without a
// field are ignored, but R must have those of the key, unless the table has REPLICA IDENTITY FULL.
func Table[R any](db *Database, name string) *dstream.DStream[Change[R]] {
	index := db.source.add(name, reflect.TypeFor[R](), func(h header) (r record, row, old any) {
		c := &Change[R]{Op: h.Op, KeyOnly: h.KeyOnly, Snapshot: h.Snapshot, Time: h.Time, Position: h.Position}
		return record{position: &c.Position, change: c}, &c.Row, &c.Old
	})
	return dstream.FlatMapAppend(db.records, func(changes []Change[R], r record) []Change[R] {
		if r.table != index {
			return changes
		}
		return append(changes, *r.change.(*Change[R]))
	})
}

// table is what the program wants of one table.
type table struct {
	name   string
	row    reflect.Type
	fields []field
	// blank returns a change with empty rows, and pointers to them.
	blank func(header) (r record, row, old any)
}

// field is a field of a row's struct, or of one that it embeds.
type field struct {
	name, tag string
	index     []int
}

func (f field) takes(column string) bool {
	if f.tag != "" {
		return f.tag == column
	}
	return strings.EqualFold(strings.ReplaceAll(f.name, "_", ""), strings.ReplaceAll(column, "_", ""))
}

func (s *source) add(name string, row reflect.Type, blank func(header) (record, any, any)) (index int) {
	t := table{name: name, row: row, blank: blank}
	if row.Kind() == reflect.Struct {
		t.fields = fieldsOf(row, nil)
	}
	if len(t.fields) == 0 {
		s.fault = errors.Join(s.fault, fmt.Errorf("table %s: its rows have the type %v; use a struct with an exported field for each column", name, row))
	}
	s.tables = append(s.tables, t)
	return len(s.tables) - 1
}

func fieldsOf(row reflect.Type, outer []int) (fields []field) {
	for f := range row.Fields() {
		tag, _, _ := strings.Cut(f.Tag.Get("db"), ",")
		index := slices.Concat(outer, f.Index)
		switch {
		case tag == "-":
		case f.Anonymous && f.Type.Kind() == reflect.Struct && tag == "":
			fields = append(fields, fieldsOf(f.Type, index)...)
		case f.IsExported():
			fields = append(fields, field{f.Name, tag, index})
		}
	}
	return fields
}
