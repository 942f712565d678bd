package cdc

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace/millrace/dstream"
)

// cell is one value of a row, as text.
type cell = pglogrepl.TupleDataColumn

// decoder makes the changes of one table from rows whose columns come in a given order.
type decoder struct {
	table
	index   int
	types   *pgtype.Map
	readers []reader // one for each field
	keyOnly bool
	// keyParts are set for a mirror.
	keyParts []keyPart
}

// reader fills one field.
type reader struct {
	column
	at   int  // the column's place in a row
	key  bool // the column is part of the old row
	plan pgtype.ScanPlan
}

// newDecoder returns the decoder of the table with the given index, for rows that have the given columns.
func (s *session) newDecoder(index int, columns []*pglogrepl.RelationMessageColumn) (*decoder, error) {
	d := &decoder{table: s.tables[index], index: index, types: pgtype.NewMap()}
	for _, wanted := range s.shapes[index].Columns {
		at := slices.IndexFunc(columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == wanted.Name })
		if at < 0 {
			return nil, dstream.Permanent(fmt.Errorf("table %s: rows that are still to be read have no column %s; "+
				"run the job as it was before the column came until it has caught up, or %s", d.name, quote(wanted.Name), startAfresh))
		}
		d.readers = append(d.readers, reader{column: wanted, at: at, key: columns[at].Flags&1 != 0})
	}
	var err error
	if d.key != nil {
		d.keyParts, err = d.matchKey(s.shapes[index])
	}
	return d, err
}

// decode returns a change. row and old are nil if the server has not sent them.
func (d *decoder) decode(h header, row, old []*cell) (record, error) {
	hasOld := h.Op == Update || h.Op == Delete
	h.KeyOnly = hasOld && d.keyOnly
	r, to := d.blank(h)
	r.table = d.index
	if hasOld && old == nil { // the key has not changed
		old = row
	}
	for i := range d.readers {
		reader := &d.readers[i]
		if hasOld && reader.key {
			if err := d.scan(i, old[reader.at], to.old); err != nil {
				return r, err
			}
		}
		if row == nil {
			continue
		}
		value := row[reader.at]
		if value.DataType == pglogrepl.TupleDataTypeToast && hasOld && reader.key {
			value = old[reader.at]
		}
		if err := d.scan(i, value, to.row); err != nil {
			return r, err
		}
	}
	if d.key != nil {
		d.copyKey(to.key, to.row)
		d.copyKey(to.oldKey, to.old)
	}
	return r, nil
}

// scan sets field number i of the struct that row points to.
func (d *decoder) scan(i int, value *cell, row any) error {
	reader, field := &d.readers[i], d.fields[i]
	if value.DataType == pglogrepl.TupleDataTypeToast {
		return dstream.Permanent(fmt.Errorf("table %[1]s: an update left the large (TOAST) value in the column %[2]s unchanged, so the server has not "+
			"sent it; remove the field %[3]s, or run ALTER TABLE %[1]s REPLICA IDENTITY FULL and %[4]s", d.name, quote(reader.Name), field.name, startAfresh))
	}
	target := reflect.ValueOf(row).Elem().FieldByIndex(field.index).Addr().Interface()
	if reader.plan == nil {
		reader.plan = d.types.PlanScan(reader.Type, pgtype.TextFormatCode, target)
	}
	if err := reader.plan.Scan(value.Data, target); err != nil {
		return dstream.Permanent(fmt.Errorf("table %s: the field %s cannot take a value of the column %s: %w; "+
			"change the field's type, to a pointer if the column has nulls", d.name, field.name, quote(reader.Name), err))
	}
	return nil
}

// weight is about how much memory a change takes, apart from its values' text.
func (t table) weight() int { return 2*int(t.row.Size()) + 96 }
