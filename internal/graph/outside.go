package graph

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/retry"
)

// Retry calls try, which talks to a system outside the job, until it succeeds, fails for good or ctx ends.
func (n *Node) Retry(ctx context.Context, r *Run, try func(tries int) error) error {
	var backoff retry.Backoff
	for tries := 1; ; tries++ {
		err := try(tries)
		if err == nil && tries > 1 {
			r.Graph.observed().Recovered(n)
		}
		if err == nil || retry.IsPermanent(err) || ctx.Err() != nil {
			return err
		}
		delay := backoff.Next()
		n.Counters.Restarts.Add(1)
		r.Graph.observed().Failed(n, err)
		r.Graph.Logger.Warn("will try again", "operator", n.Op.Name, "error", err, "in", delay)
		if skip := r.Graph.SkipBackoff; skip != nil {
			err = skip(tries, err)
		} else {
			err = r.Sleep(ctx, delay)
		}
		if err != nil {
			return err
		}
	}
}

// CloseAtEnd closes the node's source or sink when the run has ended, holding idle meanwhile.
func (n *Node) CloseAtEnd(r *Run, idle sync.Locker, closer io.Closer) {
	r.Go(func() {
		<-r.Lifetime.Done()
		idle.Lock()
		defer idle.Unlock()
		if err := n.Guard(closer.Close); err != nil {
			r.Graph.Logger.Warn("closing failed", "error", err)
		}
	})
}

// Sleep waits for d on the run's clock, or until ctx ends.
func (r *Run) Sleep(ctx context.Context, d time.Duration) error {
	woken := make(chan struct{})
	defer r.Clock.At(r.Clock.Now().Add(d), func() { close(woken) })()
	select {
	case <-woken:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
