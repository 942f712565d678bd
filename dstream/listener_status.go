package dstream

import (
	"slices"
	"time"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/redact"
)

// Phase is a stretch of a job's life. Later releases may add phases.
type Phase string

// The phases.
const (
	Starting  Phase = "starting" // also while a cluster forms, and forms again
	Restoring Phase = "restoring"
	Running   Phase = "running"
	Ended     Phase = "ended"
)

// Status is a job at one moment, as this node sees it. Its text has credentials masked. Times are
// from the job's clock, and zero for what has not happened.
type Status struct {
	Stats
	Time     time.Time
	Phase    Phase
	Since    time.Time // when the phase began
	Interval time.Duration
	Budget   int64 // the byte budget, of which Buffered is in use
	// BudgetLimited says that the last batch had time to spare, while its input waited for the budget.
	BudgetLimited bool
	// Holding says why input is being held back. It is empty while none is.
	Holding string

	// Err is what ended the job, and Culprit the operator that it came from, if any.
	Err     error
	Culprit string

	Batch        time.Time // the time of the batch that is running
	BatchStarted time.Time // when that began
	LastBatch    time.Time // when a batch last completed

	Durable           bool      // the job has a checkpoint
	Checkpoint        time.Time // the time of the last batch that it holds
	CheckpointStarted time.Time // when the oldest unfinished one was begun
	Restored          float64   // how much of it has been loaded, from 0 to 1
	Replaying         int       // logged batches that have yet to run again

	// Savepoint is the latest that was taken of the job, by anyone. On a cluster the leader knows it.
	// SavepointErr is why the latest try on this node has failed, or nil if it has not.
	Savepoint    Savepoint
	SavepointErr error

	Nodes []string // a cluster's addresses, the leader first; nil in one process
	Node  int      // this node's index in them

	// Measures has the figures that belong to no operator, in the order of their names.
	Measures []Measure
	// Counters has those of [Context.Counter], likewise.
	Counters []Measure

	// Operators has the sources, operators and outputs that run, parents first. It is empty before Start.
	Operators []OperatorStatus
}

// OperatorStatus is a source, an operator or an output. Counts are of this node, since it started.
type OperatorStatus struct {
	Name           string // unique in the job: a second "Map" is "Map#2"
	Kind           string // the operation, whatever its name
	Site           string // the file and line that added it
	Parents        []string
	Source, Output bool

	// Records is how many it has read of its parents, and for a source how many completed batches took from it.
	Records int64
	// Spent is its share of the batches' processing time. Running says that a batch is in it now.
	Spent   time.Duration
	Running bool
	// SpentInBatch is an estimate of its share of the batch that is running.
	SpentInBatch time.Duration
	// StateSize is the keys and records that it held after the last batch.
	StateSize int64
	// These are its part of [Stats].
	Rejected, Late, Gaps, Restarts int64
	// Measures has the figures that are particular to its kind, such as a sink's open files.
	Measures []Measure

	// Err is the last failure of a source or sink, at ErrTime. Failing says that it has yet to recover.
	Err     error
	ErrTime time.Time
	Failing bool

	// Lag is the input that a source had yet to read at the last batch, on all nodes and in the
	// source's own unit; 1 may stand for an unknown amount. Finished says that its input has ended.
	Lag      int64
	Finished bool

	// Watermark is set by an operator that assigns event time. It waits for partition HeldByPartition,
	// which is empty if there is only one, of the source HeldBy.
	Watermark               time.Time
	HeldBy, HeldByPartition string
	// Unheld is where the watermark would be if it waited for no partition.
	Unheld time.Time
}

// Measure is a named figure of a job or of an operator. Later releases may add names.
type Measure struct {
	Name  string
	Value int64
	Gauge bool // it says how much there is now; otherwise it is a counter, which only rises
}

func measures(from *graph.Measures) (all []Measure) {
	for _, m := range from.Read() {
		all = append(all, Measure(m))
	}
	return all
}

func (w *watcher) snapshot() Status {
	stats, meters := w.job.Stats(), w.job.job().Meters()
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.status
	s.Stats, s.Time, s.Nodes = stats, w.clock.Now(), slices.Clone(s.Nodes)
	s.Savepoint, s.SavepointErr = w.job.lastSavepoint()
	if len(s.Nodes) > 0 && s.Phase != Ended && w.worker.Lifetime.Err() != nil {
		s.Phase, s.Batch, s.BatchStarted = Starting, time.Time{}, time.Time{}
	}
	if s.Phase == Running {
		s.Holding = w.worker.Holding()
	}
	s.Counters = measures(w.job.job().Counters())
	if meters != nil {
		s.Measures = measures(&meters.Measures)
	}
	if len(w.checkpoints) > 0 {
		s.CheckpointStarted = w.checkpoints[0].Time
	}
	running := w.running()
	inBatch := w.spentInBatch(s.Time, running)
	for _, op := range w.operators {
		status := op.snapshot(s.Time)
		status.Running = s.Phase == Running && slices.Contains(running, op)
		status.SpentInBatch = inBatch[op]
		s.Operators = append(s.Operators, status)
	}
	return s
}

// running returns the operators that tasks are in, or else the one whose step is under way.
func (w *watcher) running() (ops []*watchedOperator) {
	if w.worker == nil {
		return nil
	}
	for _, op := range w.worker.Env.Activity.Running() {
		if watched := w.byOp[op]; watched != nil {
			ops = append(ops, watched)
		}
	}
	if len(ops) == 0 {
		return w.step.owners()
	}
	return ops
}

// watchedOperator is an operator with the part of its status that its counters do not have.
type watchedOperator struct {
	vertex   *graph.Vertex
	counters *graph.Counters
	status   OperatorStatus
	before   time.Duration // what it had spent when the running batch began
	down     bool          // its source waits to be started again
	// A source says nothing when it works again, so one that has stayed up until then counts as recovered.
	recovers time.Time
}

func (op *watchedOperator) snapshot(now time.Time) OperatorStatus {
	s, c := op.status, op.counters
	s.Parents = slices.Clone(s.Parents)
	if !s.Source {
		s.Records = op.vertex.Op.Records.Load()
	}
	s.Rejected, s.Late, s.Measures = c.Rejected.Load(), c.Late.Load(), measures(&c.Measures)
	s.Gaps, s.Restarts, s.StateSize = c.Gaps.Load(), c.Restarts.Load(), c.StateSize.Load()
	s.Failing = s.Failing && (op.recovers.IsZero() || now.Before(op.recovers))
	if mark := c.Watermark.Load(); mark != nil {
		s.Watermark, s.HeldBy, s.HeldByPartition = mark.Time, redact.Text(mark.HeldBy.Stream), redact.Text(mark.HeldBy.Partition)
		s.Unheld = mark.Unheld
	}
	return s
}

func (op *watchedOperator) fail(err error, now time.Time) {
	op.status.Err, op.status.ErrTime, op.status.Failing, op.recovers = err, now, true, time.Time{}
}
