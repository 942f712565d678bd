package actors_test

import (
	"context"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/messages"
)

var oneFile = []messages.StateFile{{Name: "state", Bytes: 10}}

// fakeWorker has one job and one file, and asks the test how its encoding ends.
type fakeWorker struct{ s *stage }

func (fakeWorker) BuildBatch(context.Context, messages.BuildBatch) ([]messages.Job, error) {
	return oneJob, nil
}

func (fakeWorker) ClearMetadata(_ context.Context, t messages.Time) (actors.Outlook, error) {
	return actors.Outlook{Due: t + 5000}, nil
}

func (w fakeWorker) EncodeState(ctx context.Context, request messages.EncodeState) error {
	return ask(ctx, w.s, request)
}

func (fakeWorker) WriteState(context.Context) (messages.StateWritten, error) {
	return messages.StateWritten{Files: oneFile}, nil
}

func (fakeWorker) ClearCheckpointData(messages.Time) {}

func TestExecutorTakesItsWorkerThroughABatchAndItsCheckpoint(t *testing.T) {
	s := newStage(t)
	executor := s.Spawn(actors.Executor(actors.ExecutorConfig{Env: s.env, Worker: fakeWorker{s}, BlockManager: s.PID()}))
	s.Send(executor, messages.BuildBatch{Batch: messages.Batch{Time: 1000, Blocks: []messages.ReceivedBlockInfo{block(1)}}})
	s.Expect(messages.BatchBuilt{Time: 1000, Jobs: oneJob})

	s.Send(executor, messages.ClearMetadata{Time: 1000})
	s.Expect(messages.ReleaseBlocks{IDs: []messages.BlockID{block(1).ID}})
	s.Expect(messages.MetadataCleared{Time: 1000, Due: 6000})

	s.Send(executor, messages.EncodeState{Time: 1000})
	encoding := actortest.Expect[call[messages.EncodeState]](s.Probe)
	s.ExpectNothingFrom(executor)
	encoding.answer <- errBroken
	s.Expect(messages.StateEncoded{Time: 1000, Err: errBroken})

	s.Send(executor, messages.WriteState{Time: 1000})
	s.Expect(messages.StateWritten{Time: 1000, Files: oneFile})
	s.Send(executor, messages.ClearCheckpointData{Time: 1000})
	s.Expect(messages.CheckpointDataCleared{Time: 1000})
}

func TestCheckpointWriterCommitsOnceEveryNodeHasWritten(t *testing.T) {
	s := newStage(t)
	writer := s.Spawn(actors.CheckpointWriter(actors.CheckpointWriterConfig{
		Env: s.env, Executors: []*actor.PID{s.PID(), s.PID()},
		Commit: func(ctx context.Context, all messages.StateWritten) error {
			return ask(ctx, s, all)
		},
	}))
	s.Send(writer, messages.DoCheckpoint{Time: 1000, Completed: true})
	s.Expect(messages.WriteState{Time: 1000})
	s.Expect(messages.WriteState{Time: 1000})
	s.Send(writer, messages.StateWritten{Time: 1000, Files: oneFile, Changed: 1, Live: 10})
	s.ExpectNothingFrom(writer)

	s.Send(writer, messages.StateWritten{Time: 1000, Files: oneFile, Changed: 2, Live: 20})
	commit := actortest.Expect[call[messages.StateWritten]](s.Probe)
	require.Equal(t, messages.StateWritten{Time: 1000, Files: append(oneFile, oneFile...), Changed: 3, Live: 30}, commit.arg)
	commit.answer <- nil
	s.Expect(messages.CheckpointWritten{Time: 1000})
}

// releasingStore tells the probe of each release.
type releasingStore struct{ fakeStore }

func (r releasingStore) Release(ids []messages.BlockID) { r.stage.Send(r.stage.PID(), ids) }

func TestBlockManagerReleasesAtOnceAndConfirmsARemovalWhenItIsDone(t *testing.T) {
	s := newStage(t)
	manager := s.Spawn(actors.BlockManager(actors.BlockManagerConfig{Env: s.env, Store: releasingStore{fakeStore{s}}}))
	old, completed := []messages.BlockID{block(1).ID}, []messages.BlockID{block(2).ID}
	s.Send(manager, messages.RemoveBlocks{IDs: old, Confirm: true})
	removal := actortest.Expect[call[[]messages.BlockID]](s.Probe)
	s.Send(manager, messages.ReleaseBlocks{IDs: completed})
	s.Expect(completed)
	s.ExpectNothingFrom(manager)
	removal.answer <- nil
	s.Expect(messages.BlocksRemoved{})
}
