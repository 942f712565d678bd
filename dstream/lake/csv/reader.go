package csv

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jszwec/csvutil"

	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/internal/lines"
)

// reader reads the rows below a file's header.
type reader struct {
	*columns
	header  header
	records *csv.Reader
	structs *csvutil.Decoder
	picked  []string // the cells of the current row that go into fields
	sources []int    // the column of each of them
}

func (c *columns) open(file *lake.File) (*reader, error) {
	text, err := file.Text()
	if err != nil {
		return nil, err
	}
	in, head, err := prepare(text)
	if err != nil {
		return nil, err
	}
	r := &reader{columns: c}
	r.header, err = c.findHeader(head)
	if err != nil {
		return nil, err
	}
	r.records = newRecords(in, r.header.separator)
	r.records.ReuseRecord = true
	for range r.header.row + 1 {
		_, _ = r.records.Read() // findHeader has read these, and a title need not be well formed
	}
	r.records.TrimLeadingSpace = r.header.spaced()
	var names []string
	for i, name := range r.header.fields {
		if name != "" {
			names, r.sources = append(names, name), append(r.sources, i)
		}
	}
	r.structs, err = csvutil.NewDecoder(r, names...)
	if err != nil {
		return nil, err
	}
	r.structs.WithUnmarshalers(times)
	return r, nil
}

// times reads RFC 3339, also as databases write it: with a space for the T, or a shorter offset.
var times = csvutil.UnmarshalFunc(func(cell []byte, t *time.Time) (err error) {
	text := strings.Replace(string(cell), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"} {
		*t, err = time.Parse(layout, text)
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("%q is not a time with a zone, as 2026-01-05T10:00:00Z is; for another form, give the field a type with UnmarshalText", cell)
})

// prepare returns the text without its byte order mark, and the start of it.
func prepare(text io.Reader) (in io.Reader, head []byte, err error) {
	buffered := bufio.NewReaderSize(text, headSize)
	head, err = buffered.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return nil, nil, lines.ErrUTF16
	}
	rest := bytes.TrimPrefix(head, []byte("\ufeff"))
	_, _ = buffered.Discard(len(head) - len(rest)) // they are in the buffer
	first := bytes.IndexAny(rest, "\r\n")
	if first >= 0 && rest[first] == '\r' && !bytes.Contains(rest, []byte("\r\n")) {
		return carriageReturns{buffered}, bytes.ReplaceAll(rest, []byte("\r"), []byte("\n")), nil
	}
	return buffered, rest, nil
}

// carriageReturns makes LF of the line ends of a file that has only CR.
type carriageReturns struct{ io.Reader }

func (c carriageReturns) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// Read serves csvutil.
func (r *reader) Read() ([]string, error) { return r.picked, nil }

func (r *reader) decode(row any) error {
	cells, err := r.records.Read()
	for err == nil && (areBlank(cells) || slices.Equal(cells, r.header.cells)) {
		cells, err = r.records.Read()
	}
	if broken, ok := errors.AsType[*csv.ParseError](err); ok {
		cause := fmt.Errorf("%w, on line %d; quote the whole cell, and double the quotes in it", broken.Err, broken.Line)
		return &lake.RowError{Line: broken.StartLine, Text: r.join(cells), Err: cause}
	} else if err != nil {
		return err
	}
	if err := r.convert(cells, row); err != nil {
		line, _ := r.records.FieldPos(0)
		return &lake.RowError{Line: line, Text: r.join(cells), Err: err}
	}
	return nil
}

func areBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func (r *reader) convert(cells []string, row any) error {
	// Blank cells at the end, of the header or of the row, are no columns.
	width := len(r.header.cells)
	if len(cells) < width && !areBlank(r.header.cells[len(cells):]) || len(cells) > width && !areBlank(cells[width:]) {
		return fmt.Errorf("it has %d cells, and the header %d; quote any text that contains %q", len(cells), width, r.header.separator)
	}
	r.picked = r.picked[:0]
	for _, i := range r.sources {
		cell := cells[i]
		if !utf8.ValidString(cell) {
			return fmt.Errorf("%q in column %q is not UTF-8; save the file as UTF-8", cell, r.header.cells[i])
		}
		if r.guarded {
			cell = unguard(cell)
		}
		if !r.fields[r.header.fields[i]].text {
			cell = strings.TrimSpace(cell)
		}
		r.picked = append(r.picked, cell)
	}
	return r.structs.Decode(row)
}

func (r *reader) join(cells []string) string {
	var text strings.Builder
	w := csv.NewWriter(&text)
	w.Comma = r.header.separator
	_ = w.WriteAll([][]string{cells}) // a builder does not fail
	return strings.TrimSuffix(text.String(), "\n")
}
