package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/millrace/millrace/internal/fault"
)

// Op is an operator as the user wrote it: what errors name and statistics are counted for.
type Op struct {
	Name string
	Site fault.Site
	// Records taken in on all workers, which [Counted] counts while an [Activity] is timed.
	Records atomic.Int64

	serial  uint64
	rejects atomic.Pointer[Rejects] // those of the running batch; nil unless it has a policy
}

// NewOp returns an operator whose site is the caller's.
func NewOp(name string) *Op { return &Op{Name: name, Site: fault.Here(), serial: opsMade.Add(1)} }

func (op *Op) String() string { return fmt.Sprintf("%s at %v", op.Name, op.Site) }

// OpError is an error that an operator has caused. Its text is that of Err.
type OpError struct {
	Op  *Op
	Err error
}

func (e *OpError) Error() string { return e.Err.Error() }
func (e *OpError) Unwrap() error { return e.Err }

// Errorf returns an [OpError] whose text begins with the operator's name and line.
func (op *Op) Errorf(format string, args ...any) error {
	return &OpError{op, fmt.Errorf("%v: %w", op, fmt.Errorf(format, args...))}
}

// Panicked returns the [OpError] of a recovered value. Call it while the stack still stands.
func (op *Op) Panicked(value any) error {
	if failure, ok := value.(Failure); ok {
		return op.Errorf("%w", failure.Err)
	}
	return &OpError{op, fault.Recovered(op.String(), value)}
}

// Origin is the source partition that records came from. A shuffle by key makes it zero, unless it is [PartitionWithOrigins].
type Origin struct{ Stream, Partition string }

// Task is the computation of one partition, on one goroutine.
type Task struct {
	Context context.Context
	Origin  Origin // of the chunk that is being handed on

	rank  rank               // likewise, while ranks are carried
	op    *Op                // the one that is running
	seen  atomic.Pointer[Op] // op, for other goroutines
	watch *stopwatch         // nil unless timed

	trace     Trace
	retracing bool

	room   *Room
	fail   context.CancelCauseFunc // of Context
	noRoom error
	visits uint
}

// Enter says that op runs from now on. A panic is laid at its door.
func (t *Task) Enter(op *Op) {
	if t.op != op {
		t.op = op
		t.seen.Store(op)
	}
	if t.watch != nil {
		t.watch.enter(op)
	}
	t.visits++
	if t.visits%visitsPerCheck == 0 && t.room != nil {
		t.checkRoom()
	}
}

// run calls f as a task of op. It hands the error to report, so that runtime.Goexit cannot pass for success.
func (e *Env) run(ctx context.Context, op *Op, report func(error), f func(*Task) error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	t := &Task{Context: ctx, room: e.Room, fail: fail}
	t.Enter(op)
	e.Activity.begin(t)
	var err error
	returned := false
	defer func() {
		if value := recover(); value != nil {
			err = t.op.Panicked(value)
		} else if !returned {
			err = t.op.Errorf("%w", fault.ErrGoexit)
		}
		e.Activity.end(t)
		report(err)
	}()
	err = f(t)
	err, returned = cmp.Or(err, t.noRoom), true
}

// straggleTime is how long a job's failed stage waits for the tasks that it has cancelled. One that is
// stuck in a user's function must not hide the failure.
const straggleTime = 3 * time.Second

// Each calls f, on the workers, for every partition that is at home on this node. It returns the first
// error, which cancels the other tasks, once they have returned.
func (e *Env) Each(ctx context.Context, op *Op, homes []int, f func(t *Task, p int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var local []int
	for p, home := range homes {
		if e.Here(home) {
			local = append(local, p)
		}
	}
	failed := make(chan struct{}, len(local))
	report := func(err error) {
		if err != nil {
			cancel(err)
			failed <- struct{}{}
		}
	}
	var next atomic.Int64
	threads := min(e.Threads, len(local))
	done := make(chan struct{}, threads)
	for range threads {
		go func() {
			defer func() { done <- struct{}{} }()
			for i := int(next.Add(1)) - 1; i < len(local) && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				e.run(ctx, op, report, func(t *Task) error { return f(t, local[i]) })
			}
		}()
	}
	for expired := (<-chan time.Time)(nil); threads > 0; {
		select {
		case <-done:
			threads--
		case <-failed:
			if expired == nil && e.inJob() {
				expired = time.After(straggleTime)
			}
		case <-expired:
			threads = 0
		}
	}
	return context.Cause(ctx)
}
