package sink

import (
	"context"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/clone"
	"github.com/millrace/millrace/internal/engine/raw"
	"github.com/millrace/millrace/internal/graph"
)

// dispatch delivers a batch, or leaves that to go on beside the next one. An output with dead letters
// never does, since a letter's place in its source can be found only while its batch runs. Nor does one that
// may skip rows, since it may then write nothing of a batch that the ledger already has.
func (w *writer) dispatch(ctx context.Context, at graph.Moment, in *engine.Data, rows raw.Slice) error {
	lane := w.outside.Lane
	if err := lane.Clear(ctx); err != nil {
		return err
	}
	if w.letters == nil && !w.Op.Tolerating() && w.recovered && rows.Len > 0 && !w.has(at) && lane.WorthLeaving(w.took) {
		// The next batch may change a slice or a map that a row shares with its state.
		clone.Mutable(in.Type).All(in.Type.Column(rows, 0))
		w.enter(at.Time) // no checkpoint will hold this unless the write has succeeded
		lane.Leave(func(ctx context.Context) error { return w.deliver(ctx, at, nil, rows) })
		return nil
	}
	err := w.deliver(ctx, at, in, rows)
	for each := w; each != nil; each = each.letters {
		if each.wrote && !each.inherited {
			each.enter(each.known)
		}
	}
	return err
}

// enter puts a batch in the ledger.
func (w *writer) enter(batch graph.Time) {
	key := w.outside.Plan.Manifest.Job + w.suffix
	if entered, ok := w.ledger.Get(key); !ok || entered != batch {
		w.ledger.Set(key, batch)
	}
}
