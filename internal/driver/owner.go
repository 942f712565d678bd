package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// errFinished is why an epoch ends when nothing went wrong.
var errFinished = errors.New("the job has stopped")

type ownerConfig struct {
	ctx context.Context // ends with the epoch
	end context.CancelCauseFunc
	// sources counts the job's inputs. One without a receiver, such as a queue, never ends.
	sources  int
	durable  bool
	onCommit func(messages.Time) // may be nil
}

// The owner's own messages. Only the leader's gets begin and stop.
type (
	watch struct{ pid *actor.PID }
	begin struct {
		tracker, generator, blockManager *actor.PID
		receivers                        []*actor.PID // of all nodes
		started, inputLogged             func()
		// handsOver is asked, once the input is logged, whether other nodes go on.
		handsOver func() bool
	}
	stop struct{}
)

// owner is the actor that the others report to. It starts the receivers and then the generator,
// stops them in the same order, and ends the epoch at the first failure.
type owner struct {
	ownerConfig
	begin

	starting  int             // receivers that have yet to answer
	ended     int             // streams whose input has ended
	committed []messages.Time // whose blocks may not be gone yet
	running   bool
	asked     bool // to stop
	limited   bool // the batch limit is reached
	stopping  bool
}

func ownerProps(cfg ownerConfig) *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor { return &owner{ownerConfig: cfg} })
}

func (o *owner) Receive(ctx actor.Context) {
	if o.ctx.Err() != nil {
		return
	}
	switch m := ctx.Message().(type) {
	case watch:
		ctx.Watch(m.pid)
	case *actor.Terminated:
		o.end(fmt.Errorf("dstream: actor %s was stopped from outside the job", m.Who.Id))
	case messages.Failed:
		o.end(m.Err)
	case begin:
		o.begin, o.starting = m, len(m.receivers)
		for _, pid := range m.receivers {
			ctx.Request(pid, messages.StartReceiver{})
		}
	case messages.ReceiverStarted:
		o.starting--
	case messages.InputEnded:
		o.ended++
	case messages.BatchCommitted:
		if o.onCommit != nil {
			o.committed = append(o.committed, m.Time)
			ctx.Request(o.blockManager, messages.RemoveBlocks{Confirm: true})
		}
	case messages.BlocksRemoved:
		o.onCommit(o.committed[0])
		o.committed = o.committed[1:]
	case stop:
		o.asked = true
	case messages.LastBatchDue:
		o.asked, o.limited = true, true
	case messages.ReceiversStopped:
		o.inputLogged()
		request := messages.StopGenerator{Final: !o.durable || o.inputEnded()}
		request.HandOver = !o.limited && !o.inputEnded() && o.handsOver()
		ctx.Request(o.generator, request)
	case messages.GeneratorStopped:
		o.end(errFinished)
	}
	if !o.running && o.generator != nil && o.starting == 0 {
		o.running = true
		ctx.Send(o.generator, messages.StartGenerator{})
		o.started()
	}
	if o.running && !o.stopping && (o.asked || o.inputEnded()) {
		o.stopping = true
		ctx.Request(o.tracker, messages.StopReceivers{})
	}
}

func (o *owner) inputEnded() bool { return o.ended == o.sources }
