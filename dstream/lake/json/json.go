// Package json turns JSON into structs, and is the lake's format of JSON lines.
//
// [Decode] takes a stream of lines, [DecodeValues] one of messages such as Kafka's, and [Format] is
// for files. All follow the rules of encoding/json, except that a bare null is an error. Decoded
// strings are views of the input where they can be, so they keep it in memory as a line does.
package json

import (
	"cmp"
	standard "encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/millrace/millrace/dstream"
	"github.com/millrace/millrace/dstream/lake"
	"github.com/millrace/millrace/internal/engine/raw"
)

// Decode turns each line into a T, and passes over blank ones. The policy and the second stream are
// those of [dstream.TryMap].
func Decode[T any](lines *dstream.DStream[string], policy dstream.ErrorPolicy) (*dstream.DStream[T], *dstream.DStream[dstream.Rejected[string]]) {
	filled := lines.Filter(func(line string) bool { return !isBlank(line) })
	return dstream.TryMap(filled, parserFor[T](), policy)
}

// DecodeValues turns the value of each record into a T. The bytes must never change afterwards. An
// empty value, such as a tombstone of Kafka's, is an error. The policy and the second stream are those
// of [dstream.TryMap].
func DecodeValues[T, R any](records *dstream.DStream[R], value func(R) []byte, policy dstream.ErrorPolicy) (*dstream.DStream[T], *dstream.DStream[dstream.Rejected[R]]) {
	parser := parserFor[T]()
	return dstream.TryMap(records, func(record R) (T, error) { return parser(raw.String(value(record))) }, policy)
}

// parserFor returns the fastest way to turn a text into a T.
func parserFor[T any]() func(text string) (T, error) {
	plan := flatFor(reflect.TypeFor[T]())
	if plan == nil {
		return parseAny[T]
	}
	return func(text string) (row T, _ error) {
		if plan.decode(raw.Bytes(text), raw.RefOf(&row)) {
			return row, nil
		}
		return parseAny[T](text)
	}
}

func parseAny[T any](text string) (row T, err error) {
	err = parse(text, &row)
	return row, err
}

const spaces = " \t\r\n"

func isBlank(line string) bool {
	return line == "" || line[0] <= ' ' && strings.Trim(line, spaces) == ""
}

func parse(text string, row any) error {
	if text != "" && text[0] != '{' && strings.Trim(text, spaces) == "null" {
		return errors.New("json: the value is null")
	}
	if hasLongNumber(text) || mayBeTooDeep(text) {
		return parseSlowly(text, row)
	}
	rest, err := json.Parse(raw.Bytes(text), row, json.DontCopyString)
	if err != nil {
		return cmp.Or(parseSlowly(text, row), err) // the fast parser's messages often miss the cause
	}
	if len(rest) > 0 {
		return fmt.Errorf("json: %.20q follows the value; put each value on a line of its own", rest)
	}
	return nil
}

func parseSlowly(text string, row any) error {
	err := standard.Unmarshal(raw.Bytes(text), row)
	syntax, ok := errors.AsType[*standard.SyntaxError](err)
	switch {
	case !ok:
		return err
	case strings.HasSuffix(syntax.Error(), "exceeded max depth"):
		return fmt.Errorf("json: the value is nested more than %d deep, at byte %d", maxDepth, syntax.Offset)
	case strings.HasPrefix(syntax.Error(), "unexpected end"):
		return fmt.Errorf("json: %w; put each value whole on one line, with no array around them", err)
	}
	return fmt.Errorf("json: %w, at byte %d", err, syntax.Offset)
}

// maxDepth is how deep encoding/json lets values nest.
const maxDepth = 10_000

// mayBeTooDeep reports whether text has more brackets than that. It must then be kept from the fast parser,
// which would recurse until the stack overflows.
func mayBeTooDeep(text string) bool {
	return len(text) > maxDepth && strings.Count(text, "[")+strings.Count(text, "{") > maxDepth
}

// hasLongNumber reports whether text has so many digits in a row that an integer might overflow 64 bits,
// which the fast parser does not always notice. Such a run covers one of the bytes that are probed.
func hasLongNumber(text string) bool {
	const digits = 20
	for probe := digits - 1; probe < len(text); probe += digits {
		from, to := probe, probe
		for to < len(text) && text[to]-'0' < 10 {
			to++
		}
		for from > 0 && to > probe && text[from-1]-'0' < 10 {
			from--
		}
		if to-from >= digits {
			return true
		}
	}
	return false
}

// Format returns the format of JSON lines, in files that end in .jsonl. In reading, blank lines are
// passed over. In writing, <, > and & stay as they are, and a row that has no JSON, such as one with a
// NaN, ends the job.
func Format[T any]() lake.Format[T] { return format[T]{} }

type format[T any] struct{}

func (format[T]) Validate() error   { return nil }
func (format[T]) Extension() string { return ".jsonl" }
func (format[T]) Layout() string    { return "JSON lines" }

func (format[T]) Stage(dst []byte, rows []T) (_ []byte, err error) {
	for i := range rows {
		dst, err = json.Append(dst, &rows[i], json.SortMapKeys)
		if err != nil {
			return nil, fmt.Errorf("a %T cannot be written as JSON: %w", rows[i], err)
		}
		dst = append(dst, '\n')
	}
	return dst, nil
}

func (format[T]) Assemble(w io.Writer, pieces iter.Seq[[]byte]) error {
	return lake.Lines().Assemble(w, pieces)
}

func (format[T]) Open(file *lake.File) (lake.Decoder[T], error) {
	lines, err := lake.Lines().Open(file)
	return &decoder[T]{lines: lines, parser: parserFor[T]()}, err
}

type decoder[T any] struct {
	lines  lake.Decoder[string]
	parser func(string) (T, error)
	line   string
	number int
}

func (d *decoder[T]) Decode(row *T) (err error) {
	for d.line = ""; isBlank(d.line); d.number++ {
		if err := d.lines.Decode(&d.line); err != nil {
			return err
		}
	}
	*row, err = d.parser(d.line)
	if err != nil {
		return &lake.RowError{Line: d.number, Text: d.line, Err: err}
	}
	return nil
}
