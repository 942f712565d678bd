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
	index := db.source.add(table{name: name, row: reflect.TypeFor[R](), blank: func(h header) (record, targets) {
		c := new(changeOf[R](h))
		return record{position: &c.Position, change: c}, targets{row: &c.Row, old: &c.Old}
	}})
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
	key    reflect.Type // nil unless it is a mirror
	fields []field
	// blank returns a change with empty rows, and pointers to them.
	blank func(header) (record, targets)
}

// targets point to the parts of a change that a decoder fills. Only the changes of a mirror have keys.
type targets struct{ row, old, key, oldKey any }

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

func (s *source) add(t table) (index int) {
	if t.row.Kind() == reflect.Struct {
		t.fields = fieldsOf(t.row, nil)
	}
	if len(t.fields) == 0 {
		s.fault = errors.Join(s.fault, fmt.Errorf("table %s: its rows have the type %v; use a struct with an exported field for each column", t.name, t.row))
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
