// Package csv is the lake's format of comma-separated values, with a header.
//
// Begin with [Format]. Columns are a struct's fields, named and converted as github.com/jszwec/csvutil
// does it: by a tag such as `csv:"unit_price"`, and with encoding.TextMarshaler for types of their own.
package csv

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"reflect"
	"strconv"
	"strings"

	"github.com/jszwec/csvutil"

	"github.com/millrace/millrace/dstream/lake"
)

// Format returns the format of CSV files whose rows are the struct T.
//
// It reads files as people save them: with commas, semicolons, tabs or bars, a byte order mark, a title
// above the header, and empty rows. The header names the columns in any order and letter case. It must
// have every field that is neither a pointer nor tagged omitempty, and may have more.
//
// It writes commas and LF. Text that a spreadsheet would run as a formula gets an apostrophe in front,
// which reading takes off again.
func Format[T any]() lake.Format[T] { return newFormat[T](true) }

// Verbatim is [Format] without the apostrophes, for files that no spreadsheet will open.
func Verbatim[T any]() lake.Format[T] { return newFormat[T](false) }

func newFormat[T any](guarded bool) format[T] {
	return format[T]{newColumns(reflect.TypeFor[T](), guarded)}
}

type format[T any] struct{ *columns }

// columns is what a row's type says about its files.
type columns struct {
	names   []string
	fields  map[string]field
	guarded bool
	err     error
}

type field struct {
	optional bool
	text     bool // spaces around it count
}

func newColumns(t reflect.Type, guarded bool) *columns {
	c := &columns{guarded: guarded, fields: map[string]field{}}
	if t.Kind() != reflect.Struct {
		c.err = fmt.Errorf("csv: a row is a struct, and %v is not", t)
		return c
	}
	c.names, c.err = csvutil.Header(reflect.New(t).Interface(), "")
	if c.err == nil && len(c.names) == 0 {
		c.err = fmt.Errorf("csv: %v has no exported fields", t)
	}
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("csv"), ",")
		if name == "" {
			name = f.Name
		}
		pointer := f.Type.Kind() == reflect.Pointer
		if pointer {
			f.Type = f.Type.Elem()
		}
		c.fields[name] = field{optional: pointer || strings.Contains(options, "omitempty"), text: f.Type.Kind() == reflect.String}
	}
	return c
}

func (c *columns) Validate() error   { return c.err }
func (c *columns) Extension() string { return ".csv" }
func (c *columns) Layout() string    { return fmt.Sprintf("CSV of %q", c.names) }

func (c *columns) Assemble(w io.Writer, pieces iter.Seq[[]byte]) error {
	header := csv.NewWriter(w)
	if err := header.WriteAll([][]string{c.names}); err != nil {
		return err
	}
	return lake.Lines().Assemble(w, pieces)
}

func (f format[T]) Stage(dst []byte, rows []T) ([]byte, error) { return f.stage(dst, rows) }

func (c *columns) stage(dst []byte, rows any) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	w := &writer{out: out, cells: csv.NewWriter(out), guarded: c.guarded}
	encoder := csvutil.NewEncoder(w)
	encoder.AutoHeader = false
	if err := encoder.Encode(rows); err != nil {
		return nil, err
	}
	w.cells.Flush()
	return out.Bytes(), nil
}

type writer struct {
	out     *bytes.Buffer
	cells   *csv.Writer
	guarded bool
}

func (w *writer) Write(cells []string) error {
	if len(cells) == 1 && cells[0] == "" { // a blank line would be no row at all
		w.cells.Flush()
		_, err := w.out.WriteString("\"\"\n")
		return err
	}
	for i, cell := range cells {
		if w.guarded && needsGuard(cell) {
			cells[i] = "'" + cell
		}
	}
	return w.cells.Write(cells)
}

// needsGuard reports whether a spreadsheet might take cell for a formula, or a reader for a guarded one.
func needsGuard(cell string) bool {
	rest := strings.TrimLeft(cell, "' ")
	if rest == "" || !strings.Contains("=+-@\t\r\n", rest[:1]) {
		return false
	}
	if cell[0] != '-' && cell != "+Inf" {
		return true
	}
	_, err := strconv.ParseFloat(cell, 64)
	return err != nil
}

func unguard(cell string) string {
	if strings.HasPrefix(cell, "'") && needsGuard(cell[1:]) {
		return cell[1:]
	}
	return cell
}

func (f format[T]) Open(file *lake.File) (lake.Decoder[T], error) {
	r, err := f.open(file)
	return decoder[T]{r}, err
}

type decoder[T any] struct{ *reader }

func (d decoder[T]) Decode(row *T) error { return d.decode(row) }
