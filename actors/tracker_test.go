package actors_test

import (
	"context"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/internal/testing/seeded"
	"github.com/millrace/millrace/messages"
)

type logFunc func(context.Context, []messages.TrackerEvent) error

func (f logFunc) Append(ctx context.Context, events []messages.TrackerEvent) error {
	return f(ctx, events)
}

type logCall = call[[]messages.TrackerEvent]

func (s *stage) tracker(cfg actors.ReceiverTrackerConfig) *actor.PID {
	cfg.Env, cfg.BlockManagers = s.env, []*actor.PID{s.PID()}
	return s.Spawn(actors.ReceiverTracker(cfg))
}

func (s *stage) loggingTracker() *actor.PID {
	return s.tracker(actors.ReceiverTrackerConfig{
		Log: logFunc(func(ctx context.Context, events []messages.TrackerEvent) error { return ask(ctx, s, events) }),
	})
}

func (s *stage) add(tracker *actor.PID, seq uint64) {
	s.Send(tracker, messages.AddBlock{Info: block(seq)})
	s.Expect(messages.BlockAdded{ID: block(seq).ID})
}

func (s *stage) allocate(tracker *actor.PID, t messages.Time) []messages.ReceivedBlockInfo {
	s.Send(tracker, messages.AllocateBlocks{Time: t})
	return actortest.Expect[messages.BlocksAllocated](s.Probe).Batch.Blocks
}

func TestBlockIsInTheFirstBatchAllocatedAfterItsAcknowledgement(t *testing.T) {
	s := newStage(t)
	tracker := s.tracker(actors.ReceiverTrackerConfig{})
	s.add(tracker, 1)
	s.add(tracker, 2)
	assert.Equal(t, blocks(1, 2), s.allocate(tracker, 1000))
	s.add(tracker, 3)
	assert.Equal(t, blocks(3), s.allocate(tracker, 2000))
	assert.Empty(t, s.allocate(tracker, 3000))
}

func TestRepeatedOrOlderTimeAllocatesNothing(t *testing.T) {
	s := newStage(t)
	tracker := s.tracker(actors.ReceiverTrackerConfig{})
	s.add(tracker, 1)
	s.allocate(tracker, 2000)
	s.add(tracker, 2)
	assert.Equal(t, blocks(1), s.allocate(tracker, 2000))
	assert.Empty(t, s.allocate(tracker, 1000))
	assert.Equal(t, blocks(2), s.allocate(tracker, 3000))
}

func TestTrackerGoesOnFromItsLog(t *testing.T) {
	s := newStage(t)
	tracker := s.tracker(actors.ReceiverTrackerConfig{
		Batches: []messages.Batch{{Time: 1000, Blocks: blocks(1)}}, Unallocated: blocks(2),
	})
	s.add(tracker, 1)
	assert.Equal(t, blocks(1), s.allocate(tracker, 1000))
	assert.Equal(t, blocks(2), s.allocate(tracker, 2000))
}

func TestCleanupRemovesOnlyTheBlocksOfOldBatches(t *testing.T) {
	s := newStage(t)
	tracker := s.tracker(actors.ReceiverTrackerConfig{})
	s.add(tracker, 1)
	s.allocate(tracker, 1000)
	s.add(tracker, 2)
	s.allocate(tracker, 2000)
	s.Send(tracker, messages.CleanupOldBatches{Time: 1000})
	s.Expect(messages.RemoveBlocks{IDs: []messages.BlockID{block(1).ID}})
	s.Expect(messages.BatchesCleaned{Time: 1000})
	assert.Equal(t, blocks(2), s.allocate(tracker, 2000))
}

func TestTrackerLogsBeforeItAnswersAndGroupsWhatWaited(t *testing.T) {
	s := newStage(t)
	tracker := s.loggingTracker()
	s.Send(tracker, messages.AddBlock{Info: block(1)})
	first := actortest.Expect[logCall](s.Probe)
	s.Send(tracker, messages.AddBlock{Info: block(2)})
	s.Send(tracker, messages.AllocateBlocks{Time: 1000})
	s.Send(tracker, messages.AddBlock{Info: block(3)})
	s.ExpectNothingFrom(tracker)

	first.answer <- nil
	s.Expect(messages.BlockAdded{ID: block(1).ID})
	second := actortest.Expect[logCall](s.Probe)
	batch := messages.Batch{Time: 1000, Blocks: blocks(1, 2)}
	assert.Equal(t, []messages.TrackerEvent{{Added: new(block(2))}, {Allocated: &batch}}, second.arg)
	second.answer <- nil
	s.Expect(messages.BlockAdded{ID: block(2).ID})
	s.Expect(messages.BlocksAllocated{Batch: batch})
}

func TestFailedLogWriteRefusesThatRequestAndAllLaterOnes(t *testing.T) {
	s := newStage(t)
	tracker := s.loggingTracker()
	s.Send(tracker, messages.AddBlock{Info: block(1)})
	actortest.Expect[logCall](s.Probe).answer <- errBroken
	require.ErrorIs(t, actortest.Expect[messages.BlockAdded](s.Probe).Err, errBroken)
	s.Send(tracker, messages.AllocateBlocks{Time: 1000})
	allocated := actortest.Expect[messages.BlocksAllocated](s.Probe)
	require.ErrorIs(t, allocated.Err, errBroken)
	assert.Empty(t, allocated.Batch.Blocks)
}

func TestAllocationWaitsForTheSealButNotForEver(t *testing.T) {
	s := newStage(t)
	tracker := s.tracker(actors.ReceiverTrackerConfig{SealWait: time.Second})
	status := func(lag int64) []messages.PartitionStatus {
		return []messages.PartitionStatus{{Stream: "in", Partition: "p", Lag: lag}}
	}
	s.Send(tracker, messages.RegisterReceiver{Stream: "in"})
	s.Send(tracker, messages.AllocateBlocks{Time: 1000})
	s.Expect(messages.SealBlocks{Time: 1000})
	s.add(tracker, 1)
	s.Send(tracker, messages.BlocksSealed{Time: 1000, Partitions: status(0)})
	s.Expect(messages.BlocksAllocated{Batch: messages.Batch{Time: 1000, Blocks: blocks(1), Partitions: status(0)}})

	s.Send(tracker, messages.AllocateBlocks{Time: 2000})
	s.Expect(messages.SealBlocks{Time: 2000})
	s.ExpectNothingFrom(tracker)
	s.clock.Advance(time.Second)
	// A receiver that is late may hold records, so it does not count as caught up.
	s.Expect(messages.BlocksAllocated{Batch: messages.Batch{Time: 2000, Partitions: status(1)}})
}

func TestInputEndsAndStopsOnlyWithItsLastReceiver(t *testing.T) {
	s := newStage(t)
	tracker, other := s.tracker(actors.ReceiverTrackerConfig{}), actortest.NewProbeIn(t, s.System())
	s.Send(tracker, messages.RegisterReceiver{Stream: "in"})
	other.Send(tracker, messages.RegisterReceiver{Stream: "in"})
	s.Send(tracker, messages.ReceiverEnded{})
	s.ExpectNothingFrom(tracker)
	other.Send(tracker, messages.ReceiverEnded{})
	s.Expect(messages.InputEnded{Stream: "in"})

	s.Send(tracker, messages.StopReceivers{})
	s.Expect(messages.StopReceiver{})
	s.Reply(messages.ReceiverStopped{})
	other.Expect(messages.StopReceiver{})
	s.ExpectNothingFrom(tracker)
	other.Reply(messages.ReceiverStopped{})
	s.Expect(messages.ReceiversStopped{})
}

// Additions, repeats of them, allocations at any time, clean-ups and the ends of log writes come in any order.
func TestEachBlockLandsInExactlyOneBatch(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s := newStage(t)
		writes := make(chan struct{}, 1000)
		tracker := s.tracker(actors.ReceiverTrackerConfig{Log: logFunc(func(context.Context, []messages.TrackerEvent) error {
			<-writes
			return nil
		})})
		want, requests := map[messages.BlockID]messages.Time{}, 0
		var queued []messages.BlockID
		var last messages.Time
		var sent [3]uint64
		send := func(message any) {
			s.Send(tracker, message)
			requests++
		}
		allocate := func(at messages.Time) {
			if send(messages.AllocateBlocks{Time: at}); at > last {
				for _, id := range queued {
					want[id] = at
				}
				last, queued = at, nil
			}
		}
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 5), 0, 80).Draw(t, "steps") {
			switch step {
			case 0, 1, 2:
				run := rapid.Uint64Range(0, 2).Draw(t, "receiver")
				id := messages.BlockID{Stream: "in", Run: run, Seq: sent[run] + 1}
				if step == 0 {
					id.Seq = rapid.Uint64Range(1, id.Seq).Draw(t, "repeat")
				}
				if id.Seq > sent[run] {
					sent[run], queued = id.Seq, append(queued, id)
				}
				send(messages.AddBlock{Info: messages.ReceivedBlockInfo{ID: id}})
			case 3:
				allocate(max(1, last+messages.Time(rapid.IntRange(-2, 2).Draw(t, "time"))))
			case 4:
				send(messages.CleanupOldBatches{Time: last - 1})
			case 5:
				writes <- struct{}{}
			}
		}
		allocate(last + 1)
		close(writes)

		got, seen := map[messages.BlockID]messages.Time{}, map[messages.Time]bool{}
		for ; requests > 0; requests-- {
			switch m := actortest.Expect[any](s.Probe).(type) {
			case messages.RemoveBlocks:
				requests++ // it answers nothing
			case messages.BlocksAllocated:
				for _, b := range m.Batch.Blocks {
					at, again := got[b.ID]
					require.True(t, !again || at == m.Batch.Time && seen[at], "block %v came twice", b.ID)
					got[b.ID] = m.Batch.Time
				}
				seen[m.Batch.Time] = true
			}
		}
		require.Equal(t, want, got)
	})
}

func TestInputDoesNotEndBeforeAllReceiversHaveRegistered(t *testing.T) {
	s := newStage(t)
	tracker, other := s.tracker(actors.ReceiverTrackerConfig{Receivers: 2}), actortest.NewProbeIn(t, s.System())
	s.Send(tracker, messages.RegisterReceiver{Stream: "in"})
	s.Send(tracker, messages.ReceiverEnded{})
	other.Send(tracker, messages.RegisterReceiver{Stream: "in"})
	s.ExpectNothingFrom(tracker)
	other.Send(tracker, messages.ReceiverEnded{})
	s.Expect(messages.InputEnded{Stream: "in"})
	s.ExpectNothingFrom(tracker)
}
