package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
	"github.com/millrace/millrace/internal/mesh"
	"github.com/millrace/millrace/internal/worker"
	"github.com/millrace/millrace/messages"
)

// epoch is one node's part in one round.
type epoch struct {
	crew
	cfg    Config
	member *member
	round  mesh.Round
	link   *link
	worker *worker.Worker

	// The rest is the leader's.
	log       *journal.Log // nil without a checkpoint
	ahead     bool         // the log is ahead of the clock
	begin     begin
	changing  context.Context // ends when a node wants to join or to leave
	change    context.CancelFunc
	dismissed []int // the nodes on which the job ends if the epoch finishes

	mu      sync.Mutex
	leaving map[int]bool
}

func newEpoch(m *member, round mesh.Round) *epoch {
	e := &epoch{cfg: m.cfg, member: m, round: round, dismissed: everyone(round), leaving: map[int]bool{}}
	e.root = m.system.Root
	e.ctx, e.end = context.WithCancelCause(m.life.alive)
	e.changing, e.change = context.WithCancel(e.ctx)
	e.link = newLink(m.system, round, e.end)
	e.owner = e.root.Spawn(ownerProps(ownerConfig{
		ctx: e.ctx, end: e.end, sources: m.graph.Sources(), durable: m.graph.Durable, onCommit: m.cfg.OnCommit,
	}))
	m.life.inputLogged.Store(false)
	return e
}

func (e *epoch) leads() bool { return e.round.Self() == 0 }

// closeTier gives up the disk for state, once the epoch is over.
func (e *epoch) closeTier() error {
	if e.worker == nil {
		return nil
	}
	return e.worker.CloseTier()
}

// prepare returns once all nodes have loaded the checkpoint and spawned their actors.
func (e *epoch) prepare() error {
	number, err := e.resume()
	if err != nil {
		return err
	}
	if e.cfg.SpillLimit > 0 && e.cfg.Storage == nil {
		scratch, remove, err := openScratch(e.ctx, e.cfg.SpillDir)
		if err != nil {
			return fmt.Errorf("dstream: making a directory to spill to: %w", err)
		}
		e.worker.Store.Scratch, e.cleanUp = scratch, remove
	}
	sources, err := e.worker.Open(number)
	if err != nil {
		return err
	}
	outlooks, err := share(e.ctx, e.round, e.worker.Outlook())
	if err != nil {
		return err
	}
	e.spawnAll(sources, outlooks)
	e.round.Listen(e.link.receive)
	if _, err := share(e.ctx, e.round, "ready"); err != nil {
		return err
	}
	e.member.life.worker.Store(e.worker)
	if members := e.round.Members(); members != nil {
		e.cfg.Logger.Info("the epoch has begun", "epoch", number, "nodes", len(members), "leader", members[0], "leading", e.leads())
	}
	return nil
}

// spawnAll spawns this node's actors, and makes a proxy for each actor of another node that they speak to.
func (e *epoch) spawnAll(sources map[int]actors.Source, outlooks []actors.Outlook) {
	w, self := e.worker, e.round.Self()
	env := actors.Env{Context: e.ctx, Owner: e.owner, Clock: w.Clock, Logger: e.cfg.Logger, Go: e.goroutines.Go}
	blockManager := e.link.serve(blockManagerRole, e.spawn(actors.BlockManager(actors.BlockManagerConfig{Env: env, Store: w.Store})))
	e.link.serve(executorRole, e.spawn(actors.Executor(actors.ExecutorConfig{
		Env: env, Run: w.RunTask, Worker: memberWorker{w, e.member}, BlockManager: blockManager,
	})))
	if e.leads() {
		e.spawnLeader(env, outlooks)
	}
	for _, r := range []role{ownerRole, schedulerRole, generatorRole, writerRole} {
		e.link.pid(0, r)
	}
	tracker := e.link.pid(0, trackerRole)
	for i, v := range w.Graph.Receivers(self, e.round.Nodes()) {
		e.link.serve(receiverRole+role(i), e.spawn(actors.Receiver(actors.ReceiverConfig{
			Env: env, Stream: v.Op.Name, Source: sources[v.Index], BlockManager: blockManager, Tracker: tracker,
		})))
	}
	if !e.leads() {
		return
	}
	e.begin = begin{
		tracker: tracker, generator: e.link.pid(0, generatorRole), blockManager: blockManager,
		started: e.member.started, inputLogged: func() { e.member.life.inputLogged.Store(true) }, handsOver: e.handsOver,
	}
	for node := range e.round.Nodes() {
		for i := range w.Graph.Receivers(node, e.round.Nodes()) {
			e.begin.receivers = append(e.begin.receivers, e.link.pid(node, receiverRole+role(i)))
		}
	}
	e.link.direct = func(from int, message any) {
		if _, ok := message.(leave); ok {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.leaving[from] = true
			e.change()
		}
	}
}

func (e *epoch) spawnLeader(env actors.Env, outlooks []actors.Outlook) {
	plan := e.worker.Plan
	tracker := actors.ReceiverTrackerConfig{
		Env: env, Batches: plan.Batches, Unallocated: plan.Unallocated,
		SealWait: min(max(e.cfg.Interval/4, time.Millisecond), 250*time.Millisecond),
	}
	var executors []*actor.PID
	var outlook graph.Outlook
	for node := range e.round.Nodes() {
		tracker.Receivers += len(e.worker.Graph.Receivers(node, e.round.Nodes()))
		tracker.BlockManagers = append(tracker.BlockManagers, e.link.pid(node, blockManagerRole))
		executors, outlook = append(executors, e.link.pid(node, executorRole)), outlook.Merge(graph.Outlook(outlooks[node]))
	}
	writer := actors.CheckpointWriterConfig{Env: env}
	generator := actors.JobGeneratorConfig{
		Env: env, Executors: executors, Interval: e.cfg.Interval, Limit: e.member.batchesLeft(), Outlook: actors.Outlook(outlook),
		Last: plan.Manifest.Time, Absent: plan.Manifest.Absent, Shift: plan.Manifest.Shift, Layouts: e.worker.Layouts(),
		Ahead: e.ahead, Resumed: plan.Logged() > plan.Manifest.Zero,
	}
	for _, batch := range plan.Batches {
		generator.Replay = append(generator.Replay, batch.Time)
	}
	if e.log != nil {
		tracker.Log, writer.Executors, writer.Commit, generator.Rewrite = e.log, executors, e.commit, e.log.Rewrite
		e.log.OnSavepoint = e.member.noteSavepoint
		e.goroutines.Go(e.collect)
		e.goroutines.Go(e.takeSavepoints)
	} else {
		writer.Write = e.settle
	}
	e.link.serve(ownerRole, e.owner)
	generator.Tracker = e.link.serve(trackerRole, e.spawn(actors.ReceiverTracker(tracker)))
	generator.Scheduler = e.link.serve(schedulerRole, e.spawn(actors.JobScheduler(actors.JobSchedulerConfig{Env: env, Executors: executors})))
	generator.CheckpointWriter = e.link.serve(writerRole, e.spawn(actors.CheckpointWriter(writer)))
	e.link.serve(generatorRole, e.spawn(actors.JobGenerator(generator)))
}

// settle stands for the checkpoint of a job that has none.
func (e *epoch) settle(ctx context.Context, t messages.Time) error {
	if err := e.worker.AwaitWrite(ctx, t); err != nil {
		return err
	}
	return e.worker.Publish(ctx)
}

// commit makes the nodes' files the checkpoint, and then publishes what has waited for it.
func (e *epoch) commit(ctx context.Context, all messages.StateWritten) error {
	if err := e.worker.AwaitWrite(ctx, all.Time); err != nil {
		return err
	}
	if err := e.log.Advance(ctx, all); err != nil {
		return fmt.Errorf("dstream: writing the checkpoint: %w", err)
	}
	return e.worker.Publish(ctx)
}

// collect deletes the files that checkpoints have made needless, and after a clean stop the last of them.
func (e *epoch) collect() {
	e.log.Collect(e.ctx, e.cfg.Logger)
	if !errors.Is(context.Cause(e.ctx), errFinished) {
		return
	}
	ctx, cancel := context.WithTimeout(e.member.life.alive, 5*time.Second)
	defer cancel()
	if err := e.log.Drain(ctx); err != nil {
		e.cfg.Logger.Warn("some of the checkpoint's old files stay until the next start", "error", err)
	}
}

// leave tells the leader that the sender has been asked to stop.
type leave struct{}

// work returns when the epoch is over: nil if this node leads it, and has brought it to a clean end.
func (e *epoch) work() error {
	stopping := e.member.life.stopping
	if e.leads() {
		defer context.AfterFunc(stopping, e.change)()
		defer context.AfterFunc(e.member.life.retiring, e.member.life.stop)()
		defer context.AfterFunc(e.round.Newcomer(), e.change)()
		e.root.Send(e.owner, e.begin)
		<-e.changing.Done()
		e.root.Send(e.owner, stop{})
	} else {
		e.member.started()
		defer context.AfterFunc(stopping, func() { e.link.tell(0, leave{}) })()
	}
	<-e.ctx.Done()
	if err := context.Cause(e.ctx); !errors.Is(err, errFinished) {
		return err
	}
	return nil
}

// handOverWait is how long a change of members waits for the running batch. After that it is replayed.
const handOverWait = 5 * time.Second

// handsOver is called once all input is logged. It reports whether any node stays, in which case only
// the others are dismissed.
func (e *epoch) handsOver() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.member.life.stopping.Err() != nil {
		e.leaving[0] = true
	}
	if len(e.leaving) == e.round.Nodes() || e.member.life.retiring.Err() != nil {
		return false
	}
	e.dismissed = slices.Collect(maps.Keys(e.leaving))
	timer := time.AfterFunc(handOverWait, func() { e.end(errFinished) })
	context.AfterFunc(e.ctx, func() { timer.Stop() })
	return true
}
