package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/internal/fault"
)

// Op is an operator as the user wrote it: what errors name and statistics are counted for.
type Op struct {
	Name string
	Site fault.Site
	// Records taken in and time spent on all workers, counted if the environment is timed.
	Records, Nanos atomic.Int64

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

	op      *Op
	seen    atomic.Pointer[Op] // op, for other goroutines, if timed
	timed   bool
	start   time.Time
	mark    time.Duration // since start, when op was entered
	tallies []tally       // kept here so that workers share no cache line
	current int           // op's index in tallies
}

type tally struct {
	op      *Op
	records int
	spent   time.Duration
}

// Enter says that op runs from now on, on that many new records. A panic is laid at its door.
func (t *Task) Enter(op *Op, records int) {
	t.op = op
	if t.timed {
		t.count(records)
	}
}

func (t *Task) count(records int) {
	t.seen.Store(t.op)
	now := time.Since(t.start)
	t.tallies[t.current].spent += now - t.mark
	t.mark = now
	for t.current = 0; t.tallies[t.current].op != t.op; {
		if t.current++; t.current == len(t.tallies) {
			t.tallies = append(t.tallies, tally{op: t.op})
		}
	}
	t.tallies[t.current].records += records
}

// run calls f as a task of op. It hands the error to report, so that runtime.Goexit cannot pass for success.
func (e *Env) run(ctx context.Context, op *Op, report func(error), f func(*Task) error) {
	t := &Task{Context: ctx, op: op, timed: e.Timed}
	if t.timed {
		t.start, t.tallies = time.Now(), []tally{{op: op}}
		e.Activity.begin(t)
	}
	var err error
	returned := false
	defer func() {
		if value := recover(); value != nil {
			err = fault.Recovered(t.op.String(), value)
		} else if !returned {
			err = fmt.Errorf("%v: %w", t.op, fault.ErrGoexit)
		}
		t.Enter(t.op, 0)
		for _, c := range t.tallies {
			c.op.Records.Add(int64(c.records))
			c.op.Nanos.Add(int64(c.spent))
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
