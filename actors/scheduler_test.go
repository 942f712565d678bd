package actors_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/messages"
)

var twoJobs = []messages.Job{{Index: 0, Name: "a"}, {Index: 1, Name: "b"}}

func TestBatchIsCompleteOnlyWhenEveryExecutorHasRunEveryJob(t *testing.T) {
	s := newStage(t)
	scheduler := s.Spawn(actors.JobScheduler(actors.JobSchedulerConfig{Env: s.env, Executors: []*actor.PID{s.PID(), s.PID()}}))
	s.Send(scheduler, messages.SubmitJobSet{Time: 1000, Jobs: twoJobs})
	s.Send(scheduler, messages.SubmitJobSet{Time: 2000})
	for _, job := range twoJobs {
		s.Expect(messages.RunTask{Time: 1000, Job: job})
		s.Expect(messages.RunTask{Time: 1000, Job: job})
		s.Reply(messages.TaskFinished{Time: 1000, Job: job})
		s.ExpectNothingFrom(scheduler)
		s.Reply(messages.TaskFinished{Time: 1000, Job: job})
	}
	s.Expect(messages.BatchCompleted{Time: 1000})
	s.Expect(messages.BatchCompleted{Time: 2000})
}

func TestFailedBatchIsNeverReportedComplete(t *testing.T) {
	s := newStage(t)
	scheduler := s.Spawn(actors.JobScheduler(actors.JobSchedulerConfig{Env: s.env, Executors: []*actor.PID{s.PID()}}))
	s.Send(scheduler, messages.SubmitJobSet{Time: 1000, Jobs: oneJob})
	s.Expect(messages.RunTask{Time: 1000, Job: oneJob[0]})
	s.Reply(messages.TaskFinished{Time: 1000, Job: oneJob[0], Err: errBroken})
	s.Expect(messages.BatchFailed{Time: 1000, Err: errBroken})
	s.Send(scheduler, messages.TaskFinished{Time: 1000, Job: oneJob[0]})
	s.Send(scheduler, messages.SubmitJobSet{Time: 2000})
	s.ExpectNothingFrom(scheduler)
}

func TestCoreActorThatPanicsEndsTheJobAndDoesNotRestart(t *testing.T) {
	s := newStage(t)
	scheduler := s.Spawn(actors.JobScheduler(actors.JobSchedulerConfig{Env: s.env}))
	s.Send(scheduler, messages.SubmitJobSet{Time: 1000, Jobs: oneJob})
	require.ErrorContains(t, actortest.Expect[messages.Failed](s.Probe).Err, "panic in the job scheduler: it has no executor")
	s.Send(scheduler, messages.SubmitJobSet{Time: 2000})
	s.ExpectNothingFrom(scheduler)
}

func TestExecutorReportsHowEachTaskEnded(t *testing.T) {
	s := newStage(t)
	executor := s.Spawn(actors.Executor(actors.ExecutorConfig{Env: s.env, Run: func(ctx context.Context, task messages.RunTask) error {
		switch task.Job.Name {
		case "panic":
			panic("on purpose")
		case "Goexit":
			runtime.Goexit()
		}
		return ask(ctx, s, task)
	}}))
	s.Send(executor, messages.RunTask{Time: 1000})
	running := actortest.Expect[call[messages.RunTask]](s.Probe)
	s.ExpectNothingFrom(executor) // its mailbox is free while the task runs
	running.answer <- errBroken
	s.Expect(messages.TaskFinished{Time: 1000, Err: errBroken})
	for _, name := range []string{"panic", "Goexit"} {
		s.Send(executor, messages.RunTask{Job: messages.Job{Name: name}})
		require.ErrorContains(t, actortest.Expect[messages.TaskFinished](s.Probe).Err, name)
	}
}

func TestCheckpointWriterAnswersOnceTheWriteHasEnded(t *testing.T) {
	s := newStage(t)
	writer := s.Spawn(actors.CheckpointWriter(actors.CheckpointWriterConfig{
		Env: s.env, Write: func(ctx context.Context, t messages.Time) error { return ask(ctx, s, t) },
	}))
	s.Send(writer, messages.DoCheckpoint{Time: 1000})
	s.Send(writer, messages.DoCheckpoint{Time: 1000, Completed: true})
	write := actortest.Expect[call[messages.Time]](s.Probe)
	s.ExpectNothingFrom(writer)
	write.answer <- errBroken
	s.Expect(messages.CheckpointWritten{Time: 1000, Err: errBroken})
}
