package cdc

import (
	"reflect"
	"slices"
	"strings"

	"github.com/millrace/millrace/dstream"
	tables "github.com/millrace/millrace/dstream/table"
)

// Mirror returns a table that has the same rows as one in the database: first those of the snapshot, and then
// as each insert, update, delete and truncate leaves them. Call it in place of [Table], whose rules for the name
// and for R apply.
//
// The rows are filed under the primary key, or under the index that the table's REPLICA IDENTITY names. If that has
// one column, K is the type of its field in R. Otherwise K is a struct with the same fields as R has for those
// columns. Any other K ends the job before a row is read.
//
// Once the snapshot is read, the mirrors of one [Source] together show the database as it was at one moment.
func Mirror[K comparable, R any](db *Database, name string) *tables.Table[K, R] {
	type keyed struct {
		Change[R]
		key, oldKey K
	}
	index := db.source.add(table{
		name: name, row: reflect.TypeFor[R](), key: reflect.TypeFor[K](),
		blank: func(h header) (record, targets) {
			c := &keyed{Change: changeOf[R](h)}
			return record{position: &c.Position, change: c}, targets{row: &c.Row, old: &c.Old, key: &c.key, oldKey: &c.oldKey}
		},
	})
	type change = dstream.Change[K, R]
	return tables.From(dstream.FlatMapAppend(db.records, func(changes []change, r record) []change {
		if r.table != index {
			return changes
		}
		c := r.change.(*keyed)
		if c.Op == Truncate {
			return append(changes, change{Op: dstream.Clear})
		}
		if c.Op == Delete || c.Op == Update && c.oldKey != c.key {
			changes = append(changes, change{Op: dstream.Delete, Key: c.oldKey})
		}
		if c.Op != Delete {
			changes = append(changes, change{Op: dstream.Upsert, Key: c.key, Value: c.Row})
		}
		return changes
	}))
}

// keyPart is one column of a mirror's key.
type keyPart struct {
	field int   // the index in the table's fields
	index []int // of its field in the key's struct, or nil if it is the whole key
}

// matchKey matches the type of a mirror's keys to the columns of s.Key, which all have a field in its rows.
func (t table) matchKey(s shape) (parts []keyPart, err error) {
	var keyFields []field
	if t.key.Kind() == reflect.Struct {
		keyFields = fieldsOf(t.key, nil)
	}
	var wanted []string
	for _, name := range s.Key {
		at := slices.IndexFunc(s.Columns, func(c column) bool { return c.Name == name })
		typ := t.row.FieldByIndex(t.fields[at].index).Type
		if len(s.Key) == 1 {
			if typ != t.key {
				return nil, refuse("its key is the column %s, so the mirror's keys must have the type %v of that field, and not %v", quote(name), typ, t.key)
			}
			return []keyPart{{field: at}}, nil
		}
		wanted = append(wanted, t.fields[at].name+" "+typ.String())
		match := slices.IndexFunc(keyFields, func(f field) bool {
			return f.name == t.fields[at].name && t.key.FieldByIndex(f.index).Type == typ
		})
		if match >= 0 {
			parts = append(parts, keyPart{field: at, index: keyFields[match].index})
		}
	}
	if len(parts) != len(s.Key) || len(keyFields) != len(s.Key) {
		return nil, refuse("its key has %d columns, so the mirror's keys must be a struct{ %s }, and not %v", len(s.Key), strings.Join(wanted, "; "), t.key)
	}
	return parts, nil
}

// copyKey sets the key that key points to from the row that row points to.
func (d *decoder) copyKey(key, row any) {
	to, from := reflect.ValueOf(key).Elem(), reflect.ValueOf(row).Elem()
	for _, part := range d.keyParts {
		target := to
		if part.index != nil {
			target = to.FieldByIndex(part.index)
		}
		target.Set(from.FieldByIndex(d.fields[part.field].index))
	}
}
