package graph

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/journal"
)

// concurrentReads is how many state files a restore reads at a time.
const concurrentReads = 8

// tableIDs returns the stored id of each of n's tables.
func (r *Run) tableIDs(n *Node) []uint32 {
	ids := make([]uint32, len(n.tables))
	for _, op := range r.Plan.Manifest.Operators {
		for i := 0; op.Name == n.Op.Name && i < len(ids); i++ {
			ids[i] = op.Tables[i].ID
		}
	}
	return ids
}

// restore empties every table and loads what the checkpoint has for it.
func (r *Run) restore(ctx context.Context) error {
	g, files := r.Graph, r.Plan.Manifest.Files
	progress := r.newProgress(files)
	read := make([][]journal.Section, len(files))
	readers, readCtx := errgroup.WithContext(ctx)
	readers.SetLimit(concurrentReads)
	for i, file := range files {
		readers.Go(func() (err error) {
			read[i], err = journal.ReadState(readCtx, g.Storage, file)
			progress.add(file.Bytes)
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return fmt.Errorf("dstream: reading the checkpoint in %v: %w", g.Storage, err)
	}
	byTable := map[uint32][]journal.Section{}
	for _, s := range slices.Concat(read...) {
		byTable[s.Table] = append(byTable[s.Table], s)
	}
	for _, n := range g.live {
		for i, id := range r.tableIDs(n) {
			err := n.Guard(func() error { return n.tables[i].Load(ctx, n.Op, r.Env, g.Storage != nil, byTable[id]) })
			if err != nil {
				return err
			}
			for _, s := range byTable[id] {
				progress.add(loadCost * int64(len(s.Data)))
			}
		}
	}
	return nil
}

// loadCost is a guess at how much longer a byte of state takes to load than to read.
const loadCost = 3

// progress tells the observer how far a restore has come.
type progress struct {
	observer Observer
	total    int64
	done     atomic.Int64
}

func (r *Run) newProgress(files []journal.StateFile) *progress {
	p := &progress{observer: r.Graph.observed()}
	for _, file := range files {
		p.total += (1 + loadCost) * file.Bytes
	}
	return p
}

func (p *progress) add(work int64) { p.observer.Restored(float64(p.done.Add(work)) / float64(p.total)) }

// Encode sets aside this node's state after batch t: what has changed, or with full all of it.
func (r *Run) Encode(ctx context.Context, t Time, full bool) error {
	r.encoded = nil
	if r.Graph.Storage != nil {
		r.Graph.observed().CheckpointStarted(t)
	}
	for _, n := range r.Graph.live {
		if n.Checkpointed != nil {
			n.Checkpointed(t)
		}
		if r.Graph.Storage == nil {
			continue
		}
		for i, id := range r.tableIDs(n) {
			err := n.Guard(func() error {
				sections, err := n.tables[i].Encode(ctx, n.Op, full)
				for _, s := range sections {
					s.Table = id
					r.encoded = append(r.encoded, s)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// WriteState stores what Encode set aside, if anything. It may run beside the next batch.
func (r *Run) WriteState(ctx context.Context) ([]journal.StateFile, error) {
	sections := r.encoded
	if r.encoded = nil; len(sections) == 0 {
		return nil, nil
	}
	file, err := journal.WriteState(ctx, r.Graph.Storage, r.Store.Epoch, sections)
	r.Graph.observed().StateWritten(file.Bytes)
	return []journal.StateFile{file}, err
}
