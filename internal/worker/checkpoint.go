package worker

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/messages"
)

const (
	// concurrentReads is how many state files a restore reads at a time.
	concurrentReads = 8
	// loadCost is a guess at how much longer a byte of state takes to load than to read.
	loadCost = 3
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
	var total int64
	var done atomic.Int64
	for _, file := range files {
		total += (1 + loadCost) * file.Bytes
	}
	progress := func(work int64) { report(float64(done.Add(work)) / float64(total)) }
	byTable, err := w.read(ctx, files, progress)
	if err != nil {
		return w.unreadable(err)
	}
	for _, v := range w.Graph.Vertices {
		if old := w.operators[v.Index]; old != nil && isConnector(old.Operator) {
			old.Parents = w.parentsOf(v)
			continue
		}
		err := graph.Guard(v.Op, func() (err error) {
			tables, ids := map[string]state.Table{}, w.Plan.TableIDs(v.Op.Name)
			for i, spec := range v.Tables {
				var sections []journal.Section
				if ids != nil {
					sections = byTable[ids[i]]
				}
				if tables[spec.Name], err = spec.Open(ctx, state.Place{Op: v.Op, Env: w.Env, Durable: w.Graph.Durable}, sections); err != nil {
					return err
				}
				for _, s := range sections {
					progress(loadCost * int64(len(s.Data)))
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

// read returns the sections of each table, oldest first.
func (w *Worker) read(ctx context.Context, files []journal.StateFile, progress func(bytes int64)) (map[uint32][]journal.Section, error) {
	read := make([][]journal.Section, len(files))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(concurrentReads)
	for i, file := range files {
		readers.Go(func() (err error) {
			read[i], err = journal.ReadState(ctx, w.Storage, file)
			progress(file.Bytes)
			return err
		})
	}
	err := readers.Wait()
	byTable := map[uint32][]journal.Section{}
	for _, s := range slices.Concat(read...) {
		byTable[s.Table] = append(byTable[s.Table], s)
	}
	return byTable, err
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
		return nil
	}
	w.Observer.CheckpointStarted(request.Time)
	var encoded []journal.Section
	for _, r := range w.operators {
		for i, id := range w.Plan.TableIDs(r.Op.Name)[:len(r.Spec.Tables)] {
			err := graph.Guard(r.Op, func() error {
				sections, err := r.Context.Tables[r.Spec.Tables[i].Name].Encode(ctx, request.Full)
				for _, s := range sections {
					s.Table = id
					encoded = append(encoded, s)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	w.locked(func() { w.encoded = encoded })
	return nil
}

// WriteState implements [actors.Worker].
func (w *Worker) WriteState(ctx context.Context) ([]messages.StateFile, error) {
	var sections []journal.Section
	w.locked(func() { sections, w.encoded = w.encoded, nil })
	if len(sections) == 0 {
		return nil, nil
	}
	file, err := journal.WriteState(ctx, w.Storage, w.Store.Epoch, sections)
	if err != nil {
		return nil, fmt.Errorf("dstream: writing the checkpoint: %w", err)
	}
	w.Observer.StateWritten(file.Bytes)
	return []messages.StateFile{{Name: file.Name, Bytes: file.Bytes}}, nil
}

// Publishes reports whether Publish can have anything to do.
func (w *Worker) Publishes() bool { return len(w.publishers) > 0 }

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
	}
	for _, committer := range w.committers {
		committer.Committed(t)
	}
}
