package postgres

import (
	"bytes"
	"context"
	"database/sql/driver"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

const (
	// firstUserOID is the lowest OID of a type that is not built in.
	firstUserOID = 16384
	// convertBytes is about how much text is sent to be converted at a time.
	convertBytes = 1 << 20
)

// foreign reports whether pgx lacks the binary form of a column's type. Its COPY would send the form of
// the value's own type, which the server takes for the column's if the length fits.
func foreign(types *pgtype.Map, column pgconn.FieldDescription) bool {
	known, ok := types.TypeForOID(column.DataTypeOID)
	return !ok || !known.Codec.FormatSupported(pgtype.BinaryFormatCode)
}

// copyColumn gathers one column's values in binary form. Those that pgx can give only as text are
// converted by the server, as parameters would be.
type copyColumn struct {
	pgconn.FieldDescription
	types   *pgtype.Map
	foreign bool
	cells   [][]byte         // nil for a null, and for a value that is still in texts
	texts   map[string][]int // the rows that have each text
}

func (c *copyColumn) add(value any) error {
	cell, ok := c.binaryForm(value)
	if !ok {
		text, err := c.textForm(value)
		if err != nil {
			return err
		}
		if text != nil {
			c.texts[string(text)] = append(c.texts[string(text)], len(c.cells))
		}
	}
	c.cells = append(c.cells, cell)
	return nil
}

func (c *copyColumn) binaryForm(value any) (cell []byte, ok bool) {
	if !c.foreign {
		cell, err := c.types.Encode(c.DataTypeOID, pgtype.BinaryFormatCode, value, []byte{})
		return cell, err == nil
	}
	// This is how extensions' libraries hand over values, such as a geometry.
	if c.DataTypeOID >= firstUserOID {
		return asBytes(value)
	}
	return nil, false
}

func (c *copyColumn) textForm(value any) ([]byte, error) {
	if text, ok := asBytes(value); ok && c.foreign {
		return text, nil
	}
	return c.types.Encode(c.DataTypeOID, pgtype.TextFormatCode, value, []byte{})
}

// asBytes returns a copy of a value that is a []byte, or stands for one.
func asBytes(value any) ([]byte, bool) {
	plain, err := driver.DefaultParameterConverter.ConvertValue(value)
	data, ok := plain.([]byte)
	return slices.Clone(data), ok && err == nil
}

// convert fills the cells whose values are in texts.
func (c *copyColumn) convert(ctx context.Context, conn *pgconn.PgConn) error {
	if len(c.texts) == 0 {
		return nil
	}
	named := conn.ExecParams(ctx, fmt.Sprintf(`select format_type(%d, -1)`, c.DataTypeOID), nil, nil, nil, nil).Read()
	if named.Err != nil {
		return named.Err
	}
	query := fmt.Sprintf(`select v::%s from unnest($1::text[]) with ordinality as u(v, i) order by i`, named.Rows[0][0])
	var chunk []string
	size, left := 0, len(c.texts)
	for text := range c.texts {
		chunk, size, left = append(chunk, text), size+len(text), left-1
		if size < convertBytes && left > 0 {
			continue
		}
		if err := c.convertChunk(ctx, conn, query, chunk); err != nil {
			return err
		}
		chunk, size = chunk[:0], 0
	}
	return nil
}

func (c *copyColumn) convertChunk(ctx context.Context, conn *pgconn.PgConn, query string, texts []string) error {
	inBinary := []int16{pgtype.BinaryFormatCode}
	array, err := c.types.Encode(pgtype.TextArrayOID, pgtype.BinaryFormatCode, texts, nil)
	if err != nil {
		return err
	}
	converted := conn.ExecParams(ctx, query, [][]byte{array}, nil, inBinary, inBinary).Read()
	for i, row := range converted.Rows {
		for _, at := range c.texts[texts[i]] {
			c.cells[at] = row[0]
		}
	}
	return converted.Err
}

// copyForeign is COPY into a table of which some columns are [foreign].
func (c copier) copyForeign(ctx context.Context, conn *pgconn.PgConn, types *pgtype.Map, fields []pgconn.FieldDescription, rows rowSource) error {
	columns := make([]copyColumn, len(fields))
	for i, field := range fields {
		columns[i] = copyColumn{FieldDescription: field, types: types, foreign: foreign(types, field), texts: map[string][]int{}}
	}
	for n := range rows.count {
		values, err := rows.at(n)
		if err != nil {
			return err
		}
		for i, value := range values {
			if err := columns[i].add(value); err != nil {
				return fmt.Errorf("column %s: %w", quote(fields[i].Name), err)
			}
		}
	}
	for i := range columns {
		if err := columns[i].convert(ctx, conn); err != nil {
			return fmt.Errorf("column %s: %w", quote(fields[i].Name), err)
		}
	}
	statement := fmt.Sprintf("copy %s (%s) from stdin binary", c.table.Sanitize(), quoteAll(c.columns))
	_, err := conn.CopyFrom(ctx, bytes.NewReader(copyData(columns, rows.count)), statement)
	return err
}

// copyData lays the cells out in COPY's binary format.
func copyData(columns []copyColumn, rows int) []byte {
	const header, null = "PGCOPY\n\377\r\n\000" + "\000\000\000\000" + "\000\000\000\000", 0xffffffff
	data := []byte(header)
	for n := range rows {
		data = binary.BigEndian.AppendUint16(data, uint16(len(columns)))
		for i := range columns {
			cell := columns[i].cells[n]
			length := uint32(len(cell))
			if cell == nil {
				length = null
			}
			data = append(binary.BigEndian.AppendUint32(data, length), cell...)
		}
	}
	return data
}
