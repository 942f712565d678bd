package nats

import "sync"

// tolerate returns the error that ends the job, unless there is no loss or the user has chosen to go on.
func (s *source) tolerate(loss error) error {
	if loss == nil || s.cfg.SkipExpired {
		return nil
	}
	return permanentf("%w; to go on without them, set SkipExpired", loss)
}

func countGap(feed *feed, loss error) {
	feed.CountGap()
	feed.Logger().Warn("going on past a gap in the input", "gap", loss)
}

// gaps counts the losses of replays, each once, though several workers replay a span and may do so
// before Read has the feed. It holds no more spans than the checkpoint's log.
type gaps struct {
	mu   sync.Mutex
	feed *feed
	lost map[uint64]error // by the count of messages before the span
}

func (g *gaps) add(replayed span, loss error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lost == nil {
		g.lost = map[uint64]error{}
	}
	if g.lost[replayed.From.Messages] == nil && g.feed != nil {
		countGap(g.feed, loss)
	}
	g.lost[replayed.From.Messages] = loss
}

func (g *gaps) attach(feed *feed) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.feed == nil {
		for _, loss := range g.lost {
			countGap(feed, loss)
		}
	}
	g.feed = feed
}

// reset ends a run.
func (g *gaps) reset() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.feed, g.lost = nil, nil
}
