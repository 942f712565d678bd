package driver

import (
	"context"
	"errors"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/messages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// ownerStage is an owner of one source, whose probe plays all the other actors.
type ownerStage struct {
	*actortest.Probe
	owner *actor.PID
	ctx   context.Context
}

// committed is what the probe gets when the owner reports a commit.
type committed struct{ Time messages.Time }

func startOwner(t *testing.T, othersStay bool) *ownerStage {
	ctx, end := context.WithCancelCause(t.Context())
	s := &ownerStage{Probe: actortest.NewProbe(t), ctx: ctx}
	s.owner = s.Spawn(ownerProps(ownerConfig{
		ctx: ctx, end: end, sources: 1, durable: true, onCommit: func(at messages.Time) { s.Send(s.PID(), committed{at}) },
	}))
	s.Send(s.owner, begin{
		tracker: s.PID(), generator: s.PID(), blockManager: s.PID(), receivers: []*actor.PID{s.PID()},
		started: func() {}, inputLogged: func() {}, handsOver: func() bool { return othersStay },
	})
	s.Expect(messages.StartReceiver{})
	s.ExpectNothingFrom(s.owner) // the generator waits for the receivers
	s.Send(s.owner, messages.ReceiverStarted{})
	s.Expect(messages.StartGenerator{})
	return s
}

func (s *ownerStage) cause() error {
	s.ExpectNothingFrom(s.owner)
	return context.Cause(s.ctx)
}

func TestOwnerStopsTheReceiversAndThenTheGenerator(t *testing.T) {
	for name, c := range map[string]struct {
		reason     any
		othersStay bool
		want       messages.StopGenerator
	}{
		"a stop":               {reason: stop{}},
		"a change of members":  {reason: stop{}, othersStay: true, want: messages.StopGenerator{HandOver: true}},
		"the end of the input": {reason: messages.InputEnded{}, othersStay: true, want: messages.StopGenerator{Final: true}},
		"the batch limit":      {reason: messages.LastBatchDue{}, othersStay: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := startOwner(t, c.othersStay)
			s.Send(s.owner, c.reason)
			s.Expect(messages.StopReceivers{})
			s.ExpectNothingFrom(s.owner)
			s.Send(s.owner, messages.ReceiversStopped{})
			s.Expect(c.want)
			require.NoError(t, s.cause())
			s.Send(s.owner, messages.GeneratorStopped{})
			require.ErrorIs(t, s.cause(), errFinished)
		})
	}
}

func TestOwnerEndsTheEpochWithItsFirstFailure(t *testing.T) {
	s, first := startOwner(t, false), errors.New("the first")
	s.Send(s.owner, messages.Failed{Err: first})
	s.Send(s.owner, messages.Failed{Err: errors.New("the second")})
	require.ErrorIs(t, s.cause(), first)
}

func TestOwnerReportsACommitOnceItsBlocksAreGone(t *testing.T) {
	s := startOwner(t, false)
	s.Send(s.owner, messages.BatchCommitted{Time: 1000})
	s.Expect(messages.RemoveBlocks{Confirm: true})
	s.ExpectNothingFrom(s.owner)
	s.Send(s.owner, messages.BlocksRemoved{})
	s.Expect(committed{1000})
}
