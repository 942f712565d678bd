package actors_test

import (
	"context"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/messages"
)

var oneJob = []messages.Job{{Name: "Print"}}

// fakeGraph has one job in each batch.
type fakeGraph struct {
	generate func(context.Context) error
	outlooks map[messages.Time]actors.Outlook
}

func (g fakeGraph) GenerateJobs(ctx context.Context, _ messages.Batch) ([]messages.Job, error) {
	if g.generate != nil {
		return oneJob, g.generate(ctx)
	}
	return oneJob, nil
}

func (g fakeGraph) ClearMetadata(_ context.Context, t messages.Time) (actors.Outlook, error) {
	return g.outlooks[t], nil
}

func (fakeGraph) EncodeState(context.Context, messages.Time) error { return nil }
func (fakeGraph) ClearCheckpointData(messages.Time)                {}

// generatorStage has a probe of its own for the checkpoint writer, whose messages run beside the rest.
type generatorStage struct {
	*stage
	writer    *actortest.Probe
	generator *actor.PID
}

func newGenerator(t *testing.T, cfg actors.JobGeneratorConfig) *generatorStage {
	s := &generatorStage{stage: newStage(t)}
	s.writer = actortest.NewProbeIn(t, s.System())
	cfg.Env, cfg.Interval = s.env, time.Second
	cfg.Tracker, cfg.Scheduler, cfg.CheckpointWriter = s.PID(), s.PID(), s.writer.PID()
	if cfg.Graph == nil {
		cfg.Graph = fakeGraph{}
	}
	s.generator = s.Spawn(actors.JobGenerator(cfg))
	s.Send(s.generator, messages.StartGenerator{})
	return s
}

// runBatch plays the tracker and the scheduler for one batch.
func (s *generatorStage) runBatch(want messages.AllocateBlocks) {
	s.Expect(want)
	s.Reply(messages.BlocksAllocated{Batch: messages.Batch{Time: want.Time}})
	s.Expect(messages.SubmitJobSet{Time: want.Time, Jobs: oneJob})
	s.Reply(messages.BatchCompleted{Time: want.Time})
}

func (s *generatorStage) runBatches(times ...messages.Time) {
	for _, t := range times {
		s.runBatch(messages.AllocateBlocks{Time: t})
	}
}

// nextCheckpoint returns the time of the next checkpoint that needs writing.
func (s *generatorStage) nextCheckpoint() messages.Time {
	for {
		if m := actortest.Expect[messages.DoCheckpoint](s.writer); m.Completed {
			return m.Time
		}
	}
}

func TestGeneratorAllocatesThenSubmitsThenCheckpoints(t *testing.T) {
	s := newStage(t)
	generator := s.Spawn(actors.JobGenerator(actors.JobGeneratorConfig{
		Env: s.env, Graph: fakeGraph{}, Interval: time.Second, Tracker: s.PID(), Scheduler: s.PID(), CheckpointWriter: s.PID(),
	}))
	s.Send(generator, messages.StartGenerator{})
	s.Send(generator, messages.StartGenerator{})
	s.ExpectNothingFrom(generator)
	s.clock.Advance(time.Second)
	s.Expect(messages.AllocateBlocks{Time: 1000})
	s.ExpectNothingFrom(generator)
	s.Reply(messages.BlocksAllocated{Batch: messages.Batch{Time: 1000}})
	s.Expect(messages.SubmitJobSet{Time: 1000, Jobs: oneJob})
	s.Expect(messages.DoCheckpoint{Time: 1000})
	s.Reply(messages.BatchCompleted{Time: 1000})
	s.Expect(messages.DoCheckpoint{Time: 1000, Completed: true})
	s.ExpectNothingFrom(generator) // nothing is cleaned up before the checkpoint is durable
	s.Reply(messages.CheckpointWritten{Time: 1000})
	s.Expect(messages.CleanupOldBatches{Time: 1000})
	s.Reply(messages.BatchesCleaned{Time: 1000})
	s.Expect(messages.BatchCommitted{Time: 1000})
	s.Send(generator, messages.GenerateJobs{Time: 1000})
	s.ExpectNothingFrom(generator)
}

func TestGeneratorTakesUpNoOtherTimeWhileUserCodeRuns(t *testing.T) {
	var s *generatorStage
	s = newGenerator(t, actors.JobGeneratorConfig{Graph: fakeGraph{generate: func(ctx context.Context) error {
		return ask(ctx, s.stage, "generate")
	}}})
	s.Send(s.generator, messages.GenerateJobs{Time: 1000})
	s.Expect(messages.AllocateBlocks{Time: 1000})
	s.Reply(messages.BlocksAllocated{})
	generating := actortest.Expect[call[string]](s.Probe)
	s.Send(s.generator, messages.GenerateJobs{Time: 2000})
	s.ExpectNothingFrom(s.generator)
	generating.answer <- nil
	s.Expect(messages.SubmitJobSet{Time: 1000, Jobs: oneJob})
	s.ExpectNothingFrom(s.generator)
	s.Reply(messages.BatchCompleted{Time: 1000})
	s.Expect(messages.AllocateBlocks{Time: 2000})
}

func TestManualClockSkipsNoTick(t *testing.T) {
	s := newGenerator(t, actors.JobGeneratorConfig{})
	s.clock.Advance(3 * time.Second)
	s.runBatches(1000, 2000, 3000)
}

func TestMissedTicksAreSkippedUnlessSomethingIsDue(t *testing.T) {
	s := newGenerator(t, actors.JobGeneratorConfig{
		Replay: []messages.Time{1000, 3000},
		Graph:  fakeGraph{outlooks: map[messages.Time]actors.Outlook{3000: {Due: 10_000}}},
	})
	s.clock.Jump(24*time.Hour + 500*time.Millisecond)
	s.runBatches(1000, 3000, 10_000, 86_400_000)
}

func TestSlowCheckpointLetsOnlySoManyBatchesPass(t *testing.T) {
	s := newGenerator(t, actors.JobGeneratorConfig{})
	s.clock.Advance(time.Hour)
	for n := range messages.Time(1 + 64) {
		s.runBatches(1000 * (n + 1))
	}
	require.EqualValues(t, 1000, s.nextCheckpoint())
	s.writer.Reply(messages.CheckpointWritten{Time: 1000})
	assert.EqualValues(t, 65_000, s.nextCheckpoint(), "the changes of the batches between are written together")
	s.Expect(messages.CleanupOldBatches{Time: 1000})
	s.Expect(messages.AllocateBlocks{Time: 66_000})
}

func TestStopRunsALastBatchAtOnceAndThenTheUnreportedWindows(t *testing.T) {
	s := newGenerator(t, actors.JobGeneratorConfig{
		Graph: fakeGraph{outlooks: map[messages.Time]actors.Outlook{1000: {Due: 5000, Unreported: 5000}}},
	})
	s.Send(s.generator, messages.StopGenerator{Final: true})
	s.runBatch(messages.AllocateBlocks{Time: 1000, Final: true})
	s.runBatch(messages.AllocateBlocks{Time: 5000, Final: true})
	for _, t := range []messages.Time{1000, 5000} {
		written := messages.CheckpointWritten{Time: s.nextCheckpoint()}
		s.writer.Reply(written)
		s.Expect(messages.CleanupOldBatches{Time: t})
		s.Reply(messages.BatchesCleaned{Time: t})
		s.Expect(messages.BatchCommitted{Time: t})
	}
	s.Expect(messages.GeneratorStopped{})
}

func TestGeneratorLeavesTheLastBatchOfItsLimitToTheStop(t *testing.T) {
	s := newGenerator(t, actors.JobGeneratorConfig{Limit: 2})
	s.clock.Advance(time.Minute)
	s.runBatches(1000)
	s.Expect(messages.LastBatchDue{})
}

func TestFailedBatchEndsTheJobAndSavesNothing(t *testing.T) {
	s := newGenerator(t, actors.JobGeneratorConfig{})
	s.clock.Advance(time.Minute)
	s.Expect(messages.AllocateBlocks{Time: 1000})
	s.Reply(messages.BlocksAllocated{})
	s.Expect(messages.SubmitJobSet{Time: 1000, Jobs: oneJob})
	s.Reply(messages.BatchFailed{Time: 1000, Err: errBroken})
	s.Expect(messages.Failed{Err: errBroken})
	s.Send(s.generator, messages.BatchCompleted{Time: 1000})
	s.ExpectNothingFrom(s.generator)
	s.writer.Expect(messages.DoCheckpoint{Time: 1000})
	s.writer.ExpectNothingFrom(s.generator)
}

func TestPanicInTheGraphEndsTheJobWithItsStack(t *testing.T) {
	s := newGenerator(t, actors.JobGeneratorConfig{Graph: fakeGraph{generate: func(context.Context) error { panic("no lineage") }}})
	s.clock.Advance(time.Second)
	s.Expect(messages.AllocateBlocks{Time: 1000})
	s.Reply(messages.BlocksAllocated{})
	err := actortest.Expect[messages.Failed](s.Probe).Err
	require.ErrorContains(t, err, "no lineage")
	require.ErrorContains(t, err, "generator_test.go")
}
