package event

import (
	"context"

	"github.com/millrace/millrace/internal/graph"
)

// Watermarks implements [graph.Timed].
func (f *flow) Watermarks(ctx context.Context) (graph.Watermarks, error) {
	m, err := f.marks(ctx)
	return graph.Watermarks{Before: markTime(m.before), After: markTime(m.after)}, err
}
