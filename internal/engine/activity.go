package engine

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// opsMade numbers operators in the order they were made.
var opsMade atomic.Uint64

// Activity follows the tasks of an environment: where they are now, and how long they took.
// It is safe for concurrent use.
type Activity struct {
	// Timed says that operators count their records and time. Set it before the first task.
	Timed bool

	mu      sync.Mutex
	tasks   []*Task
	since   time.Time // when tasks last became non-empty
	busy    time.Duration
	spent   map[*Op]time.Duration
	parents []adoption // in the order of after
}

type adoption struct {
	after  uint64
	parent *Op
}

// Adopt counts the operators that are made from now on, as Transform's function makes them, as parts of op.
func (a *Activity) Adopt(op *Op) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.parents = append(a.parents, adoption{opsMade.Load(), op})
}

// Disown undoes every Adopt.
func (a *Activity) Disown() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.parents = a.parents[:0]
}

func (a *Activity) owner(op *Op) *Op {
	for _, adopted := range slices.Backward(a.parents) {
		if adopted.after < op.serial {
			return adopted.parent
		}
	}
	return op
}

// Running returns the operator that each task is in.
func (a *Activity) Running() (ops []*Op) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range a.tasks {
		ops = append(ops, a.owner(t.seen.Load()))
	}
	return ops
}

// Take returns for how long any task ran since the last call, and each operator's time on all workers.
func (a *Activity) Take() (busy time.Duration, spent map[*Op]time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	busy, spent, a.busy, a.spent = a.busy, a.spent, 0, nil
	return busy, spent
}

// Peek returns what Take would, and leaves it to be taken.
func (a *Activity) Peek() (busy time.Duration, spent map[*Op]time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.busy, maps.Clone(a.spent)
}

func (a *Activity) begin(t *Task) {
	if a == nil {
		return
	}
	var start time.Time
	if a.Timed {
		start = time.Now()
		t.watch = newStopwatch(t.op, func() time.Duration { return time.Since(start) })
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tasks = append(a.tasks, t)
	if len(a.tasks) == 1 {
		a.since = start
	}
}

func (a *Activity) end(t *Task) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.tasks = slices.DeleteFunc(a.tasks, func(other *Task) bool { return other == t })
	if t.watch == nil {
		return
	}
	if len(a.tasks) == 0 {
		a.busy += time.Since(a.since)
	}
	if a.spent == nil {
		a.spent = map[*Op]time.Duration{}
	}
	for _, c := range t.watch.stop() {
		a.spent[a.owner(c.op)] += c.spent
	}
}
