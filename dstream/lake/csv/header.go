package csv

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

// The header is looked for in so many of a file's first bytes and rows.
const (
	headSize   = 64 << 10
	mostTitles = 50
)

// header is the row that names a file's columns.
type header struct {
	separator rune
	row       int      // from 0, without blank lines
	cells     []string // as the file has them
	fields    []string // for each cell the field that it names, or ""
	found     int
	missing   []string
}

// spaced reports whether the file has a space after each separator.
func (h header) spaced() bool {
	return h.separator != '\t' && len(h.cells) > 1 && !slices.ContainsFunc(h.cells[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
}

// fold makes "Unit Price" and "unit_price" the same.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func newRecords(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord = separator, -1
	return r
}

// findHeader returns the first of the rows, under any separator, that name the most fields. It returns
// io.EOF for a file that has nothing in it.
func (c *columns) findHeader(head []byte) (header, error) {
	if len(bytes.TrimSpace(head)) == 0 {
		return header{}, io.EOF
	}
	var best header
	for _, separator := range ",;\t|" {
		records := newRecords(bytes.NewReader(head), separator)
		for row := range mostTitles {
			cells, err := records.Read()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				continue
			}
			h := c.match(cells)
			h.separator, h.row = separator, row
			if best.cells == nil || h.found > best.found || h.found == best.found && h.row < best.row {
				best = h
			}
		}
	}
	if best.found == 0 {
		return best, fmt.Errorf("none of its first %d rows is a header with the columns %q; it begins with %.100q", mostTitles, c.names, head)
	}
	if len(best.missing) > 0 {
		return best, fmt.Errorf("its header %q lacks the columns %q; add them, or make those fields pointers or tag them omitempty", best.cells, best.missing)
	}
	for i, name := range best.fields {
		if name != "" && slices.Contains(best.fields[:i], name) {
			return best, fmt.Errorf("its header %q has the column %q twice; rename one", best.cells, name)
		}
	}
	return best, nil
}

func (c *columns) match(cells []string) header {
	h := header{cells: cells, fields: make([]string, len(cells))}
	for _, name := range c.names {
		exact, found := slices.Contains(cells, name), false
		for i, cell := range cells {
			if cell == name || !exact && fold(cell) == fold(name) && !slices.Contains(c.names, cell) {
				h.fields[i], found = name, true
			}
		}
		if found {
			h.found++
		} else if !c.fields[name].optional {
			h.missing = append(h.missing, name)
		}
	}
	return h
}
