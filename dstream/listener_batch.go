package dstream

import (
	"slices"
	"time"

	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/redact"
	"github.com/millrace/millrace/internal/worker"
)

func (w *watcher) BatchStarted(b *worker.Batch) {
	w.worker.Env.Activity.Disown()
	e := Event{Kind: BatchStarted, Batch: time.UnixMilli(int64(b.Batch.Time)), Delay: b.Delay}
	for _, block := range b.Batch.Blocks {
		e.Records, e.Bytes = e.Records+block.Records, e.Bytes+block.Bytes
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batch = w.emit(e)
	w.status.Batch, w.status.BatchStarted = e.Batch, w.batch.Time
	for _, op := range w.operators {
		op.before = op.status.Spent
	}
}

func (w *watcher) Supplied(v *graph.Vertex, records int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batch.Records += records
	w.byOp[v.Op].status.Records += records
}

func (w *watcher) StepStarted(v *graph.Vertex, job bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.step = watchedStep{job: job, started: w.clock.Now()}
	if v != nil {
		w.step.operator = w.byOp[v.Op]
		w.worker.Env.Activity.Adopt(v.Op)
	}
}

func (w *watcher) StepEnded(err error) {
	err = redact.Error(err)
	w.mu.Lock()
	defer w.mu.Unlock()
	step := w.step
	w.step = watchedStep{}
	took := w.clock.Now().Sub(step.started)
	busy, spent := w.worker.Env.Activity.Take()
	for op, d := range w.share(took, busy, spent, step.owners()) {
		op.status.Spent += d
	}
	if step.job && step.operator != nil {
		w.emit(Event{Kind: OutputCompleted, Batch: w.batch.Batch, Operator: step.operator.status.Name, Duration: took, Err: err})
	}
	if err != nil {
		w.endBatch(err)
	}
}

// share divides a step's time, so that a wait for a sink and work on many cores can be compared. The time
// in which tasks were busy goes to their operators, in proportion to what they spent, and the rest to others.
func (w *watcher) share(took, busy time.Duration, spent map[*engine.Op]time.Duration, others []*watchedOperator) map[*watchedOperator]time.Duration {
	shares := map[*watchedOperator]time.Duration{}
	busy = min(busy, took)
	for _, op := range others {
		shares[op] += (took - busy) / time.Duration(len(others))
	}
	var all time.Duration
	for _, d := range spent {
		all += d
	}
	for op, d := range spent {
		if watched := w.byOp[op]; watched != nil && d > 0 {
			shares[watched] += time.Duration(float64(busy) * float64(d) / float64(all))
		}
	}
	return shares
}

// spentInBatch estimates each operator's time in the running batch. A task that has yet to end has not
// said where it has been, so its time goes to the operator that it is in.
func (w *watcher) spentInBatch(now time.Time, running []*watchedOperator) map[*watchedOperator]time.Duration {
	if w.status.BatchStarted.IsZero() {
		return nil
	}
	shares := map[*watchedOperator]time.Duration{}
	if !w.step.started.IsZero() {
		busy, spent := w.worker.Env.Activity.Peek()
		shares = w.share(now.Sub(w.step.started), busy, spent, running)
	}
	for _, op := range w.operators {
		shares[op] += op.status.Spent - op.before
	}
	return shares
}

func (w *watcher) BatchCompleted(b *worker.Batch) {
	records, lags := map[string]int64{}, map[string]int64{}
	for _, block := range b.Batch.Blocks {
		if w.worker.Env.Here(block.Node) {
			records[block.ID.Stream] += block.Records
		}
	}
	for _, p := range b.Batch.Partitions {
		lags[p.Stream] += max(p.Lag, 0)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, op := range w.operators {
		if s, stream := &op.status, op.vertex.Op.Name; s.Source {
			s.Records += records[stream]
			s.Lag, s.Finished = lags[stream], slices.Contains(b.Batch.Ended, stream)
		}
	}
	w.status.BudgetLimited = b.Starved
	w.status.LastBatch, w.status.Replaying = w.clock.Now(), max(w.status.Replaying-1, 0)
	w.endBatch(nil)
}

func (w *watcher) endBatch(err error) {
	e := w.batch
	e.Kind, e.Duration, e.Err, e.Operator = BatchCompleted, w.clock.Now().Sub(e.Time), err, w.culprit(err)
	w.status.Batch, w.status.BatchStarted = time.Time{}, time.Time{}
	for _, op := range w.operators {
		if spent := op.status.Spent - op.before; spent > 0 && spent >= e.Duration/20 {
			w.emit(Event{Kind: TimeSpent, Batch: e.Batch, Operator: op.status.Name, Duration: spent})
		}
	}
	w.emit(e)
}
