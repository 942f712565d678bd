package dstream

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/redact"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/internal/worker"
)

// watcher is the [worker.Observer] behind a job's listeners: it keeps the status and makes the events.
type watcher struct {
	job *Context

	mu        sync.Mutex // never held while user code runs
	listeners []*Listener
	clock     actors.Clock
	graph     *graph.Graph
	worker    *worker.Worker // of the latest epoch
	status    Status
	operators []*watchedOperator
	byOp      map[*engine.Op]*watchedOperator

	restore     Event   // the RestoreStarted of this run
	batch       Event   // the BatchStarted of the batch that is running
	checkpoints []Event // those begun and not yet durable, oldest first
	step        watchedStep
}

type watchedStep struct {
	operator *watchedOperator // nil between steps, and for the update of the state
	job      bool
	started  time.Time
}

// owners returns the step's operator, if it has one.
func (s watchedStep) owners() []*watchedOperator {
	if s.operator == nil {
		return nil
	}
	return []*watchedOperator{s.operator}
}

func newWatcher(c *Context) *watcher {
	s, terms := c.job().Settings(), c.builder().Terms
	return &watcher{job: c, clock: s.Clock, status: Status{
		Phase: Starting, Since: s.Clock.Now(), Interval: terms.Interval, Budget: s.Memory, Durable: terms.Durable,
	}}
}

func (w *watcher) add(l *Listener) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners = append(w.listeners, l)
}

// emit is silent after the end, when only abandoned user code can still be reporting.
func (w *watcher) emit(e Event) Event {
	e.Time = w.clock.Now()
	if w.status.Phase != Ended {
		for _, l := range w.listeners {
			l.post(e)
		}
	}
	return e
}

func (w *watcher) enter(p Phase) {
	w.status.Phase, w.status.Since = p, w.clock.Now()
	w.status.Batch, w.status.BatchStarted = time.Time{}, time.Time{}
	w.step, w.checkpoints = watchedStep{}, nil
}

func (w *watcher) Starting(g *graph.Graph, meters *worker.Meters) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.enter(Starting)
	w.status.Err, w.status.Culprit = nil, ""
	if w.graph != nil {
		return
	}
	w.graph, w.byOp = g, map[*engine.Op]*watchedOperator{}
	for i, name := range uniqueNames(g.Vertices) {
		v := g.Vertices[i]
		op := &watchedOperator{vertex: v, counters: &meters.Operators[i], status: OperatorStatus{
			Name: name, Kind: v.Kind, Site: v.Op.Site.String(), Source: len(v.Inputs) == 0, Output: v.Output,
		}}
		for _, edge := range v.Inputs {
			op.status.Parents = append(op.status.Parents, w.byOp[edge.From.Op].status.Name)
		}
		w.operators, w.byOp[v.Op] = append(w.operators, op), op
	}
}

// uniqueNames numbers the operators that share a name, which only those that store nothing can.
func uniqueNames(vertices []*graph.Vertex) (names []string) {
	given, taken := map[string]bool{}, map[string]bool{}
	for _, v := range vertices {
		given[v.Op.Name] = true
	}
	for _, v := range vertices {
		base := strings.ToValidUTF8(redact.Text(v.Op.Name), "\uFFFD")
		name := base
		for i := 2; taken[name] || name != base && given[name]; i++ {
			name = fmt.Sprintf("%s#%d", base, i)
		}
		names, taken[name] = append(names, name), true
	}
	return names
}

func (w *watcher) Ended(err error) {
	w.mu.Lock()
	w.status.Err, w.status.Culprit = err, w.culprit(err)
	w.emit(Event{Kind: JobEnded, Err: err, Operator: w.status.Culprit})
	w.enter(Ended)
	listeners := w.listeners
	w.mu.Unlock()

	grace, cancel := context.WithTimeout(context.Background(), listenerGrace)
	defer cancel()
	for _, l := range listeners {
		l.flush(grace.Done())
	}
}

// culprit returns the name of the operator that has caused err, if one has.
func (w *watcher) culprit(err error) string {
	if v := w.graph.Culprit(err); v != nil {
		return w.operators[v.Index].status.Name
	}
	return ""
}

func (w *watcher) Restoring(r *worker.Worker) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.worker, w.clock = r, r.Clock
	w.enter(Restoring)
	s, manifest := &w.status, r.Plan.Manifest
	s.Restored, s.Replaying, s.Node, s.Nodes = 0, len(r.Plan.Batches), r.Env.Self(), nil
	for _, address := range r.Members {
		s.Nodes = append(s.Nodes, redact.Text(address))
	}
	if !s.Durable {
		return
	}
	if manifest.Time != manifest.Zero {
		s.Checkpoint = time.UnixMilli(int64(manifest.Time))
	}
	e := Event{Kind: RestoreStarted}
	for _, file := range manifest.Files {
		e.Bytes += file.Bytes
	}
	w.restore = w.emit(e)
}

func (w *watcher) Restored(fraction float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status.Restored = max(w.status.Restored, min(fraction, 1))
}

func (w *watcher) Running() {
	w.worker.Env.Activity.Take() // a restore is no batch's time
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.status.Phase == Ended {
		return
	}
	w.enter(Running)
	w.status.Restored = 1
	if w.status.Durable {
		e := Event{Kind: RestoreCompleted, Batch: w.status.Checkpoint, Bytes: w.restore.Bytes, Duration: w.clock.Now().Sub(w.restore.Time)}
		for _, batch := range w.worker.Plan.Batches {
			for _, block := range batch.Blocks {
				e.Records += block.Records
			}
		}
		w.emit(e)
	}
}

func (w *watcher) Failed(v *graph.Vertex, err error) {
	err = redact.Error(err)
	w.mu.Lock()
	defer w.mu.Unlock()
	op := w.byOp[v.Op]
	op.fail(err, w.emit(Event{Kind: Retrying, Batch: w.status.Batch, Operator: op.status.Name, Err: err}).Time)
}

func (w *watcher) Recovered(v *graph.Vertex) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The blocks of a source that is down were cut before it failed.
	if op := w.byOp[v.Op]; !op.down {
		op.status.Failing = false
	}
}

func (w *watcher) SourceStarted(v *graph.Vertex) {
	w.mu.Lock()
	defer w.mu.Unlock()
	op := w.byOp[v.Op]
	op.down, op.recovers = false, w.emit(Event{Kind: ReceiverStarted, Operator: op.status.Name}).Time.Add(retry.MaxDelay)
}

func (w *watcher) SourceStopped(v *graph.Vertex, err error) {
	err = redact.Error(err)
	w.mu.Lock()
	defer w.mu.Unlock()
	op := w.byOp[v.Op]
	e := w.emit(Event{Kind: ReceiverStopped, Operator: op.status.Name, Err: err})
	op.down, op.status.Failing = err != nil, false
	if op.down {
		op.fail(err, e.Time)
	}
}

func (w *watcher) CheckpointStarted(t graph.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.checkpoints = append(w.checkpoints, Event{Kind: CheckpointWritten, Time: w.clock.Now(), Batch: time.UnixMilli(int64(t))})
}

func (w *watcher) StateWritten(bytes int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.checkpoints); n > 0 {
		w.checkpoints[n-1].Bytes = bytes // the next is not begun until this one's state is out of the way
	}
}

func (w *watcher) CheckpointCommitted(t graph.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status.Checkpoint = time.UnixMilli(int64(t))
	w.checkpoints = slices.DeleteFunc(w.checkpoints, func(e Event) bool {
		if e.Batch.Equal(w.status.Checkpoint) {
			e.Duration = w.clock.Now().Sub(e.Time)
			w.emit(e)
		}
		return !e.Batch.After(w.status.Checkpoint)
	})
}
