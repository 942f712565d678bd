// Package driver takes a graph through its life: it opens the checkpoint, spawns the actors, and
// runs the protocols that start and stop them.
package driver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/mesh"
	"github.com/millrace/millrace/internal/redact"
)

// Config holds all of a job's settings.
type Config struct {
	graph.Config
	System      *actor.ActorSystem // nil for one of the job's own
	StopTimeout time.Duration
	BatchLimit  int          // 0 for none
	Cluster     mesh.Cluster // nil in one process
	// SetRateControl says that the user has chosen for or against it.
	SetRateControl bool
	// Faults are the options' complaints.
	Faults []error

	// The hooks are for streamtest, and may be nil.

	// OnCommit is told of each commit. It must not block.
	OnCommit func(t graph.Time)
	// BeforeCheckpoint may end the job between a batch's outputs and its checkpoint.
	BeforeCheckpoint func(t graph.Time) error
}

// Job is a graph with the state of its running. It is what a dstream.Context is. Its fields are not
// exported, so that they do not show in that type.
type Job struct {
	cfg   Config
	graph *graph.Graph

	mu   sync.Mutex
	life *life
}

// life is one start of a job, up to its end.
type life struct {
	once     sync.Once
	startErr error

	stopping context.Context // ends when a stop is asked for
	stop     context.CancelFunc
	alive    context.Context // ends when the job is aborted or over
	abort    context.CancelCauseFunc

	run  *graph.Run // guarded by Job.mu
	done chan struct{}
	err  error // set before done is closed
}

// New returns a job with an empty graph.
func New(cfg Config) *Job {
	cfg.Logger = redact.Logger(cfg.Logger)
	j := &Job{cfg: cfg, graph: &graph.Graph{Config: cfg.Config}}
	for _, err := range cfg.Faults {
		j.graph.Fault(err)
	}
	if cfg.Cluster != nil && cfg.Storage == nil {
		j.graph.Fault(errors.New("dstream: a cluster needs a checkpoint that all its nodes reach; add WithCheckpoint or WithStorage"))
	}
	j.Reset()
	return j
}

// Graph returns the job's graph.
func (j *Job) Graph() *graph.Graph { return j.graph }

// Reset lets a job that has ended start again, as a new process would.
func (j *Job) Reset() {
	l := &life{done: make(chan struct{})}
	l.stopping, l.stop = context.WithCancel(context.Background())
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

// Run returns the latest run, or nil if there has been none.
func (j *Job) Run() *graph.Run {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.life.run
}

// Done returns a channel that is closed when the job has ended.
func (j *Job) Done() <-chan struct{} { return j.current().done }

// Start checks the graph, restores its state and starts the actors. Later calls return what the first did.
func (j *Job) Start() error {
	l := j.current()
	l.once.Do(func() {
		started := make(chan struct{})
		go j.live(l, sync.OnceFunc(func() { close(started) }))
		select {
		case <-started:
		case <-l.done:
			select {
			case <-started:
			default:
				l.startErr = l.err
			}
		}
	})
	return l.startErr
}

// abortGrace is how long an aborted job waits for user code that ignores its context.
const abortGrace = time.Second

// live runs the job to its end, and holds a stop to its deadline.
func (j *Job) live(l *life, started func()) {
	result := make(chan error, 1)
	go func() { result <- j.run(l, started) }()
	defer close(l.done)
	defer func() { l.err = j.graph.End(l.err) }()
	defer l.abort(nil)
	var deadline <-chan time.Time
	for stopping := l.stopping.Done(); ; {
		select {
		case l.err = <-result:
			return
		case <-stopping:
			stopping, deadline = nil, time.After(j.cfg.StopTimeout)
		case <-deadline:
			if l.alive.Err() != nil {
				l.err = context.Cause(l.alive)
				return
			}
			l.abort(fmt.Errorf("dstream: the job did not finish its input within %v of the stop; see WithStopTimeout: %w",
				j.cfg.StopTimeout, context.DeadlineExceeded))
			deadline = time.After(abortGrace)
		}
	}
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

func (j *Job) run(l *life, started func()) error {
	if err := j.graph.Freeze(); err != nil {
		return err
	}
	system := j.cfg.System
	if system == nil {
		system = actor.NewActorSystem(actor.WithDeadLetterRequestLogging(false),
			actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
		defer system.Shutdown()
	}
	if j.cfg.Cluster != nil {
		return j.runInCluster(l, system, started)
	}
	return j.runAlone(l, system, started)
}

func (j *Job) publish(l *life, run *graph.Run) {
	j.mu.Lock()
	defer j.mu.Unlock()
	l.run = run
}

// runAlone runs the job in this process.
func (j *Job) runAlone(l *life, system *actor.ActorSystem, started func()) (err error) {
	g := j.graph
	unlock, err := lock(g.Storage)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()

	c := newCrew(l.alive, system, j.cfg, g)
	defer func() { err = errors.Join(err, c.disband(err)) }()

	plan, recovered, err := g.Resume(c.ctx)
	if err != nil {
		return err
	}
	run, err := g.Load(c.ctx, graph.Setup{Lifetime: c.ctx, Go: c.goroutines.Go, Plan: plan, Workers: g.Workers})
	if err != nil {
		return err
	}
	leader, err := claim(c.ctx, g, plan, recovered, run)
	if err != nil {
		return err
	}
	var epoch int64
	if leader.Log != nil {
		epoch = leader.Log.Epoch()
	}
	if err := c.begin(run, epoch); err != nil {
		return err
	}
	j.publish(l, run)

	node := c.spawnNode(run)
	core := c.spawnLeader(run, leader, run.Outlook(plan.Manifest.Time), []nodePIDs{node})
	return c.lead(l.stopping, begin{leaderPIDs: core, receivers: c.spawnReceivers(run, node, core.tracker), started: started})
}
