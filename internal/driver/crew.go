package driver

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// crew is the actors and goroutines of one epoch on one node.
type crew struct {
	root       *actor.RootContext
	ctx        context.Context // ends with the epoch, for the reason that it ended
	end        context.CancelCauseFunc
	goroutines sync.WaitGroup
	owner      *actor.PID
	pids       []*actor.PID
	cleanUp    func() error // may be nil
}

func (c *crew) spawn(props *actor.Props) *actor.PID {
	pid := c.root.Spawn(props)
	c.pids = append(c.pids, pid)
	c.root.Send(c.owner, watch{pid})
	return pid
}

var errAbandoned = errors.New("a source, a sink or a function has ignored the end of its context, and is still running")

// disband returns once the actors and goroutines of an epoch that has ended are gone. It waits for the
// goroutines for as long as grace, which with 0 begins only when alive ends.
func (c *crew) disband(alive context.Context, grace time.Duration) (err error) {
	// The actors are silent now. Once each has passed a marker, none is starting a goroutine, and
	// once the goroutines are gone nothing is left to send to an actor that has stopped.
	all := append(c.pids, c.owner)
	for _, pid := range all {
		_ = c.root.RequestFuture(pid, &actor.Touch{}, time.Minute).Wait() // it fails if the actor is gone already
	}
	gone := make(chan struct{})
	go func() {
		c.goroutines.Wait()
		close(gone)
	}()
	if grace == 0 {
		grace = failureGrace
		select {
		case <-gone:
		case <-alive.Done():
		}
	}
	select {
	case <-gone:
	case <-time.After(grace):
		err = errAbandoned
	}
	for _, pid := range all {
		_ = c.root.PoisonFuture(pid).Wait() // likewise
	}
	if c.cleanUp != nil {
		err = errors.Join(err, c.cleanUp())
	}
	return err
}
