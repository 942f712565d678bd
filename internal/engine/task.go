package engine

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/fault"
)

// Op is an operator as the user wrote it: what errors name and statistics are counted for.
type Op struct {
	Name string
	Site fault.Site
	// Records taken in on all workers, counted if the environment has an [Activity].
	Records atomic.Int64

	serial uint64
}

// NewOp returns an operator whose site is the caller's.
func NewOp(name string) *Op { return &Op{Name: name, Site: fault.Here(), serial: opsMade.Add(1)} }

func (op *Op) String() string { return fmt.Sprintf("%s at %v", op.Name, op.Site) }

// Origin is the source partition that records came from. It is zero after a shuffle.
type Origin struct{ Stream, Partition string }

// Task is the computation of one partition, on one goroutine.
type Task struct {
	Context context.Context
	Origin  Origin // of the chunk that is being handed on

	op    *Op
	seen  atomic.Pointer[Op] // op, for other goroutines, if timed
	watch *stopwatch         // nil unless timed
}

// Enter says that op runs from now on, on that many new records. A panic is laid at its door.
func (t *Task) Enter(op *Op, records int) {
	t.op = op
	if t.watch != nil {
		t.count(records)
	}
}

func (t *Task) count(records int) {
	t.seen.Store(t.op)
	t.watch.enter(t.op, records)
}

// run calls f as a task of op. It hands the error to report, so that runtime.Goexit cannot pass for success.
func (e *Env) run(ctx context.Context, op *Op, report func(error), f func(*Task) error) {
	t := &Task{Context: ctx, op: op}
	e.Activity.begin(t)
	var err error
	returned := false
	defer func() {
		if value := recover(); value != nil {
			err = fault.Recovered(t.op.String(), value)
		} else if !returned {
			err = fmt.Errorf("%v: %w", t.op, fault.ErrGoexit)
		}
		e.Activity.end(t)
		report(err)
	}()
	err, returned = f(t), true
}

// Each calls f, on the workers, for every partition whose home is this node. It returns the first
// error, which cancels the other tasks, once all have returned.
func (e *Env) Each(ctx context.Context, op *Op, homes []int, f func(t *Task, p int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	report := func(err error) {
		if err != nil {
			cancel(err)
		}
	}
	var workers errgroup.Group
	workers.SetLimit(e.Workers)
	for p, home := range homes {
		if home == e.Self() && ctx.Err() == nil {
			workers.Go(func() error {
				e.run(ctx, op, report, func(t *Task) error { return f(t, p) })
				return nil
			})
		}
	}
	_ = workers.Wait() // errors go through report
	return context.Cause(ctx)
}
