package lake

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
)

// Format says how rows lie in a file. It is safe for concurrent use.
//
// A file is written in two steps. Each batch stages its rows as pieces, which should be cheap. When
// the file is finished, perhaps by a later process, its pieces are assembled.
type Format[T any] interface {
	// Validate says why rows of type T cannot have this format, if they cannot.
	Validate() error
	// Extension returns the ending of the files' names, such as ".csv".
	Extension() string
	// Layout describes the pieces. Only a format with the same layout may assemble them.
	Layout() string
	// Stage appends rows to dst as one piece. An error ends the job.
	Stage(dst []byte, rows []T) ([]byte, error)
	// Assemble writes the file that has the rows of the pieces. An error ends the job.
	Assemble(w io.Writer, pieces iter.Seq[[]byte]) error
	// Open returns the rows of a file, which must be the same each time.
	Open(file *File) (Decoder[T], error)
}

// Decoder reads the rows of one file. If it has the method SeekToRow(int64) error, that is used to skip rows.
type Decoder[T any] interface {
	// Decode reads the next row into *row, which is zero, or returns io.EOF. After a [*RowError] it
	// goes on with the next row. Any other error ends the file.
	Decode(row *T) error
}

// RowError is a row that cannot be read, in a file whose other rows can.
type RowError struct {
	Line int    // from 1; in a file without lines, the number of the row
	Text string // the row as the file has it
	Err  error
}

func (e *RowError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Unwrap returns Err.
func (e *RowError) Unwrap() error { return e.Err }

// Gzip returns format, a text format, with its files compressed by gzip. Reading needs no such wrapper.
func Gzip[T any](format Format[T]) Format[T] {
	return Compress(format, ".gz", func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil })
}

// Compress returns format, a text format, with each file written through a compressor, and with
// extension added to its name.
func Compress[T any](format Format[T], extension string, compressor func(io.Writer) (io.WriteCloser, error)) Format[T] {
	return compressed[T]{format, extension, compressor}
}

type compressed[T any] struct {
	Format[T]
	extension  string
	compressor func(io.Writer) (io.WriteCloser, error)
}

func (c compressed[T]) Extension() string { return c.Format.Extension() + c.extension }

func (c compressed[T]) Validate() error {
	if inner := c.Format.Extension(); inner == ".parquet" || strings.Count(inner, ".") > 1 {
		return fmt.Errorf("%s files are compressed already, and no reader would open them as %s", inner, c.Extension())
	}
	return c.Format.Validate()
}

func (c compressed[T]) Assemble(w io.Writer, pieces iter.Seq[[]byte]) error {
	packed, err := c.compressor(w)
	if err != nil {
		return err
	}
	return errors.Join(c.Format.Assemble(packed, pieces), packed.Close())
}
