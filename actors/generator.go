package actors

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// Graph is a program's streams and outputs, as a [JobGenerator] sees them. The methods that take
// a context are called one at a time, never while a job runs, and may run user code.
type Graph interface {
	// GenerateJobs returns the jobs that make up a batch.
	GenerateJobs(ctx context.Context, batch messages.Batch) ([]messages.Job, error)
	// ClearMetadata drops what only the completed batch of time t needed.
	ClearMetadata(ctx context.Context, t messages.Time) (Outlook, error)
	// EncodeState sets aside what has changed up to batch t, for the CheckpointWriter to write.
	EncodeState(ctx context.Context, t messages.Time) error
	// ClearCheckpointData says that no batch up to t will run again. It must not block.
	ClearCheckpointData(t messages.Time)
}

// Outlook says which later batches a graph needs. A zero time stands for none.
type Outlook struct {
	// Due is the next tick that must not be skipped, as a window that holds data or a timer is due.
	Due messages.Time
	// Unreported is the next tick at which a window would report data that it has not yet.
	Unreported messages.Time
}

// JobGeneratorConfig configures a [JobGenerator].
type JobGeneratorConfig struct {
	Env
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
}

// JobGenerator takes one batch at a time through allocation, jobs and checkpoint.
func JobGenerator(cfg JobGeneratorConfig) *actor.Props {
	return props("the job generator", cfg.Env, func(s *shell) func(actor.Context) {
		line := timeline{
			interval: messages.Time(cfg.Interval.Milliseconds()), replay: cfg.Replay, outlook: cfg.Outlook, left: cfg.Limit,
			due: cfg.Last, last: cfg.Last, encoded: cfg.Last, committed: cfg.Last,
		}
		return (&generator{shell: s, cfg: cfg, line: line, cleaned: cfg.Last, cancelTick: func() {}}).receive
	})
}

type (
	jobsGenerated struct {
		jobs []messages.Job
		err  error
	}
	metadataCleared struct {
		outlook Outlook
		err     error
	}
	stateEncoded struct{ err error }
)

type generator struct {
	*shell
	cfg     JobGeneratorConfig
	line    timeline
	cleaned messages.Time // the latest batch that the tracker has cleaned up
	stopper *actor.PID    // waits for GeneratorStopped

	started    bool
	tick       messages.Time // what the timer is set for
	cancelTick func()
}

func (g *generator) receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case messages.StartGenerator:
		g.started = true
	case messages.GenerateJobs:
		g.line.due = max(g.line.due, m.Time)
	case messages.StopGenerator:
		g.line.stopping, g.line.final, g.stopper = true, m.Final, ctx.Sender()
		g.cancelTick()
	default:
		if err := g.step(m); err != nil {
			g.fail(err)
			return
		}
	}
	if g.started {
		g.proceed()
	}
}

// step takes a batch one message further.
func (g *generator) step(message any) error {
	last := g.line.last
	switch m := message.(type) {
	case messages.BlocksAllocated:
		if m.Err == nil {
			g.generate(m.Batch)
		}
		return m.Err
	case jobsGenerated:
		if m.err == nil {
			g.post(messages.DoCheckpoint{Time: last}) // handled after this message, and before the answer
			g.send(g.cfg.Scheduler, messages.SubmitJobSet{Time: last, Jobs: m.jobs})
		}
		return m.err
	case messages.BatchFailed:
		return m.Err
	case messages.BatchCompleted:
		g.post(messages.ClearMetadata(m))
	case messages.ClearMetadata:
		g.clearMetadata(m.Time)
	case metadataCleared:
		g.line.busy, g.line.outlook = false, m.outlook
		return m.err
	case stateEncoded:
		if g.line.busy = false; m.err == nil {
			g.post(messages.DoCheckpoint{Time: last, Completed: true})
		}
		return m.err
	case messages.DoCheckpoint:
		g.send(g.cfg.CheckpointWriter, m)
	case messages.CheckpointWritten:
		if m.Err == nil {
			g.line.committed = m.Time
			g.post(messages.ClearCheckpointData{Time: m.Time})
		}
		return m.Err
	case messages.ClearCheckpointData:
		g.cfg.Graph.ClearCheckpointData(m.Time)
		g.send(g.cfg.Tracker, messages.CleanupOldBatches(m))
	case messages.BatchesCleaned:
		if m.Err == nil {
			g.cleaned = m.Time
			g.send(g.Owner, messages.BatchCommitted{Time: m.Time})
		}
		return m.Err
	}
	return nil
}

func (g *generator) generate(batch messages.Batch) {
	var jobs []messages.Job
	g.background(func(ctx context.Context) (err error) {
		jobs, err = g.cfg.Graph.GenerateJobs(ctx, batch)
		return err
	}, func(err error) any { return jobsGenerated{jobs, err} })
}

func (g *generator) clearMetadata(t messages.Time) {
	var outlook Outlook
	g.background(func(ctx context.Context) (err error) {
		outlook, err = g.cfg.Graph.ClearMetadata(ctx, t)
		return err
	}, func(err error) any { return metadataCleared{outlook, err} })
}

// proceed starts whatever the timeline allows next.
func (g *generator) proceed() {
	if last := g.line.last; g.line.encodeNext() {
		g.background(
			func(ctx context.Context) error { return g.cfg.Graph.EncodeState(ctx, last) },
			func(err error) any { return stateEncoded{err} })
	}
	if batch, ok := g.line.next(g.Clock.Missed()); ok {
		g.send(g.cfg.Tracker, batch)
	}
	switch next := g.line.last + g.line.interval; {
	case g.line.busy:
	case g.line.lastIsDue():
		g.send(g.Owner, messages.LastBatchDue{})
	case g.line.stopping:
		if g.cleaned == g.line.last {
			g.send(g.stopper, messages.GeneratorStopped{})
			g.stopper = nil
		}
	case g.tick != next:
		g.cancelTick()
		g.tick, g.cancelTick = next, g.at(time.UnixMilli(int64(next)), messages.GenerateJobs{Time: next})
	}
}
