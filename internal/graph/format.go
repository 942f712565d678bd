package graph

import (
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/codec"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/lines"
)

// Format says what the items of a block are.
type Format[T any] struct {
	Load   func(items []T) intake.Load[T]
	Schema func() (string, error)
	Encode func(items []T) ([][]byte, error)
	Decode func(data []byte) ([]T, error)
	// Scanner returns a function that emits the records in a share of a block. The shares of one
	// block cover each record once.
	Scanner func(t *engine.Task, op *engine.Op, emit engine.Emit[T]) func(items []T, share Share) error
}

// Share is the part of a block from From/Of to To/Of.
type Share struct{ From, To, Of int64 }

func (s Share) of(n int) (from, to int) {
	return int(int64(n) * s.From / s.Of), int(int64(n) * s.To / s.Of)
}

func (s Share) count(records int64) int {
	from, to := s.of(int(records))
	return to - from
}

// Records is the format whose items are the records.
func Records[T any]() Format[T] {
	size := clone.Size[T]()
	c, codecErr := codec.For[T]() // Schema reports it wherever the codec would be used
	return Format[T]{
		Load: func(items []T) intake.Load[T] {
			n := int64(len(items))
			return intake.Load[T]{Items: items, Records: n, Bytes: max(size(items), n)}
		},
		Schema: func() (string, error) {
			if codecErr != nil {
				return "", codecErr
			}
			return c.Schema(), nil
		},
		Encode: func(items []T) ([][]byte, error) {
			data, err := c.AppendSlice(nil, items)
			return [][]byte{data}, err
		},
		Decode: func(data []byte) ([]T, error) { return c.DecodeSlice(data) },
		Scanner: func(t *engine.Task, _ *engine.Op, emit engine.Emit[T]) func([]T, Share) error {
			return func(items []T, share Share) error {
				from, to := share.of(len(items))
				return engine.EmitAll(t, items[from:to], emit)
			}
		},
	}
}

// Text is the format whose items are runs of whole lines, and whose records are those lines.
// It is stored as the text itself.
func Text() Format[string] {
	return Format[string]{
		Load: func(runs []string) intake.Load[string] {
			const header = 16 // of each run's string, which matters when lines trickle in
			load := intake.Load[string]{Items: runs}
			for _, run := range runs {
				load.Records += int64(lines.Count(run))
				load.Bytes += int64(len(run)) + header
			}
			return load
		},
		Schema: func() (string, error) { return "string", nil },
		Encode: func(runs []string) ([][]byte, error) {
			pieces := make([][]byte, len(runs))
			for i, run := range runs {
				pieces[i] = raw.Bytes(run)
			}
			return pieces, nil
		},
		Decode:  func(data []byte) ([]string, error) { return []string{raw.String(data)}, nil },
		Scanner: textScanner,
	}
}

// textScanner gives a share the lines that begin in it.
func textScanner(t *engine.Task, op *engine.Op, emit engine.Emit[string]) func([]string, Share) error {
	emitLines := engine.LineEmitter(t, op, emit)
	return func(runs []string, share Share) error {
		total := 0
		for _, run := range runs {
			total += len(run)
		}
		from, to := share.of(total)
		for _, run := range runs {
			cut := func(at int) int { return lines.Cut(run, min(max(at, 0), len(run))) }
			if err := emitLines(run[cut(from):cut(to)]); err != nil {
				return err
			}
			from, to = from-len(run), to-len(run)
		}
		return nil
	}
}
