package actors_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/millrace/millrace/actors"
	"github.com/millrace/millrace/actors/actortest"
	"github.com/millrace/millrace/messages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBroken = errors.New("broken")

// stage is a probe that plays the owner and every neighbour, so that it sees all messages in order.
type stage struct {
	*actortest.Probe
	clock *actortest.Clock
	env   actors.Env
}

func newStage(t actortest.TB) *stage {
	s := &stage{Probe: actortest.NewProbe(t), clock: actortest.NewClock(time.UnixMilli(0))}
	s.env = actors.Env{Owner: s.PID(), Clock: s.clock, Logger: slog.New(slog.DiscardHandler)}
	return s
}

// call shows a blocking call to the probe as a message, and returns the error that it answers with.
type call[T any] struct {
	arg    T
	answer chan<- error
}

func ask[T any](ctx context.Context, s *stage, arg T) error {
	answer := make(chan error, 1)
	s.Send(s.PID(), call[T]{arg, answer})
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func block(seq uint64) messages.ReceivedBlockInfo {
	return messages.ReceivedBlockInfo{ID: messages.BlockID{Stream: "in", Run: 7, Seq: seq}, Records: 1}
}

func blocks(seqs ...uint64) (all []messages.ReceivedBlockInfo) {
	for _, seq := range seqs {
		all = append(all, block(seq))
	}
	return all
}
