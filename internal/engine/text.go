package engine

import (
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/lines"
)

// LineEmitter returns a function that splits runs of whole lines and hands the lines on in chunks.
func LineEmitter(t *Task, op *Op, emit Emit) func(run string) error {
	text := raw.TypeFor[string]()
	var chunk []string
	return func(run string) error {
		for run != "" {
			t.Enter(op)
			chunk, run = lines.Split(chunk[:0], run, ChunkSize/2)
			if err := EmitAll(t, text, raw.Erase(chunk), emit); err != nil {
				return err
			}
		}
		return nil
	}
}
