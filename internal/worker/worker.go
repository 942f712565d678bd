// Package worker is one node in one epoch: it makes the operators of a graph, restores their state, and
// takes them through batches and checkpoints as its Executor asks.
package worker

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/engine/headroom"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/state"
	"github.com/millrace/millrace/messages"
)

// Settings are those of a job that its workers need, with no defaults left to fill in.
type Settings struct {
	Workers     int
	Memory      int64 // the byte budget
	Retention   int64 // the limit on records kept beyond their batch
	SpillDir    string
	SpillLimit  int64
	RateControl bool
	Storage     storage.Storage // nil without a checkpoint
	Disk        state.Disk      // nil if all state stays in memory
	Clock       actors.Clock
	Logger      *slog.Logger
	Stdout      io.Writer // nil for os.Stdout
	// SkipBackoff, if set, replaces the wait before a sink's or a replay's next try, and may give up with an error.
	SkipBackoff func(tries int, err error) error
}

// Meters count what a job has done in this process, over all its epochs.
type Meters struct {
	Batches, Records atomic.Int64
	Operators        []graph.Counters // by the index of their vertex
	// Measures has the figures that belong to no operator.
	graph.Measures
}

// Setup is what a worker is given.
type Setup struct {
	Settings
	Graph    *graph.Graph
	Faults   func() error // returns the mistakes that the program has made since it started
	Meters   *Meters
	Observer Observer // nil if nobody listens

	// Lifetime ends with the epoch, and Go starts a goroutine that its end waits for.
	Lifetime context.Context
	Go       func(func())
	Plan     *graph.Plan
	Layout   messages.Layout // of new batches
	Exchange engine.Exchange // nil on a single node
	Members  []string        // the address of each node, the leader first; nil in one process
}

// Worker implements [actors.Worker].
type Worker struct {
	Setup
	Env *engine.Env
	// Store is the BlockManager's. Its Epoch is set by Open.
	Store *intake.Store

	operators []*running // by the index of their vertex
	retained  atomic.Int64
	pace      pace
	batch     *Batch
	trailing  atomic.Pointer[trailing] // the latest
	tier      *state.Tier              // nil without a Disk

	mu         sync.Mutex
	holdsDisk  bool
	encoded    checkpoint          // set aside for WriteState
	ahead      []journal.StateFile // written for the checkpoint that has yet to be encoded
	written    string              // the mark of the checkpoint that awaits its commit
	committers []graph.Committer
	publishers []*running
	step       *graph.Vertex // whose Build or job is under way
	calls      map[*call]bool
	reading    map[*graph.Vertex]bool
}

// running is an operator with what the worker keeps for it.
type running struct {
	graph.Operator
	*graph.Context
	retained atomic.Int64
	pauses   []*graph.Vertex // from its latest batch

	// These belong to the batch that is running.
	ports []*engine.Data
	fresh bool
	rejected
}

// New returns a worker that has no operators yet.
func New(setup Setup) *Worker {
	w := &Worker{
		Setup: setup, operators: make([]*running, len(setup.Graph.Vertices)), calls: map[*call]bool{}, reading: map[*graph.Vertex]bool{},
		Env:   &engine.Env{Threads: setup.Workers, Exchange: setup.Exchange, Activity: &engine.Activity{Timed: setup.Observer != nil}},
		Store: &intake.Store{Budget: intake.NewBudget(setup.Memory), Log: setup.Storage, SpillLimit: setup.SpillLimit, Logger: setup.Logger},
	}
	w.Env.Room = &engine.Room{Allowance: allowance(setup.Memory), Dir: setup.SpillDir, Gauge: headroom.Read, Report: func(err error) {
		w.Logger.Warn("a batch's records stay in memory, since they cannot be spilled; WithSpill names another directory", "error", err)
	}}
	if w.Observer == nil {
		w.Observer = nobody{}
	}
	w.beginPacing()
	return w
}

// allowance returns how many bytes a batch may store in memory before it spills.
func allowance(budget int64) int64 {
	const least = 16 << 20 // a small budget should not make small batches spill
	_, limit := headroom.Read()
	return min(2*min(budget, limit), limit/4) + least
}

// Layouts returns the layout of each batch that is to be replayed, and then that of new batches.
func (w *Worker) Layouts() (layouts []messages.Layout) {
	for _, batch := range w.Plan.Batches {
		layouts = append(layouts, w.layoutOf(batch))
	}
	return append(layouts, w.Layout)
}

func (w *Worker) layoutOf(batch messages.Batch) messages.Layout {
	if batch.Layout == (messages.Layout{}) {
		return w.Layout
	}
	return batch.Layout
}

// Load makes the operators, with the state that the plan's checkpoint holds. It writes nothing.
// All nodes call it together.
func (w *Worker) Load(ctx context.Context) error {
	w.Observer.Restoring(w)
	report, done := w.logRestore(w.Observer.Restored)
	if err := w.restore(ctx, w.Layouts()[0], w.Plan.Manifest.Files, report); err != nil {
		return err
	}
	done()
	return nil
}

// create makes the operator of a vertex, whose tables are loaded.
func (w *Worker) create(ctx context.Context, v *graph.Vertex, tables map[string]state.Table) (err error) {
	if old := w.operators[v.Index]; old != nil {
		w.retained.Add(-old.retained.Load())
	}
	r := &running{}
	r.Context = &graph.Context{
		Vertex: v, Env: w.Env, Tables: tables, Tier: w.tier, Counters: &w.Meters.Operators[v.Index], Logger: w.Logger, Stdout: w.Stdout,
		Retain: func(size int64) error { return w.retain(r, size) },
	}
	r.Parents = w.parentsOf(v)
	w.operators[v.Index] = r
	r.Operator, err = v.New(ctx, r.Context)
	r.measure()
	return err
}

func (w *Worker) parentsOf(v *graph.Vertex) (parents []graph.Operator) {
	for _, edge := range v.Inputs {
		parents = append(parents, w.operators[edge.From.Index].Operator)
	}
	return parents
}

func (r *running) measure() {
	size := 0
	for _, t := range r.Tables {
		size += t.Len()
	}
	r.Counters.StateSize.Store(int64(size))
}

func (w *Worker) retain(r *running, size int64) error {
	r.retained.Add(size)
	total := w.retained.Add(size)
	if size > 0 && total > w.Retention {
		return &engine.OpError{Op: r.Op, Err: fmt.Errorf("%v would bring the records kept beyond their batch to %s, and the limit is %s; "+
			"raise it with WithRetention, or keep less, as a reducing window does",
			r.Op, humanize.IBytes(uint64(total)), humanize.IBytes(uint64(w.Retention)))}
	}
	return nil
}

// Outlook returns what this node needs after the checkpoint, before any batch has run.
func (w *Worker) Outlook() actors.Outlook {
	m := w.Plan.Manifest
	return w.outlook(w.moment(messages.Batch{Time: m.Time, Absent: m.Absent, Shift: m.Shift}, true))
}

func (w *Worker) moment(b messages.Batch, catchingUp bool) graph.Moment {
	return graph.Moment{
		Time: b.Time, Tick: b.Time + b.Shift, Zero: w.Plan.Manifest.Zero, Listened: b.Time - b.Absent,
		Final: b.Final, Backlog: b.Backlog, CatchingUp: catchingUp,
	}
}

func (w *Worker) outlook(after graph.Moment) actors.Outlook {
	var all graph.Outlook
	for _, r := range w.operators {
		if scheduler, ok := r.Operator.(graph.Scheduler); ok {
			all = all.Merge(scheduler.Outlook(after))
		}
	}
	for _, tick := range []*graph.Time{&all.Due, &all.Unreported, &all.Wanted} {
		if *tick != 0 {
			*tick -= after.Tick - after.Time
		}
	}
	return actors.Outlook(all)
}

// Sleep waits for d on the job's clock, or until ctx ends.
func (w *Worker) Sleep(ctx context.Context, d time.Duration) error {
	woken := make(chan struct{})
	defer w.Clock.At(w.Clock.Now().Add(d), func() { close(woken) })()
	select {
	case <-woken:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
