package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/millrace/millrace/messages"
)

// errFinished is why a run ends when nothing went wrong.
var errFinished = errors.New("the job has stopped")

// lead has the owner start the actors, and stop them when stopping ends or the input does. It
// returns when the run is over.
func (c *crew) lead(stopping context.Context, b begin) error {
	c.root.Send(c.owner, b)
	select {
	case <-stopping.Done():
		c.root.Send(c.owner, stop{})
		<-c.ctx.Done()
	case <-c.ctx.Done():
	}
	if err := context.Cause(c.ctx); !errors.Is(err, errFinished) {
		return err
	}
	return nil
}

type (
	watch struct{ pid *actor.PID }
	begin struct {
		leaderPIDs
		receivers []*actor.PID
		started   func()
		// handOver, if set, is offered a stop once the input is logged, and reports whether it takes it over.
		handOver func() bool
	}
	stop struct{}
)

// owner is the actor that the others report to. It starts the receivers and then the generator,
// stops them in the same order, and ends the run at the first failure.
type owner struct {
	*crew
	begin begin

	starting int // receivers that have yet to answer
	ended    int // streams whose input has ended
	running  bool
	asked    bool // to stop
	limited  bool // the batch limit is reached
	stopping bool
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
		if o.cfg.OnCommit != nil {
			o.cfg.OnCommit(m.Time)
		}
	case stop:
		o.asked = true
	case messages.LastBatchDue:
		o.asked, o.limited = true, true
	case messages.ReceiversStopped:
		if o.limited || o.inputEnded() || o.begin.handOver == nil || !o.begin.handOver() {
			ctx.Request(o.begin.generator, messages.StopGenerator{Final: o.graph.Storage == nil || o.inputEnded()})
		}
	case messages.GeneratorStopped:
		o.end(errFinished)
	}
	if !o.running && o.begin.generator != nil && o.starting == 0 {
		o.running = true
		ctx.Send(o.begin.generator, messages.StartGenerator{})
		o.begin.started()
	}
	if o.running && !o.stopping && (o.asked || o.inputEnded()) {
		o.stopping = true
		ctx.Request(o.begin.tracker, messages.StopReceivers{})
	}
}

// inputEnded reports whether every source has ended. One without a receiver, such as a queue, never does.
func (o *owner) inputEnded() bool {
	sources := 0
	for _, n := range o.graph.Nodes() {
		if len(n.Parents) == 0 {
			sources++
		}
	}
	return o.ended == sources
}
