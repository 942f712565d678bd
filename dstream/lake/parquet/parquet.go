// Package parquet is the lake's format of Apache Parquet files.
//
// Begin with [Format]. Columns are a struct's fields, named and typed as github.com/parquet-go/parquet-go
// does it, by a tag such as `parquet:"time,timestamp(microsecond)"`.
package parquet

import (
	"fmt"
	"io"
	"iter"
	"reflect"

	"github.com/parquet-go/parquet-go"

	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/internal/engine/raw"
)

// rowGroupSize is how many bytes of rows, before compression, end a row group.
const rowGroupSize = 128 << 20

// Format returns the format of Parquet files whose rows are the struct T.
//
// It writes with zstd unless options say otherwise, as parquet.Compression(&parquet.Gzip) of parquet-go
// does. However short the batches are, a file has one row group for each 128 MiB of rows.
//
// In reading, a file must have every field that is not optional, and may have more columns. A value that
// its field cannot hold, such as a null or too large a number, makes a bad row.
func Format[T any](options ...parquet.WriterOption) lake.Format[T] {
	options = append([]parquet.WriterOption{parquet.Compression(&parquet.Zstd)}, options...)
	return format[T]{newTable(reflect.TypeFor[T](), options)}
}

type format[T any] struct{ *table }

// table is what a row's type says about its files.
type table struct {
	schema  *parquet.Schema
	plan    plan
	size    uintptr // of a row
	options []parquet.WriterOption
	err     error
}

func newTable(row reflect.Type, options []parquet.WriterOption) (t *table) {
	t = &table{options: options, size: row.Size()}
	defer func() {
		if cause := recover(); cause != nil { // that is how parquet-go reports a bad tag
			t.err = fmt.Errorf("parquet: %v: %v", row, cause)
		}
	}()
	if row.Kind() != reflect.Struct {
		t.err = fmt.Errorf("parquet: a row is a struct, and %v is not", row)
		return t
	}
	t.plan, t.err = planOf(row, row.String(), "", nil)
	if t.err == nil {
		t.schema = parquet.SchemaOf(reflect.New(row).Interface())
		_, t.err = parquet.NewWriterConfig(options...)
	}
	return t
}

func (t *table) Validate() error   { return t.err }
func (t *table) Extension() string { return ".parquet" }
func (t *table) Layout() string    { return "Parquet rows, version 1, of " + t.plan.String() }

func (f format[T]) Stage(dst []byte, rows []T) ([]byte, error) {
	if len(rows) == 0 {
		return dst, nil
	}
	return f.plan.appendPiece(dst, raw.RefOf(&rows[0]), len(rows), f.size)
}

func (f format[T]) Assemble(w io.Writer, pieces iter.Seq[[]byte]) error {
	const rowsAtOnce = 512
	out, rows, grouped := parquet.NewGenericWriter[T](w, f.options...), make([]T, rowsAtOnce), 0
	for piece := range pieces {
		if grouped >= rowGroupSize {
			grouped = 0
			if err := out.Flush(); err != nil {
				return err
			}
		}
		grouped += len(piece)
		in := pieceReader{data: piece}
		for left := in.count(); left > 0; left -= rowsAtOnce {
			chunk := rows[:min(left, rowsAtOnce)]
			f.plan.readAll(&in, raw.RefOf(&chunk[0]), len(chunk), f.size)
			if _, err := out.Write(chunk); err != nil {
				return err
			}
		}
	}
	return out.Close()
}

func (f format[T]) Open(file *lake.File) (lake.Decoder[T], error) {
	r, err := newReader(file, f.schema)
	return decoder[T]{r}, err
}

type decoder[T any] struct{ *reader }

func (d decoder[T]) Decode(row *T) error { return d.decode(row) }
