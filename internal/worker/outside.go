package worker

import (
	"context"
	"slices"
	"time"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/intake"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/messages"
)

// Input is the operator of a vertex that a Receiver actor feeds.
type Input interface {
	// Attach is called before Open. It returns the buffer that gathers this node's input into blocks,
	// which go to store.
	Attach(lifetime context.Context, store *intake.Store) *intake.Buffer
	// Pause stops this node's input, or lets it go on.
	Pause(paused bool)
}

// pauseInputs pauses the sources that an operator has asked for in its latest batch, and no others.
func (w *Worker) pauseInputs() {
	for _, r := range w.operators {
		if input, ok := r.Operator.(Input); ok {
			input.Pause(slices.ContainsFunc(w.operators, func(other *running) bool { return slices.Contains(other.pauses, r.Vertex) }))
		}
	}
}

// Open opens the connectors, once the log is claimed under epoch. It returns the source of each input,
// by the index of its vertex.
func (w *Worker) Open(epoch int64) (map[int]actors.Source, error) {
	w.Store.Epoch = epoch
	sources := map[int]actors.Source{}
	for _, r := range w.operators {
		if input, ok := r.Operator.(Input); ok {
			sources[r.Index] = observedSource{input.Attach(w.Lifetime, w.Store), w, r.Vertex}
		}
		if committer, ok := r.Operator.(graph.Committer); ok {
			w.committers = append(w.committers, committer)
		}
		if _, ok := r.Operator.(graph.Publisher); ok {
			w.publishers = append(w.publishers, r)
		}
		connector, ok := r.Operator.(graph.Connector)
		if !ok {
			continue
		}
		outside := graph.Outside{
			Lifetime: w.Lifetime, Go: w.Go, Plan: w.Plan, Epoch: epoch, Now: w.Clock.Now, Sleep: w.Sleep, Answers: journal.NewAnswers(w.Storage),
			Retry: func(ctx context.Context, try func(int) error) error { return w.retry(ctx, r, try) },
			Lane:  lane{w, r.Vertex},
		}
		if err := graph.Guard(r.Op, func() error { return connector.Open(outside) }); err != nil {
			return nil, err
		}
	}
	w.Observer.Running()
	return sources, nil
}

// call is a batch's wait for a system outside the job.
type call struct {
	op      *engine.Op
	since   time.Time // by the real clock
	failure error     // of the latest try
}

func (w *Worker) retry(ctx context.Context, r *running, try func(tries int) error) error {
	c := &call{op: r.Op, since: time.Now()}
	w.locked(func() { w.calls[c] = true })
	defer w.locked(func() { delete(w.calls, c) })
	var backoff retry.Backoff
	for tries := 1; ; tries++ {
		err := try(tries)
		if err == nil && tries > 1 {
			w.Observer.Recovered(r.Vertex)
		}
		if err == nil || retry.IsPermanent(err) || ctx.Err() != nil {
			return err
		}
		delay := backoff.Next()
		w.locked(func() { c.failure = err })
		r.Counters.Restarts.Add(1)
		w.Observer.Failed(r.Vertex, err)
		w.Logger.Warn("will try again", "operator", r.Op.Name, "error", err, "in", delay)
		if w.SkipBackoff != nil {
			err = w.SkipBackoff(tries, err)
		} else {
			err = w.Sleep(ctx, delay)
		}
		if err != nil {
			return err
		}
	}
}

// Down returns an operator for whose outside system the batch has waited for at least d, or nil.
// The error is that of its latest try, if one has failed.
func (w *Worker) Down(d time.Duration) (op *engine.Op, failure error) {
	w.locked(func() {
		for c := range w.calls {
			if time.Since(c.since) >= d {
				op, failure = c.op, c.failure
			}
		}
	})
	return op, failure
}

// Busy returns the operators that a batch is in now. If none is, it returns the sources that are reading.
// With sourcesFirst it is the other way round.
func (w *Worker) Busy(sourcesFirst bool) []*engine.Op {
	batch := w.Env.Activity.Running()
	if v := w.writing(); v != nil && len(batch) == 0 {
		batch = []*engine.Op{v.Op}
	}
	var sources []*engine.Op
	w.locked(func() {
		if len(batch) == 0 && w.step != nil {
			batch = append(batch, w.step.Op)
		}
		for _, v := range w.Graph.Vertices {
			if w.reading[v] {
				sources = append(sources, v.Op)
			}
		}
	})
	if len(batch) == 0 || sourcesFirst && len(sources) > 0 {
		return sources
	}
	return slices.Compact(batch)
}

func (w *Worker) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// observedSource tells the worker and its observer how a source fares.
type observedSource struct {
	actors.Source
	worker *Worker
	vertex *graph.Vertex
}

func (s observedSource) Run(ctx context.Context, wake func()) error {
	w, v := s.worker, s.vertex
	w.locked(func() { w.reading[v] = true })
	defer w.locked(func() { w.reading[v] = false })
	w.Observer.SourceStarted(v)
	err := graph.Guard(v.Op, func() error { return s.Source.Run(ctx, wake) })
	if err == nil || ctx.Err() != nil {
		w.Observer.SourceStopped(v, nil)
	} else {
		w.Meters.Operators[v.Index].Restarts.Add(1)
		w.Observer.SourceStopped(v, err)
	}
	return err
}

func (s observedSource) Take(partial bool) ([]actors.SealedBlock, []messages.PartitionStatus) {
	blocks, partitions := s.Source.Take(partial)
	if len(blocks) > 0 {
		s.worker.Observer.Recovered(s.vertex)
	}
	return blocks, partitions
}
