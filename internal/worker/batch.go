package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/messages"
)

// Batch is one batch on this node, while its lineage is built and its jobs run.
type Batch struct {
	messages.BuildBatch
	// Starved says, once the batch is complete, that the byte budget and not the work limited its input.
	Starved bool

	moment  graph.Moment
	started time.Time
	blocked time.Duration // by the write of an earlier output
	built   []*running
	jobs    []job
}

type job struct {
	vertex *graph.Vertex // nil for the update of the state
	run    func(context.Context) error
}

// BuildBatch implements [actors.Worker].
func (w *Worker) BuildBatch(ctx context.Context, request messages.BuildBatch) ([]messages.Job, error) {
	if err := w.Faults(); err != nil {
		return nil, err
	}
	w.Env.BeginBatch(int64(request.Batch.Time))
	if layout := w.layoutOf(request.Batch); engine.Layout(layout) != w.Env.Layout {
		if err := w.relayOut(ctx, layout); err != nil {
			return nil, err
		}
	}
	if err := w.relieve(ctx); err != nil { // a slow checkpoint may have kept EncodeState from doing so
		return nil, err
	}
	b := &Batch{BuildBatch: request, moment: w.moment(request.Batch, request.CatchingUp), started: w.Clock.Now()}
	w.batch = b
	w.beginLap(b)
	w.Observer.BatchStarted(b)
	var updates []func(context.Context) error
	for _, r := range w.operators {
		if !b.moment.On(r.Step) && !r.EveryBatch {
			continue
		}
		err := w.take(r.Vertex, false, func() error {
			more, err := w.build(b, r)
			updates = append(updates, more...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	w.pauseInputs()
	if len(updates) > 0 {
		b.jobs = append([]job{{run: inTurn(updates)}}, b.jobs...)
	}
	jobs := make([]messages.Job, len(b.jobs))
	for i, j := range b.jobs {
		jobs[i] = messages.Job{Index: i, Name: "state"}
		if j.vertex != nil {
			jobs[i].Name = j.vertex.Op.Name
		}
	}
	return jobs, nil
}

// build adds an operator's share to a batch, and returns its updates.
func (w *Worker) build(b *Batch, r *running) ([]func(context.Context) error, error) {
	r.tolerate(b.Batch.Time <= w.Plan.Manifest.SkipsUntil)
	own := &graph.Batch{Moment: b.moment, Stopping: b.Stopping, Logged: &b.Batch, Fresh: !b.CatchingUp}
	edges := r.Inputs
	if !b.moment.On(r.Step) {
		edges = nil
	}
	for _, edge := range edges {
		parent := w.operators[edge.From.Index]
		own.Inputs, own.Fresh = append(own.Inputs, edge.Deliver(r.Op, parent.port(edge.Port))), own.Fresh || parent.fresh
	}
	records, err := r.Build(own)
	if err != nil {
		return nil, err
	}
	b.built, r.pauses = append(b.built, r), own.Pauses
	r.ports, r.fresh = append([]*engine.Data{r.withLetters(records)}, own.Asides...), own.Fresh
	for port, d := range r.ports {
		if d != nil && r.Caches(port) {
			r.ports[port] = engine.Cache(r.Op, d)
		}
	}
	if own.Job != nil {
		b.jobs = append(b.jobs, job{r.Vertex, own.Job})
	}
	if own.Supplied > 0 {
		w.Meters.Records.Add(own.Supplied)
		w.Observer.Supplied(r.Vertex, own.Supplied)
	}
	return own.Updates, nil
}

func inTurn(steps []func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, step := range steps {
			if err := step(ctx); err != nil {
				return fmt.Errorf("dstream: %w", err)
			}
		}
		return nil
	}
}

// RunTask runs this node's share of a job.
func (w *Worker) RunTask(ctx context.Context, task messages.RunTask) error {
	b := w.batch
	if b == nil || b.Batch.Time != task.Time || uint(task.Job.Index) >= uint(len(b.jobs)) {
		return fmt.Errorf("dstream: job %d of batch %d was never generated", task.Job.Index, task.Time)
	}
	j := b.jobs[task.Job.Index]
	if j.vertex != nil && !j.vertex.Overlaps {
		if err := (lane{Worker: w}).Clear(ctx); err != nil {
			return err
		}
	}
	return w.take(j.vertex, true, func() error { return j.run(ctx) })
}

// take calls f, which builds a vertex's share of a batch or runs its job. v is nil for the update of the state.
func (w *Worker) take(v *graph.Vertex, job bool, f func() error) (err error) {
	w.locked(func() { w.step = v })
	w.Observer.StepStarted(v, job)
	defer func() {
		w.locked(func() { w.step = nil })
		w.Observer.StepEnded(err)
	}()
	if v == nil {
		return f()
	}
	return graph.Guard(v.Op, f)
}

// ClearMetadata implements [actors.Worker].
func (w *Worker) ClearMetadata(context.Context, messages.Time) (actors.Outlook, error) {
	b := w.batch
	w.batch = nil
	for _, r := range b.built {
		if completer, ok := r.Operator.(graph.Completer); ok {
			completer.Complete()
		}
		r.ports = nil
		r.countRejects()
		for _, table := range r.Tables {
			table.Tidy()
		}
		r.measure()
	}
	for _, block := range b.Batch.Blocks {
		w.Meters.Records.Add(block.Records)
	}
	w.Meters.Batches.Add(1)
	w.endLap(b)
	w.Observer.BatchCompleted(b)
	return w.outlook(b.moment), nil
}
