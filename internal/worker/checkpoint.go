package worker

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/messages"
)

// relayOut makes the operators afresh for another layout. The generator has seen to it that the
// checkpoint holds every batch so far.
func (w *Worker) relayOut(ctx context.Context, layout messages.Layout) error {
	recovered, err := journal.Recover(ctx, w.Storage)
	if err != nil {
		return w.unreadable(err)
	}
	if recovered.Manifest == nil || recovered.Epoch() != w.Store.Epoch {
		return w.unreadable(journal.ErrFenced)
	}
	defer w.Env.Activity.Take() // a restore is no batch's time
	return w.restore(ctx, layout, recovered.Manifest.Files, func(float64) {})
}

func (w *Worker) unreadable(err error) error {
	return fmt.Errorf("dstream: reading the checkpoint in %v: %w", w.Storage, err)
}

// restore makes every operator from files, but for the connectors that are open.
func (w *Worker) restore(ctx context.Context, layout messages.Layout, files []journal.StateFile, report func(fraction float64)) error {
	w.Env.Layout = engine.Layout(layout)
	chain, err := journal.OpenChain(ctx, w.Storage, files)
	if err != nil {
		return w.unreadable(err)
	}
	if !w.Graph.Durable {
		chain = nil
	}
	if err := w.openTier(chain); err != nil {
		return err
	}
	var total int64
	var done atomic.Int64
	loaded := func(bytes int64) { report(min(float64(done.Add(bytes))/float64(max(total, 1)), 1)) }
	locate := func(v *graph.Vertex, table int) (state.Place, state.Stored) {
		place := state.Place{Op: v.Op, Env: w.Env, Durable: w.Graph.Durable, Tier: w.tier}
		return place, state.Stored{Chain: chain, ID: w.tableIDs(v)[table], Loaded: loaded}
	}
	for _, v := range w.Graph.Vertices {
		for i, spec := range v.Tables {
			total += spec.Share(locate(v, i))
		}
	}
	for _, v := range w.Graph.Vertices {
		if old := w.operators[v.Index]; old != nil && isConnector(old.Operator) {
			old.Parents = w.parentsOf(v)
			continue
		}
		err := graph.Guard(v.Op, func() (err error) {
			tables := map[string]state.Table{}
			for i, spec := range v.Tables {
				place, stored := locate(v, i)
				tables[spec.Name], err = spec.Open(ctx, place, stored)
				if err != nil {
					return err
				}
			}
			return w.create(ctx, v, tables)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func isConnector(op graph.Operator) bool {
	_, ok := op.(graph.Connector)
	return ok
}

// checkpoint is this node's part of one.
type checkpoint struct {
	files []journal.StateFile // written already; they come before the sections
	state.Changes
	mark string // set if the tier has kept a copy of the state
}

// EncodeState implements [actors.Worker].
func (w *Worker) EncodeState(ctx context.Context, request messages.EncodeState) error {
	for _, committer := range w.committers {
		committer.Checkpointed(request.Time)
	}
	for _, r := range w.publishers {
		r.Operator.(graph.Publisher).SetAside()
	}
	if !w.Graph.Durable {
		return w.relieve(ctx)
	}
	w.Observer.CheckpointStarted(request.Time)
	var encoded checkpoint
	for _, r := range w.operators {
		for i, id := range w.tableIDs(r.Vertex) {
			err := graph.Guard(r.Op, func() error {
				changes, err := r.Context.Tables[r.Spec.Tables[i].Name].Encode(ctx, request.Rewrite)
				for n := range changes.Sections {
					changes.Sections[n].Table = id
				}
				encoded.Add(changes)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	if err := w.relieve(ctx); err != nil {
		return err
	}
	w.locked(func() { encoded.files, w.ahead = w.ahead, nil })
	if err := w.keepCopy(ctx, &encoded); err != nil {
		return err
	}
	w.locked(func() { w.encoded = encoded })
	return nil
}

// WriteState implements [actors.Worker].
func (w *Worker) WriteState(ctx context.Context) (messages.StateWritten, error) {
	var encoded checkpoint
	w.locked(func() { encoded, w.encoded, w.written = w.encoded, checkpoint{}, w.encoded.mark })
	if encoded.mark != "" && len(encoded.files)+len(encoded.Sections) == 0 {
		encoded.Sections = []journal.Section{{}} // so that there is a file to mark
	}
	written := messages.StateWritten{Changed: encoded.Changed, Live: encoded.Live}
	files, err := journal.WriteStateFiles(ctx, w.Storage, w.Store.Epoch, encoded.Sections)
	if err != nil {
		return written, fmt.Errorf("dstream: writing the checkpoint: %w", err)
	}
	var bytes int64
	for _, file := range append(encoded.files, files...) {
		written.Files = append(written.Files, messages.StateFile{Name: file.Name, Bytes: file.Bytes})
		bytes += file.Bytes
	}
	if bytes > 0 {
		written.Files[len(written.Files)-1].Mark = encoded.mark
		w.Observer.StateWritten(bytes)
	}
	return written, nil
}

// Publish has the operators do what has waited for the latest checkpoint, which is now durable.
func (w *Worker) Publish(ctx context.Context) error {
	for _, r := range w.publishers {
		err := graph.Guard(r.Op, func() error { return r.Operator.(graph.Publisher).Publish(ctx) })
		if err != nil {
			return err
		}
	}
	return nil
}

// ClearCheckpointData implements [actors.Worker].
func (w *Worker) ClearCheckpointData(t messages.Time) {
	if w.Graph.Durable {
		w.Observer.CheckpointCommitted(t)
		w.dropOldCopy()
	}
	for _, committer := range w.committers {
		committer.Committed(t)
	}
}
