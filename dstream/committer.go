package dstream

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/millrace/millrace/internal/graph"
)

// Committer is a [Source] that wants to know its progress, to report it or to release old input.
type Committer[P any] interface {
	// Commit gets, on the leader, the position of each partition up to which no batch will run again.
	// It runs beside the job, and misses checkpoints while it is slow. An error is only logged.
	Commit(ctx context.Context, positions map[string]P) error
}

// lastCommitWait is how long the end of a job waits for a source to take its final positions.
const lastCommitWait = 5 * time.Second

// report has a goroutine tell the committer of each checkpoint, or of the latest if it falls behind.
func (s *replayable[T, P]) report(r *graph.Run, committer Committer[P]) {
	if s.node.Checkpointed, s.node.Committed = nil, nil; r.Env.Self() != 0 {
		return
	}
	var mu sync.Mutex
	encoded, durable := map[graph.Time]map[string]P{}, make(chan map[string]P, 1)
	s.node.Checkpointed = func(t graph.Time) {
		mu.Lock()
		defer mu.Unlock()
		encoded[t] = maps.Collect(s.consumed.All())
	}
	s.node.Committed = func(t graph.Time) {
		mu.Lock()
		defer mu.Unlock()
		select {
		case <-durable:
		default:
		}
		durable <- encoded[t]
		delete(encoded, t)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Lifetime))
	commit := func(positions map[string]P) {
		if err := s.node.Guard(func() error { return committer.Commit(ctx, positions) }); err != nil {
			r.Graph.Logger.Warn("reporting progress failed", "error", err)
		}
	}
	r.Go(func() {
		<-r.Lifetime.Done()
		select {
		case <-ctx.Done():
		case <-time.After(lastCommitWait):
			cancel()
		}
	})
	s.calls.RLock()
	r.Go(func() {
		defer s.calls.RUnlock()
		defer cancel()
		for r.Lifetime.Err() == nil || len(durable) > 0 {
			select {
			case positions := <-durable:
				commit(positions)
			case <-r.Lifetime.Done():
			}
		}
	})
}
