package graph

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/fault"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/messages"
)

// Setup is what a run is given.
type Setup struct {
	// Lifetime ends when the run does, and Go starts a goroutine that its end waits for.
	Lifetime context.Context
	Go       func(func())
	Plan     *Plan
	// Exchange is nil in one process. Workers is the same on every node.
	Exchange engine.Exchange
	Workers  int
	// Members has the address of each node, the leader first. It is nil in one process.
	Members []string
}

// Run is a graph on one node for one epoch. With [Leader] it implements [actors.Graph].
type Run struct {
	Setup
	Graph *Graph
	Env   *engine.Env
	Zero  Time
	// Clock is the graph's, set forward if that is behind the log.
	Clock actors.Clock
	// Store is the BlockManager's. Its Epoch is set by Begin.
	Store *intake.Store
	// Retained is the bytes of records kept beyond their batch.
	Retained atomic.Int64

	// Ending says that the latest batch was a final one.
	Ending bool

	latest  Time // the time of the latest batch, in this run or the checkpoint
	pace    *pacer
	batch   *Batch
	encoded []journal.Section // set aside for the next checkpoint
}

// Load makes a run with the state that the plan's checkpoint holds. It writes nothing.
func (g *Graph) Load(ctx context.Context, setup Setup) (*Run, error) {
	r := &Run{
		Setup: setup, Graph: g, Zero: setup.Plan.Manifest.Zero, latest: setup.Plan.Manifest.Time,
		Env:   &engine.Env{Workers: setup.Workers, Exchange: setup.Exchange, Job: true},
		Clock: notBefore(g.Clock, setup.Plan.Logged(), g.Interval),
		Store: &intake.Store{Budget: intake.NewBudget(g.Memory), Log: g.Storage, SpillLimit: g.SpillLimit, Logger: g.Logger},
	}
	r.pace = newPacer(r)
	g.observed().Restoring(r)
	return r, r.restore(ctx)
}

// Begin opens the nodes, once the log is claimed under epoch. On several nodes all call it together.
func (r *Run) Begin(ctx context.Context, epoch int64) error {
	r.Store.Epoch = epoch
	for _, n := range r.Graph.live {
		if n.Open != nil {
			if err := n.Guard(func() error { return n.Open(ctx, r) }); err != nil {
				return err
			}
		}
	}
	if len(r.Plan.Batches) > 0 {
		r.pace.holdIfStale(r.Plan.Logged()) // the replay may make the ticks after it due
	} else {
		r.pace.holdIfStale(r.Outlook(r.Plan.Manifest.Time).Due)
	}
	r.Graph.observed().Running()
	return nil
}

// Guard calls f and puts the node's name and line on its error or panic.
func (n *Node) Guard(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("dstream: %w", fault.Recovered(n.Op.String(), value))
		}
	}()
	if err := f(); err != nil {
		return fmt.Errorf("dstream: %v: %w", n.Op, err)
	}
	return nil
}

// Next returns the first multiple of slide, counted from the zero time, that is after t.
func (r *Run) Next(t, slide Time) Time {
	return r.Zero + (max(t, r.Zero)-r.Zero)/slide*slide + slide
}

// GenerateJobs implements [actors.Graph].
func (r *Run) GenerateJobs(_ context.Context, allocated messages.Batch) ([]messages.Job, error) {
	if err := r.Graph.Faults(); err != nil {
		return nil, err
	}
	b := &Batch{Batch: allocated, Run: r, Started: r.Clock.Now(), Skipped: allocated.Time - r.latest - r.Plan.Manifest.Interval}
	r.batch, r.latest, r.Ending = b, b.Time, b.Final
	r.pace.begin(b.Time)
	r.Graph.observed().BatchStarted(b)
	for _, n := range r.Graph.live {
		if b.On(n.Step) {
			b.nodes = append(b.nodes, n)
			if err := r.step(n, false, func() error { return n.Build(b) }); err != nil {
				return nil, err
			}
		}
	}
	if len(b.updates) > 0 {
		b.jobs = append([]job{{run: b.update}}, b.jobs...)
	}
	jobs := make([]messages.Job, len(b.jobs))
	for i, j := range b.jobs {
		if jobs[i] = (messages.Job{Index: i, Name: "state"}); j.node != nil {
			jobs[i].Name = j.node.Op.Name
		}
	}
	return jobs, nil
}

// RunTask runs this node's share of a job.
func (r *Run) RunTask(ctx context.Context, task messages.RunTask) error {
	b := r.batch
	if b == nil || b.Time != task.Time || uint(task.Job.Index) >= uint(len(b.jobs)) {
		return fmt.Errorf("dstream: job %d of batch %d was never generated", task.Job.Index, task.Time)
	}
	j := b.jobs[task.Job.Index]
	return r.step(j.node, true, func() error { return j.run(ctx) })
}

// step calls f, which builds n's share of a batch or runs its job. n is nil for the update of the state.
func (r *Run) step(n *Node, job bool, f func() error) (err error) {
	observer := r.Graph.observed()
	observer.StepStarted(n, job)
	defer func() { observer.StepEnded(err) }()
	if n != nil {
		return n.Guard(f)
	}
	if err := f(); err != nil {
		return fmt.Errorf("dstream: %w", err)
	}
	return nil
}

// ClearMetadata implements [actors.Graph].
func (r *Run) ClearMetadata(ctx context.Context, t Time) (actors.Outlook, error) {
	b := r.batch
	r.batch = nil
	for _, n := range b.nodes {
		if n.Complete != nil {
			n.Complete(b)
		}
		if n.release != nil {
			n.release()
		}
	}
	for _, tally := range b.tallies {
		for p := range tally.parts {
			tally.total.Add(tally.parts[p].Load())
		}
	}
	// A replay would read the log, so the memory and its credits are free before the checkpoint is.
	ids := make([]messages.BlockID, len(b.Blocks))
	for i, block := range b.Blocks {
		ids[i] = block.ID
		r.Graph.Records.Add(block.Records)
	}
	r.Graph.Batches.Add(1)
	r.pace.end(b)
	r.Graph.observed().BatchCompleted(b)
	return r.Outlook(t), r.Store.Remove(ctx, ids)
}

// Outlook returns what this node needs after the batch of time t.
func (r *Run) Outlook(t Time) (all actors.Outlook) {
	for _, n := range r.Graph.live {
		if n.Outlook != nil {
			all = Merge(all, n.Outlook(r, t))
		}
	}
	return all
}

// Merge returns the outlook of two parts of a graph together. What is unreported is reached by way
// of every batch that is due before it.
func Merge(a, b actors.Outlook) actors.Outlook {
	due := max(a.Due, b.Due)
	if a.Due != 0 && b.Due != 0 {
		due = min(a.Due, b.Due)
	}
	if a.Unreported == 0 && b.Unreported == 0 {
		return actors.Outlook{Due: due}
	}
	return actors.Outlook{Due: due, Unreported: due}
}

// ClearCheckpointData implements [actors.Graph].
func (r *Run) ClearCheckpointData(t Time) {
	if r.Graph.Storage != nil {
		r.Graph.observed().CheckpointCommitted(t)
	}
	for _, n := range r.Graph.live {
		if n.Committed != nil {
			n.Committed(t)
		}
	}
}
