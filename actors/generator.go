package actors

import (
	"errors"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/internal/timeline"
	"github.com/millrace/millrace/messages"
)

// JobGeneratorConfig configures a [JobGenerator].
type JobGeneratorConfig struct {
	Env
	// Executors has one for each node. Set either that or Graph.
	Executors                            []*actor.PID
	Graph                                Graph
	Tracker, Scheduler, CheckpointWriter *actor.PID
	// Interval is a positive, whole number of milliseconds.
	Interval time.Duration
	// Last is the time of the last checkpointed batch, or else the zero time: one interval before
	// the first batch. It is a multiple of the interval. Outlook is the graph's at that time.
	Last    messages.Time
	Outlook Outlook
	// Replay has the times of the batches logged after Last, in order.
	Replay []messages.Time
	// Limit, if positive, is the number of batches to run after those. See [messages.LastBatchDue].
	Limit int

	// The rest is used only with Executors.

	// Layouts has the layout of each batch of Replay, and then that of new batches.
	Layouts []messages.Layout
	// Absent and Shift are those of the batch at Last.
	Absent, Shift messages.Time
	// Ahead says that an earlier run has left batch time ahead of the real time. Windows that must report
	// at the end of the input are then shifted, so that the lead does not grow.
	Ahead bool
	// Resumed says that an earlier run has ended, however lately, so sources may hold input that it did not read.
	Resumed bool
	// Rewrite, if set, says what the next checkpoint is to hold besides changes. It must not block.
	Rewrite func() messages.Rewrite
}

// JobGenerator takes one batch at a time through allocation, jobs and checkpoint.
func JobGenerator(cfg JobGeneratorConfig) *actor.Props {
	return props("the job generator", cfg.Env, func(s *shell) func(actor.Context) {
		line := timeline.New(timeline.Config{
			Interval: messages.Time(cfg.Interval.Milliseconds()), Last: cfg.Last, Outlook: timeline.Outlook(cfg.Outlook),
			Replay: cfg.Replay, Limit: cfg.Limit, Layouts: cfg.Layouts, Absent: cfg.Absent, Shift: cfg.Shift, Ahead: cfg.Ahead,
			Resumed: cfg.Resumed, Plain: cfg.Graph != nil,
		})
		g := &generator{shell: s, cfg: cfg, line: line, cleaned: cfg.Last, clearing: map[messages.Time]int{}, cancelTick: func() {}}
		return g.receive
	})
}

type generator struct {
	*shell
	cfg     JobGeneratorConfig
	line    *timeline.Timeline
	cleaned messages.Time // the latest batch that the tracker has cleaned up
	stopper *actor.PID    // waits for GeneratorStopped

	// The executors build, clear or encode one batch at a time. These gather their answers.
	awaited int
	jobs    []messages.Job
	outlook timeline.Outlook
	// clearing counts the answers to ClearCheckpointData, which runs beside the rest.
	clearing map[messages.Time]int

	started    bool
	holding    bool          // the batch that is running leaves input waiting
	tick       messages.Time // what the timer is set for
	cancelTick func()
}

var errDiverged = errors.New("the nodes have made different jobs of one batch; run the same program on all")

func (g *generator) receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case messages.StartGenerator:
		g.started = true
	case messages.GenerateJobs:
		g.line.Tick(m.Time)
	case messages.StopGenerator:
		g.line.Stop(m)
		g.stopper = ctx.Sender()
		g.cancelTick()
	default:
		if err := g.stepBatch(m); err != nil {
			g.fail(err)
			return
		}
	}
	if g.started {
		g.proceed()
	}
}

func (g *generator) nodes() int { return max(len(g.cfg.Executors), 1) }

// tell sends a request to every node.
func (g *generator) tell(request any) {
	if g.cfg.Graph != nil {
		g.serve(graphWorker{g.cfg.Graph}, request, func(reply any) any { return reply })
	}
	for _, executor := range g.cfg.Executors {
		g.send(executor, request)
	}
}

func (g *generator) ask(request any) {
	g.awaited, g.jobs, g.outlook = g.nodes(), nil, timeline.Outlook{}
	g.tell(request)
}

// stepBatch takes a batch one message further, from its allocation to its completion.
func (g *generator) stepBatch(message any) error {
	last := g.line.Last()
	switch m := message.(type) {
	case messages.BlocksAllocated:
		if m.Err != nil {
			return m.Err
		}
		g.line.Allocated(m.Batch)
		delay := max(g.Clock.Now().Sub(time.UnixMilli(int64(last))), 0) // a stop's batch is early
		g.ask(messages.BuildBatch{Batch: m.Batch, Delay: delay, CatchingUp: g.holding, Stopping: g.line.RanLast()})
	case messages.BatchBuilt:
		if m.Err != nil {
			return m.Err
		}
		if g.awaited < g.nodes() && !slices.Equal(g.jobs, m.Jobs) {
			return errDiverged
		}
		g.jobs = m.Jobs
		g.awaited--
		if g.awaited == 0 {
			g.post(messages.DoCheckpoint{Time: last}) // handled after this message, and before the answer
			g.send(g.cfg.Scheduler, messages.SubmitJobSet{Time: last, Jobs: m.Jobs})
		}
	case messages.BatchFailed:
		return m.Err
	case messages.BatchCompleted:
		g.post(messages.ClearMetadata(m))
	case messages.ClearMetadata:
		g.ask(m)
	case messages.MetadataCleared:
		g.outlook = g.outlook.Merge(timeline.Outlook{Due: m.Due, Unreported: m.Unreported, Wanted: m.Wanted})
		g.awaited--
		if g.awaited == 0 {
			g.line.Completed(g.outlook)
		}
		return m.Err
	default:
		return g.stepCheckpoint(m)
	}
	return nil
}

// stepCheckpoint takes a checkpoint one message further, from its encoding to the cleaning up after it.
func (g *generator) stepCheckpoint(message any) error {
	switch m := message.(type) {
	case messages.StateEncoded:
		g.awaited--
		if m.Err == nil && g.awaited == 0 {
			g.line.Encoded()
			g.post(messages.DoCheckpoint{Time: m.Time, Completed: true})
		}
		return m.Err
	case messages.DoCheckpoint:
		g.send(g.cfg.CheckpointWriter, m)
	case messages.CheckpointWritten:
		if m.Err == nil {
			g.line.Committed(m.Time)
			g.post(messages.ClearCheckpointData{Time: m.Time})
		}
		return m.Err
	case messages.ClearCheckpointData:
		g.tell(m)
	case messages.CheckpointDataCleared:
		g.clearing[m.Time]++
		if g.clearing[m.Time] == g.nodes() {
			delete(g.clearing, m.Time)
			g.send(g.cfg.Tracker, messages.CleanupOldBatches(m))
		}
	case messages.BatchesCleaned:
		if m.Err == nil {
			g.cleaned = m.Time
			g.send(g.Owner, messages.BatchCommitted{Time: m.Time})
		}
		return m.Err
	}
	return nil
}

// proceed starts whatever the timeline allows next.
func (g *generator) proceed() {
	if g.line.MayEncode() {
		g.line.BeginEncoding()
		request := messages.EncodeState{Time: g.line.Last()}
		if g.cfg.Rewrite != nil {
			request.Rewrite = g.cfg.Rewrite()
		}
		g.ask(request)
	}
	batch, ok := g.line.Begin(g.Clock.Now(), g.Clock.Missed())
	if ok {
		g.holding = batch.Hold
		g.send(g.cfg.Tracker, batch)
	}
	switch next := g.line.NextTick(); {
	case g.line.Busy():
	case g.line.LastIsDue():
		g.send(g.Owner, messages.LastBatchDue{})
	case g.line.Stopping():
		if g.line.Finished() && g.cleaned == g.line.Last() {
			g.send(g.stopper, messages.GeneratorStopped{})
			g.stopper = nil
		}
	case g.tick != next:
		g.cancelTick()
		g.tick, g.cancelTick = next, g.at(time.UnixMilli(int64(next)), messages.GenerateJobs{Time: next})
	}
}
