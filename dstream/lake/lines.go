package lake

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/millrace/millrace/internal/lines"
)

// Lines returns the format of plain text, a row to a line. In reading, LF, CRLF and CR all end a line,
// and a UTF-8 byte order mark is dropped. Lines over 16 MiB are skipped, and reported at the file's end.
// In writing nothing is escaped, so a row with a line break takes several lines.
func Lines() Format[string] { return lineFormat{} }

type lineFormat struct{}

func (lineFormat) Validate() error   { return nil }
func (lineFormat) Extension() string { return ".txt" }
func (lineFormat) Layout() string    { return "lines" }

func (lineFormat) Stage(dst []byte, rows []string) ([]byte, error) {
	for _, row := range rows {
		dst = append(append(dst, row...), '\n')
	}
	return dst, nil
}

func (lineFormat) Assemble(w io.Writer, pieces iter.Seq[[]byte]) error {
	for piece := range pieces {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func (lineFormat) Open(file *File) (Decoder[string], error) {
	text, err := file.Text()
	if err != nil {
		return nil, err
	}
	d := &lineDecoder{}
	d.reader = lines.NewReader(text, lines.Options{Skipped: func(int64) { d.skipped++ }})
	return d, nil
}

type lineDecoder struct {
	reader  *lines.Reader
	run     string
	skipped int
}

func (d *lineDecoder) Decode(row *string) (err error) {
	if d.run == "" {
		d.run, err = d.reader.Next(0)
	}
	if errors.Is(err, io.EOF) && d.skipped > 0 {
		return fmt.Errorf("%d of its lines were skipped, as they are over the limit of %d bytes", d.skipped, lines.DefaultMaxLine)
	}
	*row, d.run, _ = strings.Cut(d.run, "\n")
	return err
}
