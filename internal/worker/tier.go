package worker

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/state"
)

// tableIDs returns the id of each of a vertex's tables. Without a checkpoint, they only tell the tables apart.
func (w *Worker) tableIDs(v *graph.Vertex) []uint32 {
	if w.Graph.Durable && len(v.Tables) > 0 {
		return w.Plan.TableIDs(v.Op.Name)[:len(v.Tables)]
	}
	ids := make([]uint32, len(v.Tables))
	for i := range ids {
		ids[i] = uint32(v.Index<<16 | i)
	}
	return ids
}

// openTier takes the job's disk for state, if it has one, for tables that are about to be loaded from chain.
func (w *Worker) openTier(chain *journal.Chain) error {
	if w.Disk == nil {
		return nil
	}
	if err := w.CloseTier(); err != nil {
		return err
	}
	setup := state.TierSetup{
		Disk: w.Disk, Env: w.Env, Logger: w.Logger, Job: w.Plan.Manifest.Job, Chain: chain, Tables: map[uint32]state.Spec{},
		Write:    func(sections []journal.Section) error { return w.writeAhead(w.Lifetime, sections) },
		InMemory: w.Meters.Gauge("state_memory_bytes"), OnDisk: w.Meters.Gauge("state_disk_bytes"),
		Hits: w.Meters.Counter("state_hits"), Misses: w.Meters.Counter("state_misses"),
	}
	for _, v := range w.Graph.Vertices {
		for i, id := range w.tableIDs(v) {
			setup.Tables[id] = v.Tables[i]
		}
	}
	tier, err := state.OpenTier(setup)
	if err != nil {
		return fmt.Errorf("dstream: %w", err)
	}
	w.Env.Fetchers = tier.Fetchers
	w.locked(func() { w.tier, w.holdsDisk = tier, true })
	return nil
}

// CloseTier gives up the job's disk for state, if it has taken one.
func (w *Worker) CloseTier() error {
	var held *state.Tier
	w.locked(func() {
		if w.holdsDisk {
			held, w.holdsDisk = w.tier, false
		}
	})
	if held == nil {
		return nil
	}
	return held.Close()
}

// restoreLogInterval is how often a long restore logs its progress.
const restoreLogInterval = 10 * time.Second

// logRestore returns a report that also logs, and what to call at the end. A restore to disk can take minutes.
func (w *Worker) logRestore(report func(fraction float64)) (_ func(float64), done func()) {
	if w.Disk == nil || !w.Graph.Durable {
		return report, func() {}
	}
	began := w.Clock.Now()
	var logged atomic.Int64
	logging := func(fraction float64) {
		report(fraction)
		before, due := logged.Load(), int64(w.Clock.Now().Sub(began)/restoreLogInterval)
		if due > before && logged.CompareAndSwap(before, due) {
			w.Logger.Info("restoring the state", "percent", int(100*fraction))
		}
	}
	return logging, func() {
		w.Logger.Info("the state is restored", "from_state_directory", w.tier.Resumed(), "took", w.Clock.Now().Sub(began).Round(time.Millisecond))
	}
}

// relieve brings the state within its limit of memory, if it has one.
func (w *Worker) relieve(ctx context.Context) error {
	if w.tier == nil {
		return nil
	}
	if err := w.tier.Relieve(ctx); err != nil {
		return fmt.Errorf("dstream: %w", err)
	}
	return nil
}

// writeAhead stores a part of the next checkpoint that is too large to wait for it in memory.
func (w *Worker) writeAhead(ctx context.Context, sections []journal.Section) error {
	files, err := journal.WriteStateFiles(ctx, w.Storage, w.Store.Epoch, sections)
	if err != nil {
		return fmt.Errorf("writing the checkpoint: %w", err)
	}
	w.locked(func() { w.ahead = append(w.ahead, files...) })
	return nil
}

// keepCopy lets the tier keep a copy of the state as of a checkpoint.
func (w *Worker) keepCopy(ctx context.Context, c *checkpoint) (err error) {
	if w.tier == nil {
		return nil
	}
	var bytes int64
	for _, file := range c.files {
		bytes += file.Bytes
	}
	for _, section := range c.Sections {
		bytes += int64(len(section.Data))
	}
	c.mark, err = w.tier.Checkpointed(ctx, bytes)
	if err != nil {
		return fmt.Errorf("dstream: %w", err)
	}
	return nil
}

// dropOldCopy is called once the checkpoint that was written last is durable.
func (w *Worker) dropOldCopy() {
	var tier *state.Tier
	var mark string
	w.locked(func() { tier, mark, w.written = w.tier, w.written, "" })
	if mark == "" {
		return
	}
	w.Go(func() {
		if err := tier.Committed(mark); err != nil {
			w.Logger.Warn("an old copy of the state stays on disk until the next start", "error", err)
		}
	})
}
