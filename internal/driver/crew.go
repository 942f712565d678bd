package driver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/internal/graph"
	"github.com/millrace/millrace/internal/journal"
)

// crew is the actors and goroutines of one run on one node.
type crew struct {
	cfg   Config
	graph *graph.Graph
	root  *actor.RootContext

	ctx        context.Context // ends with the run, for the reason that it ended
	end        context.CancelCauseFunc
	goroutines sync.WaitGroup
	owner      *actor.PID
	pids       []*actor.PID
	cleanUp    func() error
}

func newCrew(alive context.Context, system *actor.ActorSystem, cfg Config, g *graph.Graph) *crew {
	c := &crew{cfg: cfg, graph: g, root: system.Root, cleanUp: func() error { return nil }}
	c.ctx, c.end = context.WithCancelCause(alive)
	c.owner = c.root.Spawn(actor.PropsFromProducer(func() actor.Actor { return &owner{crew: c} }))
	return c
}

// begin readies the run for its actors.
func (c *crew) begin(run *graph.Run, epoch int64) error {
	if g := c.graph; g.SpillLimit > 0 && g.Storage == nil {
		scratch, remove, err := openScratch(c.ctx, g.SpillDir)
		if err != nil {
			return fmt.Errorf("dstream: making a directory to spill to: %w", err)
		}
		run.Store.Scratch, c.cleanUp = scratch, remove
	}
	return run.Begin(c.ctx, epoch)
}

func (c *crew) env(run *graph.Run) actors.Env {
	return actors.Env{Context: c.ctx, Owner: c.owner, Clock: run.Clock, Logger: c.graph.Logger, Go: c.goroutines.Go}
}

func (c *crew) spawn(props *actor.Props) *actor.PID {
	pid := c.root.Spawn(props)
	c.pids = append(c.pids, pid)
	c.root.Send(c.owner, watch{pid})
	return pid
}

// nodePIDs are the actors that every node has.
type nodePIDs struct{ blockManager, executor *actor.PID }

func (c *crew) spawnNode(run *graph.Run) nodePIDs {
	return nodePIDs{
		blockManager: c.spawn(actors.BlockManager(actors.BlockManagerConfig{Env: c.env(run), Store: run.Store})),
		executor:     c.spawn(actors.Executor(actors.ExecutorConfig{Env: c.env(run), Run: run.RunTask})),
	}
}

// spawnReceivers spawns this node's share of the receivers.
func (c *crew) spawnReceivers(run *graph.Run, node nodePIDs, tracker *actor.PID) (pids []*actor.PID) {
	for _, n := range receiversOf(c.graph, run.Env.Self(), run.Env.Nodes()) {
		pids = append(pids, c.spawn(actors.Receiver(actors.ReceiverConfig{
			Env: c.env(run), Stream: n.Op.Name, Source: n.Input.Source(), BlockManager: node.blockManager, Tracker: tracker,
		})))
	}
	return pids
}

// receiversOf returns the inputs that one of the nodes runs. Those that run once are dealt in turn.
func receiversOf(g *graph.Graph, node, nodes int) (inputs []*graph.Node) {
	dealt := 0
	for _, n := range g.Nodes() {
		if n.Input == nil {
			continue
		}
		if n.Input.Everywhere || dealt%nodes == node {
			inputs = append(inputs, n)
		}
		if !n.Input.Everywhere {
			dealt++
		}
	}
	return inputs
}

// leaderPIDs are the leader's actors that others speak to.
type leaderPIDs struct{ tracker, scheduler, generator *actor.PID }

func (c *crew) spawnLeader(run *graph.Run, leader *graph.Leader, outlook actors.Outlook, nodes []nodePIDs) leaderPIDs {
	env, plan := c.env(run), run.Plan
	tracker := actors.ReceiverTrackerConfig{
		Env: env, Batches: plan.Batches, Unallocated: plan.Unallocated,
		SealWait: min(max(c.graph.Interval/4, time.Millisecond), 250*time.Millisecond),
	}
	scheduler, writer := actors.JobSchedulerConfig{Env: env}, actors.CheckpointWriterConfig{Env: env}
	if leader.Log != nil {
		tracker.Log, writer.Write = leader.Log, leader.WriteCheckpoint
		c.goroutines.Go(func() { c.collect(leader.Log) })
	}
	for i, node := range nodes {
		tracker.Receivers += len(receiversOf(c.graph, i, len(nodes)))
		tracker.BlockManagers = append(tracker.BlockManagers, node.blockManager)
		scheduler.Executors = append(scheduler.Executors, node.executor)
	}
	generator := actors.JobGeneratorConfig{
		Env: env, Graph: leader, Interval: c.graph.Interval, Last: plan.Manifest.Time, Outlook: outlook, Limit: c.cfg.BatchLimit,
		Tracker:          c.spawn(actors.ReceiverTracker(tracker)),
		Scheduler:        c.spawn(actors.JobScheduler(scheduler)),
		CheckpointWriter: c.spawn(actors.CheckpointWriter(writer)),
	}
	if hook := c.cfg.BeforeCheckpoint; hook != nil {
		generator.Graph = hookedGraph{leader, hook}
	}
	for _, batch := range plan.Batches {
		generator.Replay = append(generator.Replay, batch.Time)
	}
	return leaderPIDs{generator.Tracker, generator.Scheduler, c.spawn(actors.JobGenerator(generator))}
}

// collect deletes the log's dead files while the run lasts, and the last of them if it ends cleanly.
func (c *crew) collect(log *journal.Log) {
	log.Collect(c.ctx, c.graph.Logger)
	if !errors.Is(context.Cause(c.ctx), errFinished) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), 5*time.Second)
	defer cancel()
	if err := log.Drain(ctx); err != nil {
		c.graph.Logger.Warn("some of the checkpoint's old files stay until the next start", "error", err)
	}
}

type hookedGraph struct {
	actors.Graph
	before func(graph.Time) error
}

func (g hookedGraph) EncodeState(ctx context.Context, t graph.Time) error {
	if err := g.before(t); err != nil {
		return err
	}
	return g.Graph.EncodeState(ctx, t)
}

// disband ends the run for the given reason, and returns once its actors and goroutines are gone.
func (c *crew) disband(reason error) error {
	c.end(reason)
	// The actors are silent now. Once each has passed a marker, none is starting a goroutine, and
	// once the goroutines are gone nothing is left to send to an actor that has stopped.
	all := append(c.pids, c.owner)
	for _, pid := range all {
		_ = c.root.RequestFuture(pid, &actor.Touch{}, time.Minute).Wait() // it fails if the actor is gone already
	}
	c.goroutines.Wait()
	for _, pid := range all {
		_ = c.root.PoisonFuture(pid).Wait() // likewise
	}
	return c.cleanUp()
}
