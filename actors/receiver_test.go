package actors_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/internal/retry"
	"github.com/millrace/millrace/messages"
)

// fakeSource shows each Run to the probe, and has the partial blocks that the test gives it.
type fakeSource struct {
	stage   *stage
	mu      sync.Mutex
	partial []actors.SealedBlock
}

type runCall = call[func()]

func (f *fakeSource) Run(ctx context.Context, wake func()) error { return ask(ctx, f.stage, wake) }
func (f *fakeSource) Close()                                     {}

func (f *fakeSource) Take(partial bool) (blocks []actors.SealedBlock, _ []messages.PartitionStatus) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if partial {
		blocks, f.partial = f.partial, nil
	}
	return blocks, nil
}

// hold adds a partial block, and returns where its acknowledgement goes.
func (f *fakeSource) hold() <-chan error {
	f.mu.Lock()
	defer f.mu.Unlock()
	acked := make(chan error, 1)
	f.partial = append(f.partial, actors.SealedBlock{Done: func(err error) { acked <- err }})
	return acked
}

// timerClock shows the probe each timer that is set, so that a test moves the clock only after that.
type timerClock struct {
	*actortest.Clock
	stage *stage
}

func (c timerClock) At(t time.Time, f func()) func() {
	defer c.stage.Send(c.stage.PID(), t.Sub(c.Now()))
	return c.Clock.At(t, f)
}

func startReceiver(t *testing.T) (*stage, *fakeSource, *actor.PID, runCall) {
	s := newStage(t)
	s.env.Clock = timerClock{s.clock, s}
	source := &fakeSource{stage: s}
	receiver := s.Spawn(actors.Receiver(actors.ReceiverConfig{
		Env: s.env, Stream: "in", Source: source, BlockManager: s.PID(), Tracker: s.PID(),
	}))
	for range 2 {
		require.NoError(t, s.System().Root.RequestFuture(receiver, messages.StartReceiver{}, s.Timeout).Wait())
	}
	s.Expect(messages.RegisterReceiver{Stream: "in"})
	return s, source, receiver, actortest.Expect[runCall](s.Probe)
}

// storeBlock plays the block manager for one block, and returns it once the tracker is asked to add it.
func (s *stage) storeBlock() messages.BlockID {
	info := actortest.Expect[messages.PutBlock](s.Probe).Info
	s.Reply(messages.BlockStored{Info: info})
	s.Expect(messages.AddBlock{Info: info})
	return info.ID
}

func TestReceiverAddsItsPartialBlockBeforeItAnswersASeal(t *testing.T) {
	s, source, receiver, _ := startReceiver(t)
	acked := source.hold()
	s.Send(receiver, messages.SealBlocks{Time: 1000})
	id := s.storeBlock()
	s.Expect(messages.BlocksSealed{Time: 1000})
	assert.Empty(t, acked)
	s.Reply(messages.BlockAdded{ID: id})
	require.NoError(t, <-acked)
}

func TestFailingReceiverRestartsWithCappedBackoffAndKeepsItsBlocks(t *testing.T) {
	s, source, receiver, run := startReceiver(t)
	source.hold()
	for _, ms := range []int{100, 200, 400, 800, 1600, 3200, 5000, 5000} {
		run.answer <- errBroken
		s.Expect(time.Duration(ms) * time.Millisecond)
		s.clock.Advance(time.Duration(ms) * time.Millisecond)
		run = actortest.Expect[runCall](s.Probe)
	}
	s.clock.Advance(time.Minute)
	run.answer <- errBroken
	s.Expect(100 * time.Millisecond) // a run that lasted starts the backoff afresh
	s.Send(receiver, messages.SealBlocks{Time: 1000})
	assert.EqualValues(t, 1, s.storeBlock().Seq)
}

func TestPermanentErrorOfASourceEndsTheJob(t *testing.T) {
	s, _, _, run := startReceiver(t)
	run.answer <- retry.Permanent(errBroken)
	require.ErrorIs(t, actortest.Expect[messages.Failed](s.Probe).Err, errBroken)
}

func TestReceiverStopsOnlyOnceItsLastBlockIsAcknowledged(t *testing.T) {
	s, source, receiver, _ := startReceiver(t)
	source.hold()
	s.Send(receiver, messages.StopReceiver{})
	id := s.storeBlock()
	s.ExpectNothingFrom(receiver)
	s.Reply(messages.BlockAdded{ID: id})
	s.Expect(messages.ReceiverStopped{})
}

func TestReceiverReportsTheEndOfItsInputAfterItsLastBlock(t *testing.T) {
	s, source, receiver, run := startReceiver(t)
	source.hold()
	run.answer <- nil
	id := s.storeBlock()
	s.ExpectNothingFrom(receiver)
	s.Reply(messages.BlockAdded{ID: id})
	s.Expect(messages.ReceiverEnded{})
}

func TestBlockThatCannotBeStoredIsRefusedAndEndsTheJob(t *testing.T) {
	s, source, receiver, _ := startReceiver(t)
	acked := source.hold()
	s.Send(receiver, messages.SealBlocks{Time: 1000})
	s.Reply(messages.BlockStored{Info: actortest.Expect[messages.PutBlock](s.Probe).Info, Err: errBroken})
	require.ErrorIs(t, actortest.Expect[messages.Failed](s.Probe).Err, errBroken)
	require.ErrorIs(t, <-acked, errBroken)
}

// fakeStore shows each call to the probe, and logs every block in one file.
type fakeStore struct{ stage *stage }

func (f fakeStore) Put(ctx context.Context, blocks []messages.PutBlock) error {
	for i := range blocks {
		blocks[i].Info.Location.File = "log"
	}
	return ask(ctx, f.stage, len(blocks))
}

func (f fakeStore) Remove(ctx context.Context, ids []messages.BlockID) error {
	return ask(ctx, f.stage, ids)
}

func TestBlockManagerAnswersInOrderAndGroupsWhatWaited(t *testing.T) {
	s := newStage(t)
	manager := s.Spawn(actors.BlockManager(actors.BlockManagerConfig{Env: s.env, Store: fakeStore{s}}))
	stored := func(seq uint64, err error) messages.BlockStored {
		info := block(seq)
		info.Location.File = "log"
		return messages.BlockStored{Info: info, Err: err}
	}
	for seq := range uint64(3) {
		s.Send(manager, messages.PutBlock{Info: block(seq)})
	}
	first := actortest.Expect[call[int]](s.Probe)
	s.ExpectNothingFrom(manager)
	first.answer <- nil
	s.Expect(stored(0, nil))
	second := actortest.Expect[call[int]](s.Probe)
	assert.Equal(t, 2, second.arg)
	second.answer <- errBroken
	s.Expect(stored(1, errBroken))
	s.Expect(stored(2, errBroken))

	ids := []messages.BlockID{block(0).ID}
	s.Send(manager, messages.RemoveBlocks{IDs: ids})
	assert.Equal(t, ids, actortest.Expect[call[[]messages.BlockID]](s.Probe).arg)
}
