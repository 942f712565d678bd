package actortest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/actors/actortest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// failures records what would have failed a test.
type failures struct {
	*testing.T
	messages []string
}

func (f *failures) Fatalf(format string, args ...any) {
	f.messages = append(f.messages, fmt.Sprintf(format, args...))
}

type ping struct{ N int }

func echo(ctx actor.Context) {
	if m, ok := ctx.Message().(ping); ok {
		ctx.Request(ctx.Sender(), m)
	}
}

func TestProbeHoldsAConversation(t *testing.T) {
	probe := actortest.NewProbe(t)
	pid := probe.Spawn(actor.PropsFromFunc(echo))
	probe.Send(pid, ping{1})
	assert.Equal(t, ping{1}, actortest.Expect[ping](probe))
	probe.Reply(ping{2})
	probe.Expect(ping{2})
	probe.ExpectNothingFrom(pid)
	probe.Watch(pid)
	probe.System().Root.Stop(pid)
	assert.Equal(t, pid.Id, actortest.Expect[*actor.Terminated](probe).Who.Id)
}

func TestProbeSaysWhatItWaitedFor(t *testing.T) {
	f := &failures{T: t}
	probe := actortest.NewProbe(f)
	pid := probe.Spawn(actor.PropsFromFunc(echo))
	probe.Reply(ping{0})
	for n := range 3 {
		probe.Send(pid, ping{n})
	}
	actortest.Expect[string](probe)
	probe.Expect(ping{7})
	probe.ExpectNothingFrom(pid)
	probe.Timeout = time.Millisecond
	probe.Expect(ping{8})
	assert.Equal(t, []string{
		"actortest: cannot reply with actortest_test.ping{N:0}: the last message had no sender",
		"actortest: waited for string, and got actortest_test.ping{N:0}",
		"actortest: waited for actortest_test.ping{N:7}, and got actortest_test.ping{N:1}",
		"actortest: expected nothing from " + pid.Id + ", and got actortest_test.ping{N:2}",
		"actortest: waited 1ms for actortest_test.ping{N:8}, and got nothing",
	}, f.messages)
}

func TestClockMissesTicksOnlyInAJump(t *testing.T) {
	clock := actortest.NewClock(time.Unix(0, 0))
	clock.Advance(time.Second)
	assert.Equal(t, time.Unix(0, 0), clock.Missed())
	clock.Jump(time.Second)
	assert.Equal(t, time.Unix(2, 0), clock.Missed())
}

func ExampleClock() {
	clock := actortest.NewClock(time.Unix(0, 0))
	clock.At(time.Unix(2, 0), func() { fmt.Println("second") })
	clock.At(time.Unix(1, 0), func() { fmt.Println("first") })
	cancel := clock.At(time.Unix(1, 0), func() { fmt.Println("cancelled") })
	clock.At(time.Unix(4, 0), func() { fmt.Println("not yet") })
	cancel()
	clock.Advance(3 * time.Second)
	// Output:
	// first
	// second
}
