// Package driver takes a job through its life: it opens the checkpoint, runs one epoch for each list of
// members, and starts and stops the actors. It alone spawns actors. One process is a cluster of one.
package driver

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/internal/amend"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal/storage"
	"github.com/millrace/millrace/internal/mesh"
	"github.com/millrace/millrace/internal/redact"
	"github.com/millrace/millrace/internal/worker"
)

// Config holds all of a job's settings.
type Config struct {
	worker.Settings
	Interval  time.Duration
	WallClock bool // Clock tells the real time
	Changes   amend.Changes
	System    *actor.ActorSystem // nil for one of the job's own
	// StopTimeout is 0 for the default, under which a stop does not wait for what it cannot help.
	StopTimeout time.Duration
	BatchLimit  int          // 0 for none
	Cluster     mesh.Cluster // nil in one process
	Savepoints  *Schedule    // nil for none
	// SetRateControl says that the user has chosen for or against it.
	SetRateControl bool
	// Faults are the options' complaints.
	Faults []error

	// The hooks are for streamtest, and may be nil.

	// OnCommit is told of each commit, once its blocks are gone. It must not block.
	OnCommit func(t graph.Time)
	// BeforeCheckpoint may end the job between a batch's outputs and its checkpoint.
	BeforeCheckpoint func(t graph.Time) error
}

// Job is a graph with the state of its running. It is what a dstream.Context is. Its fields are not
// exported, so that they do not show in that type.
type Job struct {
	cfg      Config
	builder  *graph.Builder
	counters counters

	mu       sync.Mutex
	life     *life
	meters   *worker.Meters  // nil before the first start
	observer worker.Observer // nil if nobody listens; fixed by then
	saved    SavepointStatus
}

// life is one start of a job, up to its end.
type life struct {
	once     sync.Once
	startErr error

	stopping context.Context // ends when a stop is asked for
	stop     context.CancelFunc
	retiring context.Context // ends when a later generation waits for the whole cluster to stop
	retire   context.CancelFunc
	alive    context.Context // ends when the job is aborted or over
	abort    context.CancelCauseFunc

	started     chan struct{} // closed once the job takes input
	worker      atomic.Pointer[worker.Worker]
	inputLogged atomic.Bool // the sources of the latest epoch have stopped
	done        chan struct{}
	err         error // set before done is closed
}

// New returns a job with an empty graph.
func New(cfg Config) *Job {
	cfg.Logger, cfg.Storage = redact.Logger(cfg.Logger), storage.Guard(cfg.Storage)
	j := &Job{cfg: cfg, builder: &graph.Builder{Terms: graph.Terms{
		Interval: cfg.Interval, Durable: cfg.Storage != nil, Spills: cfg.SpillLimit > 0, Clustered: cfg.Cluster != nil, WallClock: cfg.WallClock,
	}}}
	for _, err := range cfg.Faults {
		j.builder.Fault(err)
	}
	if cfg.Cluster != nil && cfg.Storage == nil {
		j.builder.Fault(errors.New("dstream: a cluster needs a checkpoint that all its nodes reach; add WithCheckpoint or WithStorage"))
	}
	if cfg.Savepoints != nil && cfg.Storage == nil {
		j.builder.Fault(errNothingToSave)
	}
	j.Reset()
	return j
}

// Builder returns what the job's graph is built with.
func (j *Job) Builder() *graph.Builder { return j.builder }

// Settings returns those of the job's workers.
func (j *Job) Settings() worker.Settings { return j.cfg.Settings }

// Observe returns the job's observer, which create makes the first time. After Start that is too late,
// and the result is nil.
func (j *Job) Observe(create func() worker.Observer) (observer worker.Observer) {
	j.builder.Change("a listener was added after Start; add it first", func() {
		if j.observer == nil {
			j.observer = create()
		}
		observer = j.observer
	})
	return observer
}

// Reset lets a job that has ended start again, as a new process would.
func (j *Job) Reset() {
	l := &life{started: make(chan struct{}), done: make(chan struct{})}
	l.stopping, l.stop = context.WithCancel(context.Background())
	l.retiring, l.retire = context.WithCancel(context.Background())
	l.alive, l.abort = context.WithCancelCause(context.Background())
	j.mu.Lock()
	defer j.mu.Unlock()
	j.life = l
}

func (j *Job) current() *life {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.life
}

// Meters returns the job's counts, or nil before Start.
func (j *Job) Meters() *worker.Meters {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.meters
}

// Worker returns this node in the latest epoch, or nil if there has been none.
func (j *Job) Worker() *worker.Worker { return j.current().worker.Load() }

// Done returns a channel that is closed when the job has ended.
func (j *Job) Done() <-chan struct{} { return j.current().done }

// Start checks the graph, restores its state and starts the actors. Later calls return what the first did.
func (j *Job) Start() error {
	l := j.current()
	l.once.Do(func() {
		go j.live(l)
		select {
		case <-l.started:
		case <-l.done:
			if !l.hasStarted() {
				l.startErr = l.err
			}
		}
	})
	return l.startErr
}

func (l *life) hasStarted() bool {
	select {
	case <-l.started:
		return true
	default:
		return false
	}
}

// live runs the job to its end.
func (j *Job) live(l *life) {
	defer close(l.done)
	defer l.abort(nil)
	g := j.builder.Freeze()
	j.mu.Lock()
	if j.meters == nil {
		j.meters = &worker.Meters{Operators: make([]graph.Counters, len(g.Vertices))}
	}
	m := &member{Job: j, life: l, graph: g, meters: j.meters, started: sync.OnceFunc(func() { close(l.started) })}
	j.mu.Unlock()
	if j.observer != nil {
		j.observer.Starting(g, m.meters)
		defer func() { j.observer.Ended(l.err) }()
	}
	result := make(chan error, 1)
	go func() { result <- m.run() }()
	l.err = redact.Error(j.await(l, result))
}

// Stop asks for a clean stop, and does not wait for it.
func (j *Job) Stop() { j.current().stop() }

// Abort ends the job with err, at once and with nothing flushed.
func (j *Job) Abort(err error) { j.current().abort(err) }

// Wait returns the job's error once it has ended, or ctx's.
func (j *Job) Wait(ctx context.Context) error {
	l := j.current()
	select {
	case <-l.done:
		return l.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
