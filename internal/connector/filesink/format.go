package filesink

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/record"
	"github.com/millrace/millrace/internal/retry"
)

// Format says how rows become the lines of a file.
type Format[T any] struct {
	extension string
	append    func(dst []byte, rows []T) ([]byte, error)
}

// Text writes each row as fmt's %v does.
func Text[T any]() Format[T] {
	appendLines := record.Lines(raw.TypeFor[T]())
	return Format[T]{".txt", func(dst []byte, rows []T) ([]byte, error) { return appendLines(dst, raw.Erase(rows)), nil }}
}

// JSON writes each row as encoding/json does, but leaves <, > and & as they are.
func JSON[T any]() Format[T] {
	return Format[T]{".jsonl", func(dst []byte, rows []T) ([]byte, error) {
		out := bytes.NewBuffer(dst)
		encoder := json.NewEncoder(out)
		encoder.SetEscapeHTML(false)
		for i := range rows {
			if err := encoder.Encode(&rows[i]); err != nil {
				return nil, retry.Permanent(fmt.Errorf("a %T cannot be written as JSON: %w", rows[i], err))
			}
		}
		return out.Bytes(), nil
	}}
}

func (f Format[T]) write(ctx context.Context, w io.Writer, rows []T) (err error) {
	const rowsAtOnce, bytesAtOnce = 256, 256 << 10
	var pending []byte
	for chunk := range slices.Chunk(rows, rowsAtOnce) {
		if len(pending) >= bytesAtOnce {
			if _, err := w.Write(pending); err != nil {
				return err
			}
			pending = pending[:0]
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		pending, err = f.append(pending, chunk)
		if err != nil {
			return err
		}
	}
	_, err = w.Write(pending)
	return err
}
