package kafka

import (
	"fmt"
	"sync"
)

func expired(p partition, from, to int64) error {
	return fmt.Errorf("%w: offsets %d to %d of partition %v have expired or were deleted", ErrExpired, from, to-1, p)
}

func truncated(p partition, from, to int64) error {
	return fmt.Errorf("%w: the brokers have lost offsets %d to %d of partition %v", ErrExpired, from, to-1, p)
}

func deleted(p partition, from int64, until string) error {
	return fmt.Errorf("%w: any of partition %v from offset %d %s, as the topic was deleted", ErrExpired, p, from, until)
}

// recreated describes the loss of what followed a position. until ends the phrase "from offset n".
func recreated(p partition, from position, until string) error {
	return fmt.Errorf("%w: those of partition %v from offset %d %s, as the topic was deleted and created again (its id was %s and is %s)",
		ErrExpired, p, from.Offset, until, from.TopicID, formatID(p.id))
}

// tolerate returns the error that ends the job, unless the user has chosen to go on.
func (s *source) tolerate(loss error) error {
	if s.cfg.SkipExpired {
		return nil
	}
	return permanentf("%w; to go on without them, set SkipExpired", loss)
}

func countGap(feed *feed, loss error) {
	feed.CountGap()
	feed.Logger().Warn("going on past a gap in the input", "gap", loss)
}

// losses reports what replays did not find. A replay may come before Read has the feed, and several
// workers may replay one span. It holds no more spans than the checkpoint's log.
type losses struct {
	mu      sync.Mutex
	feed    *feed
	seen    map[span]bool
	waiting []func(*feed)
}

// attach sets the run's feed, or with nil ends the run.
func (l *losses) attach(feed *feed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.feed = feed
	if feed == nil {
		l.seen = nil
	}
	l.flush()
}

func (l *losses) add(replayed span, tell func(*feed)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen[replayed] {
		return
	}
	if l.seen == nil {
		l.seen = map[span]bool{}
	}
	l.seen[replayed], l.waiting = true, append(l.waiting, tell)
	l.flush()
}

func (l *losses) flush() {
	if l.feed == nil {
		return
	}
	for _, tell := range l.waiting {
		tell(l.feed)
	}
	l.waiting = nil
}
